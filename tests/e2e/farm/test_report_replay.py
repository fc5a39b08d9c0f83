"""Replays from a status page, and what they must not publish."""

import json
import os
import shlex
import subprocess

from support.http_server import HttpServer
from support.machines import NATIVE, Driver, remove_tree, write_recipe
from support.records import write_record
from support.status_page import leaks, report, serving


def ignore(folder, *patterns):
    subprocess.run(["git", "init", "-q", folder], check=True)
    (folder / ".gitignore").write_text("\n".join(patterns))


def replay_command(page, site, name):
    page.open(site, f"package?name={name}")
    program, command, *arguments = shlex.split(page.text(".command"))
    assert (program, command) == ("pkgferry", "replay")
    return arguments


def test_a_stranger_replays_from_the_site(page, driver, lapras, tmp_path):
    """The stranger's driver has no state and no cache. Its host has only ever had stage 0."""
    mark = os.urandom(8).hex()
    recipes, site = tmp_path / "recipes", tmp_path / "my site"
    (tmp_path / "served").mkdir()
    (tmp_path / "served/data").write_text(f"hush, a download {mark}")
    (tmp_path / "ports/app").mkdir(parents=True)
    (tmp_path / "ports/app/part").write_text(f"port {mark}")
    with HttpServer(tmp_path / "served") as server:
        write_recipe(recipes / "tool", f'package() {{ install -D /dev/stdin "$pkgdir/usr/share/tool" <<<{mark}; }}', name="tool")
        write_recipe(recipes / "app", f"""makedepends=(tool)\nsource=({server.url("data")} part)\nsha256sums=(SKIP SKIP)
            build() {{ test -s data; echo "error: $(</usr/share/tool) $(<part)"; false; }}""",
                     name="app", files={".env": "hush", "data": f"hush, a download {mark}"})
        ignore(recipes, ".env", "data")
        built = driver.build(recipes, "--local-repo", tmp_path / "repo", "--ports", tmp_path / "ports", env={"TOKEN": "hush"}).expect(1)

        report(site, built.output, env=driver.environment)
        page.open(site, "package?name=app")
        assert "Replays are off" in page.text(page.card("Replay")) and not (site / "replay").exists()
        report(site, built.output, "--replay", "failures", env=driver.environment)
        assert leaks(site) == []
        page.open(site, "package?name=tool")
        assert "only of failed jobs" in page.text(page.card("Replay"))

        stranger = Driver(tmp_path / "stranger", cache=tmp_path / "empty").know(lapras)
        with serving(tmp_path) as address:
            arguments = replay_command(page, f"{address}/my%20site", "app")
            assert "downloads no record" in stranger.collect("replay", *arguments, "--offline").expect(2).stderr
            replayed = stranger.collect("replay", *arguments, "-H", lapras.name).expect(1)
        verdict = json.loads(replayed.stdout)["replay"]
        assert (verdict["outcome"], verdict["drift"]) == ("same-error", []) and f"error: {mark} port {mark}" in replayed.log

    report(site, built.output, "--replay", "all", env=driver.environment)
    remove_tree(stranger.cache)
    replayed = stranger.collect("replay", *replay_command(page, site, "tool"), "-H", lapras.name).expect()
    assert json.loads(replayed.stdout)["replay"]["outcome"] == "identical"
    report(site, built.output, env=driver.environment)
    assert not (site / "replay").exists()


def test_a_replay_publishes_nothing_private(page, driver, tmp_path):
    recipes, site, profile = tmp_path / "recipes", tmp_path / "site", tmp_path / "profile"
    write_recipe(recipes / "keyed", 'source=(key)\nsha256sums=(SKIP)\npackage() { install -D key "$pkgdir/usr/share/key"; }',
                 name="keyed", files={"key": "hush"})
    write_recipe(recipes / "user", "makedepends=(keyed)\n# From https://me:hush@example.org/", name="user",
                 files={"settings": "export API_TOKEN=hush-hush"})
    ignore(recipes, "key")
    outputs = [driver.build(recipes, "--local-repo", tmp_path / "repo").expect().output]

    # These end before they need a root.
    def add_job(name, *arguments, **options):
        outputs.append(driver.build(write_recipe(tmp_path / name, "broken (", name=name), *arguments, **options).output)

    add_job("variable", env={"MAKEFLAGS": "-j2 LICENCE=hush-hush"})
    profile.mkdir()
    (profile / "profile.conf").write_text(f"[profile]\nFormat = 1\nExtends = {NATIVE}\n")
    (profile / "notes").write_text("hush")
    ignore(profile, "notes")
    add_job("profiled", profile=profile)
    hooks = driver.config / "pkgferry/hooks"
    ignore(hooks, "notes")
    (hooks / "notes").write_text("hush")
    add_job("hooked")
    write_record(outputs[0], "old", request={"action": "build"})

    assert "git ignores recipe/key" in report(site, *outputs, "--replay", "all", env=driver.environment).stderr
    assert leaks(site) == [] and len(list(site.glob("replay/*.json"))) == 1
    for name, reason in {"keyed": "git ignores", "profiled": "git ignores", "hooked": "git ignores",
                         "variable": "may hold a secret", "old": "earlier pkgferry"}.items():
        page.open(site, f"package?name={name}")
        assert reason in page.text(page.card("Replay"))
    assert replay_command(page, site, "user")[1] == "DIR"
    assert [row[0] for row in page.rows(page.card("Replay"))] == ["PKGBUILD", "settings", f"keyed-1-1-{os.uname().machine}.pkg.tar.zst"]
