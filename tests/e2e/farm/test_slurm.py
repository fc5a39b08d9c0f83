"""A farm on a real two-node Slurm cluster."""

import json
import shutil
import time

import pytest
from support.boards import Board, Running, add_small_profile
from support.farms import Recipes, pacman_lists, states
from support.machines import IS_ROOT, package_file, wait_for
from support.slurm import Cluster

pytestmark = pytest.mark.skipif(not IS_ROOT, reason="slurmd needs root")
SMALL = {"profile": "small"}


@pytest.fixture(scope="module")
def cluster(small_cache):
    with Cluster() as running:
        yield running


@pytest.fixture
def user(driver, cluster):
    (driver.config / "pkgferry/hosts.conf").write_text(
        "[cluster]\nLauncher = slurm\nPartition = ports\nFeatures = builder\nGres = accelerator:1\n"
        "Sbatch = --mem=900M --comment='two words'\n"
    )
    add_small_profile(driver)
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

    ids = user.detach(recipes.folder, *options, **SMALL).split()
    gate.wait_until_reached()
    queue = cluster.jobs()
    assert cluster.calls("sinfo") <= 2
    assert len(ids) == 5 and queue["base"]["JobState"] == "RUNNING"
    assert queue["top"]["Dependency"] == f"afterok:{queue['middle']['JobId']}(unfulfilled)"
    assert (queue["middle"]["Features"], queue["middle"]["MinMemoryNode"]) == ("builder&sv48", "3000M")
    assert queue["top"]["MinMemoryNode"] == "900M"
    before = statuses(user)
    assert (before["base"]["status"], before["top"]["status"]) == ("running", "queued")
    assert "at the gate" in user.run("log", before["base"]["job"]).stdout
    assert user.detach(recipes.folder, *options, **SMALL).split() == ids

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

    collected = user.build(recipes.folder, *options, **SMALL).expect(1)
    assert {record["job"] for record in collected.records} == set(ids) - {after["victim"]["job"]}
    assert states(collected)["victim"] == "blocked"
    assert pacman_lists(repo) == ["base 1-1", "middle 1-1", "top 1-1"]
    assert len(user.run("jobs", "-H", "cluster").stdout.splitlines()) == 1 + len(ids)


def test_cancel_and_gpus(user, cluster, tmp_path):
    recipes = Recipes(tmp_path / "recipes")
    gate = recipes.add_gated("endless", gate=cluster.login.folder / "closed", settings="Memory = 1T")
    running = user.detach(recipes.folder / "endless", "-H", "cluster", *gate.bind, **SMALL)
    gate.wait_until_reached()
    assert cluster.jobs()["endless"]["MinMemoryNode"] == "8000M"

    queued = user.detach(recipes.add("waiting"), "-H", "cluster", "--require-gpu", **SMALL)
    waiting = cluster.jobs()["waiting"]
    assert waiting["JobState"] == "PENDING" and waiting["TresPerNode"].endswith("accelerator:1")
    before, start = cluster.calls("squeue"), time.monotonic()
    followers = [Running(user, "attach", queued) for _ in range(4)]
    time.sleep(8)
    assert cluster.calls("squeue") - before <= len(followers) + (time.monotonic() - start) // 20
    for job in (queued, running):
        user.run("cancel", job)
        assert user.collect("attach", job).expect(1).record["status"] == "cancelled"
    assert {follower.finish().record["status"] for follower in followers} == {"cancelled"}
    cluster.wait_until_empty()

    refused = user.run("build", "-H", "cluster", "-p", "small", recipes.add("odd", settings="Labels = absent"))
    assert refused.returncode == 3 and "Invalid feature specification" in refused.stderr


def test_a_cluster_and_a_plain_host_build_against_each_other(user, cluster, tmp_path):
    with (user.config / "pkgferry/hosts.conf").open("a") as settings:
        settings.write("[board]\nLabels = board\n")
    recipes = Recipes(tmp_path / "recipes")
    recipes.add("bottom", settings="Labels = sv48")
    recipes.add("between", "depends=(bottom)", uses=["bottom"], settings="Labels = board")
    recipes.add("summit", "depends=(between)", uses=["bottom", "between"], settings="Labels = builder")

    with Board() as board:
        result = user.know(board).build(recipes.folder, "-H", "cluster", "-H", "board", **SMALL).expect()
    assert [record["job"].split("@")[1] for record in result.records] == ["cluster", "board", "cluster"]
    assert cluster.jobs()["bottom"]["NodeList"] == "large"
    summit = result.output / result.records[2]["artifacts"][0]["name"]
    assert package_file(summit, "usr/share/summit") == b"bottom\nbottom\nbetween\nsummit\n"


