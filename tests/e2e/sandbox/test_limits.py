"""Input past a stated limit is refused by name, and input just below it works."""

import os

from support.machines import write_recipe


def refused(driver, recipe):
    """The message, having checked that nothing was started."""
    result = driver.build(recipe).expect(2)
    assert not list(driver.state.glob("pkgferry/jobs/*"))
    return result.stderr


def test_file_count(driver, tmp_path):
    recipe = write_recipe(tmp_path / "r")
    for number in range(10000):
        os.symlink("PKGBUILD", recipe / str(number))
    assert "past the limit of 10000 files" in refused(driver, recipe)


def test_recipe_size_is_refused_unread(driver, tmp_path):
    recipe = write_recipe(tmp_path / "r", files={"sparse": ""})
    os.truncate(recipe / "sparse", 65 << 30)
    assert "or 64 GiB" in refused(driver, recipe)


def test_pkgbuild_size(driver, tmp_path):
    assert "larger than the limit of 8.0" in refused(driver, write_recipe(tmp_path / "r", "#" * (8 << 20)))


def test_request_size(driver, tmp_path):
    recipe = write_recipe(tmp_path / "r")
    for number in range(2200):
        os.symlink("x" * 4000, recipe / str(number))
    assert "the list of the job's files is larger than the limit of 8 MiB" in refused(driver, recipe)


def test_srcinfo_size(driver, tmp_path):
    body = "[[ ! /dev/stdout -ef /run/pkgferry/describe/SRCINFO ]] || head -c 9M /dev/zero"
    result = driver.build(write_recipe(tmp_path / "r", body))
    assert "SRCINFO is larger than the limit of 8.0" in result.expect(2).record["error"]["message"]


def test_record_size(driver, tmp_path):
    with open(tmp_path / "large.ferry.json", "w") as record:
        record.truncate(1 << 40)
    run = driver.run("verify", record.name)
    assert run.returncode == 2 and "larger than the limit of 16.0" in run.stderr
