"""Jobs on a host behind a real sshd."""

import hashlib
import json

from support.machines import write_recipe


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_build_over_ssh(driver, lapras, tmp_path):
    recipe = write_recipe(tmp_path / "r", "build() { id -u; }")
    result = driver.know(lapras).build(recipe, "-H", "lapras").expect()
    assert result.record["job"].endswith("@lapras")
    assert sha256(result.packages[0]) == result.record["artifacts"][0]["sha256"]
    assert json.loads(result.record_path.read_text()) == result.record
