"""A farm on a real two-node Slurm cluster."""

import json

import pytest
from support.farms import Recipes, pacman_lists, states
from support.machines import IS_ROOT, NATIVE, package_file
from support.slurm import Cluster

pytestmark = pytest.mark.skipif(not IS_ROOT, reason="slurmd needs root")


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as running:
        yield running


@pytest.fixture
def user(driver, cluster):
    (driver.config / "pkgferry/hosts.conf").write_text(
        "[cluster]\nLauncher = slurm\nPartition = ports\nFeatures = builder\nGres = accelerator:1\n"
        "Sbatch = --mem=900M --comment='two words'\n"
    )
    yield driver.know(cluster.login)
    cluster.clear()


def statuses(user):
    run = user.run("jobs", "--json", "-H", "cluster")
    assert run.returncode == 0, run.stderr
    return {record["name"]: record for record in json.loads(run.stdout)["jobs"]}


def test_the_whole_plan_goes_on_without_the_driver(user, cluster, tmp_path):
    recipes, repo = Recipes(tmp_path / "recipes"), tmp_path / "port"
    gate = recipes.add_gated("base", gate=cluster.login.folder / "gate")
    recipes.add("middle", "depends=(base)", uses=["base"], settings="Labels = sv48\nMemory = 3000M")
    recipes.add("top", "makedepends=(middle)", uses=["base", "middle"])
    recipes.add("broken", "depends=(base); build() { false; }")
    recipes.add("victim", "depends=(broken)")
    options = ("-H", "cluster", "--local-repo", repo, *gate.bind)

    ids = user.detach(recipes.folder, *options).split()
    gate.wait_until_reached()
    queue = cluster.jobs()
    assert len(ids) == 5 and queue["base"]["JobState"] == "RUNNING"
    assert queue["top"]["Dependency"] == f"afterok:{queue['middle']['JobId']}(unfulfilled)"
    assert (queue["middle"]["Features"], queue["middle"]["MinMemoryNode"]) == ("builder&sv48", "3000M")
    assert queue["top"]["MinMemoryNode"] == "900M"
    before = statuses(user)
    assert (before["base"]["status"], before["top"]["status"]) == ("running", "queued")
    assert "at the gate" in user.run("log", before["base"]["job"]).stdout
    assert user.detach(recipes.folder, *options).split() == ids

    gate.open()
    cluster.wait_until_empty()
    assert cluster.jobs()["middle"]["NodeList"] == "large"
    after = statuses(user)
    assert after["victim"]["status"] == "cancelled" and "needs broken" in after["victim"]["error"]["message"]
    top = user.collect("attach", after["top"]["job"]).expect()
    assert package_file(top.packages[0], "usr/share/top") == b"base\nbase\nmiddle\ntop\n"
    received = {file["path"].split("-")[0] for file in top.record["upstream"]["received"]}
    assert received == {"base", "middle"}
    request = top.record["request"]
    assert "received" not in request["farm"]
    assert not any(file["path"].startswith("middle") for file in request["inputs"].get("repository", []))

    collected = user.build(recipes.folder, *options).expect(1)
    assert {record["job"] for record in collected.records} == set(ids) - {after["victim"]["job"]}
    assert states(collected)["victim"] == "blocked"
    assert pacman_lists(repo) == ["base 1-1", "middle 1-1", "top 1-1"]
    assert len(user.run("jobs", "-H", "cluster").stdout.splitlines()) == 1 + len(ids)


def test_cancel_and_gpus(user, cluster, tmp_path):
    recipes = Recipes(tmp_path / "recipes")
    gate = recipes.add_gated("endless", gate=cluster.login.folder / "closed", settings="Memory = 1T")
    running = user.detach(recipes.folder / "endless", "-H", "cluster", *gate.bind)
    gate.wait_until_reached()
    assert cluster.jobs()["endless"]["MinMemoryNode"] == "8000M"

    queued = user.detach(recipes.add("waiting"), "-H", "cluster", "--require-gpu")
    waiting = cluster.jobs()["waiting"]
    assert waiting["JobState"] == "PENDING" and waiting["TresPerNode"].endswith("accelerator:1")
    for job in (queued, running):
        user.run("cancel", job)
        assert user.collect("attach", job).expect(1).record["status"] == "cancelled"
    cluster.wait_until_empty()

    refused = user.run("build", "-H", "cluster", "-p", NATIVE, recipes.add("odd", settings="Labels = absent"))
    assert refused.returncode == 3 and "Invalid feature specification" in refused.stderr


def test_a_cluster_and_a_plain_host_build_against_each_other(user, cluster, lapras, tmp_path):
    with (user.config / "pkgferry/hosts.conf").open("a") as settings:
        settings.write("[lapras]\nLabels = board\n")
    recipes = Recipes(tmp_path / "recipes")
    recipes.add("bottom", settings="Labels = sv48")
    recipes.add("between", "depends=(bottom)", uses=["bottom"], settings="Labels = board")
    recipes.add("summit", "depends=(between)", uses=["bottom", "between"], settings="Labels = builder")

    result = user.know(lapras).build(recipes.folder, "-H", "cluster", "-H", "lapras").expect()
    assert [record["job"].split("@")[1] for record in result.records] == ["cluster", "lapras", "cluster"]
    assert cluster.jobs()["bottom"]["NodeList"] == "large"
    summit = result.output / result.records[2]["artifacts"][0]["name"]
    assert package_file(summit, "usr/share/summit") == b"bottom\nbottom\nbetween\nsummit\n"
