"""gc and what only the host has: edits in a build tree, and packages that nobody has fetched."""

import json
import os
import shutil
import time

import pytest
from support.machines import Driver, write_recipe

DAY = 24 * 3600


def age(path, days):
    for file in [path, *path.rglob("*")]:
        os.utime(file, (time.time() - days * DAY,) * 2, follow_symlinks=False)


def gc(machine, *args):
    run = machine.run("gc", "--json", *args)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)["hosts"][0], run.stderr


@pytest.fixture
def alone(driver, tmp_path):
    """Has the driver's jobs and an empty cache, so that gc spares the roots that tests share."""
    machine = Driver(tmp_path / "alone", cache=tmp_path / "cache")
    machine.state = driver.state
    machine.environment["XDG_STATE_HOME"] = str(driver.state)
    return machine


def put(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.urandom(size))
    return path


def test_packages_stay_until_fetched_or_dropped(driver, alone, tmp_path):
    recipe = write_recipe(tmp_path / "r")
    delivered = driver.build(recipe).expect().record["job"]
    wanted, unwanted = driver.detach(recipe), driver.detach(recipe)
    for job in wanted, unwanted:
        driver.run("log", "-f", job)
    # As after a link that dropped before the mark was set.
    (driver.job_folder(delivered) / "fetched").unlink(missing_ok=True)
    age(driver.state, 40)

    report, messages = gc(alone, "--max-size", "0")
    assert sorted(report["unfetched"]) == sorted([wanted, unwanted]) and "--drop-unfetched" in messages
    assert not driver.job_folder(delivered).exists()
    assert driver.run("attach", wanted).returncode == 0
    assert gc(alone)[0]["unfetched"] == [unwanted] and not driver.job_folder(wanted).exists()
    gc(alone, "--drop-unfetched", "--max-age", "50d")
    assert driver.job_folder(unwanted).exists()
    gc(alone, "--drop-unfetched")
    assert not driver.job_folder(unwanted).exists()


def test_trees_that_were_worked_in_stay(driver, alone, tmp_path):
    recipe = write_recipe(tmp_path / "r", "build() { false; }")
    jobs = shelled, resumed, edited, idle = [driver.build(recipe).expect(1).record["job"] for _ in range(4)]
    for job in jobs:
        age(put(alone.work_folder(job) / "build/file", 10).parents[1], 40)
    age(driver.state, 40)
    assert driver.run("shell", shelled, "--", "true").returncode == 0
    driver.collect("build", "--resume", resumed).expect(1)
    put(alone.work_folder(edited) / "build/file", 20)

    gc(alone, "--max-size", "0")
    assert [job for job in jobs if alone.work_folder(job).exists()] == [shelled, resumed, edited]
    assert [job for job in jobs if not driver.job_folder(job).exists()] == [idle]
    age(driver.state, 40)
    age(alone.cache, 40)
    assert gc(alone)[0]["size"] == 0


def test_a_size_out_of_reach_spares_the_layers(driver, alone, tmp_path):
    job = driver.build(write_recipe(tmp_path / "r")).expect().record["job"]
    large = put(driver.job_folder(job) / "files/large/file", 2 << 20)
    layer = put(alone.cache / "pkgferry/layers" / ("a" * 64) / "layer.json", 1 << 20)
    age(alone.cache, 1)
    report, messages = gc(alone, "--max-size", "1M")
    assert layer.exists() and report["held"]["jobs"]["size"] > 2 << 20 and "MiB  jobs' records" in messages
    shutil.rmtree(large.parent)
    assert "out of reach" not in gc(alone, "--max-size", "1M")[1] and not layer.exists()
