"""Hooks, in real stage 0 roots."""

import os
from pathlib import Path

import pytest
from support.machines import package_file, write_recipe

MACHINE = os.uname().machine
STAGES = "pre-prepare post-prepare pre-build post-build pre-package post-package".split()

# prepare() makes the two scripts forget this machine, as those from before its time never knew it.
AGED = f"""
prepare() {{
    printf '%s\\n' 'AC_INIT([aged], [1])' AC_CANONICAL_HOST 'AC_CONFIG_FILES([host])' AC_OUTPUT >configure.ac
    echo @host@ >host.in
    autoconf
    for script in config.guess config.sub; do
        sed 's/{MACHINE}/bygone/g' /usr/share/misc/$script >$script
    done
    mkdir 'a folder' && cp config.sub 'a folder' && chmod a-w 'a folder'/config.sub
    mkdir fine && echo 'echo any' >fine/config.guess
    ! ./configure
}}
build() {{ ./configure && sh 'a folder'/config.sub "$CHOST"; }}
package() {{ cp host stages fine/config.guess "$pkgdir"; }}
"""


def add_hook(driver, path, script):
    hook = driver.config / "pkgferry/hooks" / path
    hook.parent.mkdir(parents=True, exist_ok=True)
    hook.write_text(f"#!/bin/bash\n{script}\n")
    hook.chmod(0o755)


@pytest.fixture(scope="module")
def aged(module_driver, tmp_path_factory):
    for stage in ["post-patch", *STAGES]:
        add_hook(module_driver, f"{stage}.d/50-note", 'echo "$PKGFERRY_STAGE $CARCH $pkgbase $PWD" | tee -a stages')
    return module_driver.build(write_recipe(tmp_path_factory.mktemp("aged"), AGED), "--namcap").expect()


def test_an_old_config_guess_is_refreshed(aged):
    before, after = aged.log.split(f"Refreshing config.guess, which does not know {MACHINE}")
    assert "cannot guess build type" in before and "checking host system type" in after
    assert package_file(aged.packages[0], "host").startswith(MACHINE.encode())
    assert package_file(aged.packages[0], "config.guess") == b"echo any\n"


def test_hooks_run_as_documented(aged):
    expected = [f"post-patch {MACHINE}  /startdir", *(f"{stage} {MACHINE} sample /build/sample/src" for stage in STAGES)]
    assert [line for line in aged.log.splitlines() if line.startswith(("pre-", "post-"))] == expected


def test_namcap_is_skipped_where_there_is_none(aged):
    assert "has namcap" in aged.log and "WARNING: namcap" not in aged.log


def test_a_hook_can_be_turned_off_and_can_fail_the_build(driver, tmp_path):
    add_hook(driver, "pre-build.d/10-config-guess", "")
    (driver.config / "pkgferry/hooks/pre-build.d/10-config-guess").chmod(0o644)
    add_hook(driver, "post-build.d/50-refuse", "exit 1")
    recipe = write_recipe(tmp_path, "prepare() { echo false >config.sub; }\nbuild() { :; }")
    log = driver.build(recipe).expect(1).log
    assert "The hook post-build.d/50-refuse failed" in log and "Refreshing" not in log


@pytest.mark.parametrize("function", ["run_function_safe", "error_function", "prepare_buildenv"])
def test_a_makepkg_that_lacks_a_wrapped_function_fails(driver, tmp_path, function):
    makepkg = tmp_path / "makepkg"
    text = Path("/usr/bin/makepkg").read_text()
    makepkg.write_text(text.replace("\nload_makepkg_config", f"\nunset -f {function}\nload_makepkg_config"))
    makepkg.chmod(0o755)
    result = driver.build(write_recipe(tmp_path, "build() { :; }"), "-D", f"{makepkg}:/usr/bin/makepkg").expect(2)
    assert f"This makepkg has no function {function}" in result.log and not result.packages


def test_other_programs_can_read_makepkg_conf(driver, tmp_path):
    driver.build(write_recipe(tmp_path, "build() { bash -ec 'source /etc/makepkg.conf; [[ $CARCH ]]'; }")).expect()