def test_a_plan_larger_than_max_submit_jobs_goes_on_without_the_driver(user, cluster, tmp_path):
    recipes = Recipes(tmp_path / "recipes")
    gate = recipes.add_gated("first", gate=cluster.login.folder / "limit")
    recipes.add("second", "depends=(first)", uses=["first"])
    recipes.add("third", "depends=(second)", uses=["first", "second"])
    recipes.add("unwanted", "depends=(first)")
    recipes.add("orphan", "depends=(unwanted)")
    options = ("-H", "cluster", "--local-repo", tmp_path / "port", *gate.bind)
    try:
        cluster.limit_submissions(0)
        refused = user.build(recipes.folder / "first", *options[:2], **SMALL).expect(3)
        assert "MaxSubmitJob" in refused.stderr

        cluster.limit_submissions(1)
        assert len(user.detach(recipes.folder, *options, **SMALL).split()) == 5
        gate.wait_until_reached()
        assert len(cluster.run("squeue", "--noheader").splitlines()) == 1
        jobs = statuses(user)
        assert jobs["third"]["status"] == "queued"
        assert user.run("cancel", jobs["unwanted"]["job"]).returncode == 0
        gate.open()
        wait_for(lambda: cluster.jobs().get("third", {}).get("JobState") == "COMPLETED", "the last job")
    finally:
        cluster.limit_submissions(-1)
    third = user.collect("attach", jobs["third"]["job"]).expect()
    assert package_file(third.packages[0], "usr/share/third") == b"first\nfirst\nsecond\nthird\n"
    assert "needs unwanted" in user.collect("attach", jobs["orphan"]["job"]).expect(1).record["error"]["message"]
    assert not {"unwanted", "orphan"} & cluster.jobs().keys()


def test_a_job_gets_what_its_partition_has_and_keeps_it_after_a_failure(user, cluster, tmp_path):
    (user.config / "pkgferry/hosts.conf").write_text("[cluster]\nLauncher = slurm\nSbatch = --mem 1500\n")
    recipes = Recipes(tmp_path / "recipes")
    recipes.add("early", "build() { false; }")
    recipes.add("greedy", "build() { false; }", settings="Memory = 1T")
    options = ("-H", "cluster", "--local-repo", tmp_path / "port")
    for _ in range(2):
        early, _ = sorted(user.build(recipes.folder, *options, **SMALL).expect(1).records, key=lambda record: record["name"])
        assert [cluster.jobs()[name]["MinMemoryNode"] for name in ("early", "greedy")] == ["1500M", "2000M"]
    assert early["environment"]["MAKEFLAGS"] == "-j1" and early["host"]["allotted_memory"] == 1500 << 20


def test_a_tree_stays_on_its_node(user, cluster, tmp_path):
    body = 'source=(code.tar); sha256sums=(SKIP)\nbuild() { echo >>tries; grep -q right code/text; }\n'
    recipe = Recipes(tmp_path / "recipes").add("mended", body + 'package() { cp tries "$pkgdir"; }')
    (tmp_path / "code").mkdir()
    (tmp_path / "code/text").write_text("wrong\n")
    shutil.make_archive(recipe / "code", "tar", tmp_path, "code")
    (tmp_path / "ports").mkdir()
    cluster.set_state("small", "drain")
    failed = user.build(recipe, "-H", "cluster", "--ports", tmp_path / "ports", **SMALL).expect(1)
    cluster.set_state("small", "resume")
    job = failed.record["job"]
    (tree,) = cluster.disks["large"].glob(f"pkgferry-*/work/{job.split('@')[0]}")
    assert failed.record["host"]["node"] == "large"
    cluster.login.check_shares_no_tree()

    visit = user.run("shell", job, "--", "sh", "-c", "cat code/text; echo right >code/text; exit 7")
    assert (visit.returncode, visit.stdout) == (7, "wrong\n"), visit.stderr
    saved = user.run("port", "save", job, "word")
    assert saved.returncode == 0, saved.stderr
    resumed = user.collect("build", "--resume", job).expect()
    assert resumed.record["host"]["node"] == "large" and package_file(resumed.packages[0], "tries") == b"\n\n"

    cluster.set_state("large", "drain")
    away = [user.run("shell", job, "--", "true"), user.run("build", "--resume", job)]
    cluster.set_state("large", "resume")
    assert all(run.returncode == 3 and "the node large is drain" in run.stderr for run in away)

    shutil.rmtree(tree)
    for run in user.run("shell", job, "--", "true"), user.run("build", "--resume", job):
        assert run.returncode == 2 and "on large, and is gone" in run.stderr

    replayed = user.collect("replay", failed.record_path, "-H", "cluster")
    assert replayed.record["request"]["replay_of"] == job and "makepkg failed" in replayed.record["error"]["message"]

    cleaned = user.run("gc", "-H", "cluster", "--json", "--max-age", "0", "--drop-unfetched")
    assert cleaned.returncode == 0, cleaned.stderr
    assert "large" in {item.get("node") for item in json.loads(cleaned.stdout)["hosts"][0]["removed"]}
    for disk in cluster.folder / "tmp", *cluster.disks.values():
        assert not [*disk.glob("pkgferry-*/layers/*"), *disk.glob("pkgferry-*/work/*")]
