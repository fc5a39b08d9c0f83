"""What an earlier release stored still opens. The samples in tests/fixtures/formats are never edited."""

import json
import shutil

from support import CHECKOUT
from support.machines import write_recipe

FORMATS = CHECKOUT / "tests/fixtures/formats"


def test_a_job_and_its_record_of_format_1(driver):
    stored = json.loads((FORMATS / "job-1/record.json").read_text())
    job = stored["job"]
    shutil.copytree(FORMATS / "job-1", driver.job_folder(job))
    assert json.loads(driver.run("jobs", "--json").stdout)["jobs"] == [stored]
    assert "no-such-tool: command not found" in driver.run("log", "--timestamps", job).stdout
    result = driver.collect("attach", job).expect(1)
    assert result.record == stored
    assert driver.run("verify", result.record_path).returncode == 0

    result.record_path.write_text(json.dumps({**stored, "format": 2}))
    refused = driver.run("verify", result.record_path)
    assert refused.returncode == 2 and "Upgrade pkgferry" in refused.stderr


def test_configuration_of_format_1(driver, tmp_path):
    shutil.copytree(FORMATS / "configuration-1", driver.config / "pkgferry", dirs_exist_ok=True)
    assert "porter@board.invalid" in driver.run("host", "list").stdout
    (tmp_path / "ports/sample").mkdir(parents=True)
    (tmp_path / "ports/sample/mine.patch").write_text("--- a/PKGBUILD\n+++ b/PKGBUILD\n@@ -2 +2 @@\n-pkgver=1\n+pkgver=2\n")
    run = driver.run("port", "check", "-p", "mine", "--ports", tmp_path / "ports", write_recipe(tmp_path / "r"))
    assert run.stdout.split() == ["applies", "sample"]


def test_port_settings_of_format_1(driver, tmp_path):
    shutil.copytree(FORMATS / "port-1", tmp_path / "ports/sample")
    record = driver.build(write_recipe(tmp_path / "r"), "--ports", tmp_path / "ports").expect().record
    assert record["network"] == "prepare" and record["request"]["port"]["Memory"] == "2G"
