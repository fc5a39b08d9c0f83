"""A real tree of ports: its lists, and its stale and misnamed patches."""

import json

from support.farms import built, states
from support.machines import NATIVE

STALE = "--- PKGBUILD\n+++ PKGBUILD\n@@ -5 +5 @@\n-_out=amd64\n+_out=other\n"
PATCH = NATIVE.removeprefix("debian-") + ".patch"


def add_port(farm, pkgbase, name):
    (farm.ports / pkgbase).mkdir()
    (farm.ports / pkgbase / name).write_text(STALE)


def test_a_blacklisted_recipe_is_left_out_of_a_set_and_refused_alone(farm):
    for name in "good", "blob":
        farm.recipes.add(name)
    farm.recipes.add("computed", "_name=blob2; pkgname=$_name")
    add_port(farm, "blob", PATCH)
    add_port(farm, "good", "fix.diff")
    (farm.ports / "blacklist.txt").write_text("# No source\nblob\nblob2\n")
    result = farm.build().expect()
    assert built(result) == ["good"] and "Left out by blacklist.txt: blob, blob2" in result.stderr
    assert f"good/fix.diff is not applied, because the port's patch must be named {PATCH}" in result.stderr

    for options in ("--ports", farm.ports), farm.options:
        result = farm.driver.build(farm.recipes.folder / "blob", *options).expect(1)
        assert "blacklist.txt names blob" in result.stderr


def test_a_host_is_kept_from_what_the_lists_for_its_processor_name(farm, tmp_path):
    (tmp_path / "cpuinfo").write_text("processor\t: 0\nmmu\t\t: sv39\nmvendorid\t: 0x5b7\n")
    board = {"env": {"PKGFERRY_CPUINFO": tmp_path / "cpuinfo"}}
    for kind in "sv39", "thead", "sg2042":
        farm.recipes.add(f"not-on-{kind}")
        (farm.ports / f"{kind}-blacklist.txt").write_text(f"not-on-{kind}\n")
    result = farm.build(**board).expect(3)
    assert states(result) == {"not-on-sv39": "failed", "not-on-thead": "failed", "not-on-sg2042": "built"}
    assert all(f"not-on-{kind}: no host fits: this machine is ruled out by {kind}-blacklist.txt" in result.stderr for kind in ("sv39", "thead"))

    add_port(farm, "not-on-sv39", PATCH.replace(".patch", ".pach"))
    lone = farm.driver.build(farm.recipes.folder / "not-on-sv39", "--ports", farm.ports, **board).expect(3)
    assert "sv39-blacklist.txt keeps not-on-sv39 off" in lone.stderr and ".pach is not applied" in lone.stderr


def test_every_recipe_that_cannot_be_patched_or_sent_is_named(farm):
    for name in "good", "stale1", "stale2", "windows":
        farm.recipes.add(name)
    for name in "stale1", "stale2":
        add_port(farm, name, PATCH)
    (farm.recipes.folder / "windows/PKGBUILD").write_bytes(b"pkgname=windows\r\n")
    plan = farm.plan()
    assert [step["pkgbase"] for step in plan["steps"]] == ["good"]
    messages = {item["path"].removeprefix(f"{farm.recipes.folder}/"): item["message"] for item in plan["unreadable"]}
    assert list(messages) == ["stale1", "stale2", "windows"] and "CRLF" in messages["windows"]
    assert f"{PATCH} does not apply" in messages["stale1"].splitlines()[0] and "Hunk #1 FAILED" in messages["stale1"]

    farm.recipes.remove("stale2")
    result = farm.build().expect(2)
    assert states(result) == {"good": "built", "stale1": "failed"}
    assert len(json.loads(result.stdout)["plan"]["unreadable"]) == 2
