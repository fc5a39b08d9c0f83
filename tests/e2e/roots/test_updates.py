"""A root that reuses earlier layers, or their files, is the one that would be made from scratch."""

import re
import shutil
import subprocess
import uuid

from support.machines import NATIVE, remove_tree, write_recipe
from support.packages import write_package, write_profile

HOOK = """[Trigger]
Operation = Install
Type = Path
Target = opt/hook-reads
[Action]
When = PostTransaction
Exec = /bin/sh /usr/share/watch
"""
WATCH = """#!/bin/sh
cd /opt/small
exec >/opt/hook-saw
cat ../hook-reads; echo; du -b ../listed; stat -c %s /opt/measured
for test in e s x; do test -$test flag && echo "flag-$test"; done; :
"""
SCRIPT = "post_install() { cat /opt/script-reads >>/opt/script-saw; chmod 700 /opt/private; }"
USED = ("opt/hook-reads", "opt/script-reads", "opt/listed/a", "opt/measured", "opt/private/a")
# All that a root holds but dates, and ldconfig's note of inodes.
SURVEY = r"""
build() {
  { find /etc /opt /usr /var -xdev ! -name aux-cache \( -type d -printf '%p %m %U\n' -o -printf '%p %y %m %U %s %l\n' \) || :
    find /opt /etc/{ld.so.cache,passwd} /var/lib/pacman -type f -exec sed -s '/%INSTALLDATE%/,+1d' {} + || :
  } 2>&1 | sort | sha256sum | sed 's/^/root: /'
  echo "version: $(</opt/small/version)"
}"""
LOOK = 'build() { echo "seen:" $(cd /opt/small; ls; sed -n /flag/p ../hook-saw); }'


class Port:
    """Has `small` and `hooked`, in its base or above it, and `scripted` above."""

    def __init__(self, driver, folder, in_base, body):
        self.driver, self.folder, self.small = driver, folder, f"small-{uuid.uuid4().hex}"
        self.base = "makepkg-minimal hooked small" if in_base else "makepkg-minimal"
        self.recipe = write_recipe(folder / "r", f"depends=(scripted hooked small)\n{body}")

    def build(self, version=1, files={}, touched=(), **details):
        repository = self.folder / "repository"
        shutil.rmtree(repository, ignore_errors=True)
        files = {"opt/small/version": str(version), **files}
        write_package(repository, self.small, f"{version}-1", files, provides=["small"], **details)
        needs = {path.replace("/", "-"): path for path in USED}
        for name, path in needs.items():
            write_package(repository, name, files={path: str(path in touched)})
        hooked = {"usr/share/libalpm/hooks/watch.hook": HOOK, "usr/share/watch": WATCH}
        write_package(repository, "hooked", files=hooked, depend=needs)
        write_package(repository, "scripted", files={"opt/scripted": ""}, install=SCRIPT, depend=["hooked"])
        profile = write_profile(self.folder / "profile", repository, f"{NATIVE}\nBase = {self.base}")
        return self.driver.build(self.recipe, profile=profile).expect()


def found(name, result):
    return re.search(rf"^{name}: (.*)", result.log, re.M)[1]


def test_a_small_update_is_one_small_layer_and_the_same_root(driver, tmp_path):
    port = Port(driver, tmp_path, True, SURVEY)
    first, second, third = (port.build(version) for version in (1, 2, 3))
    for result in second, third:
        assert "Installing" not in result.log and "Updating 1 packages" in result.log
        assert result.record["layers"][1:] == first.record["layers"]
    assert found("version", third) == "3"
    assert "layer" not in port.build(3).log

    # gc takes layers one by one.
    layers = driver.cache / "pkgferry/layers"
    remove_tree(layers / first.record["layers"][-1])
    anew = port.build(3)
    remove_tree(layers / anew.record["layers"][-1])
    assert anew.log.count("Installing") == 2 and len(anew.record["layers"]) == len(first.record["layers"])
    assert found("root", anew) == found("root", third) != found("root", second)


def test_a_script_that_only_tests_a_file_sees_the_new_version(driver, tmp_path):
    port = Port(driver, tmp_path, False, LOOK)
    port.build()
    for text, seen in ("", "flag-e"), ("text", "flag-e flag-s"), ("#!", "flag-e flag-s flag-x"):
        assert found("seen", port.build(files={"opt/small/flag": text})) == f"flag version {seen}"


def test_files_that_the_database_does_not_list_go_with_their_version(driver, tmp_path):
    """libalpm does not unpack what .MTREE lacks, but it unpacks a name with a line break and then forgets it."""
    port = Port(driver, tmp_path, False, LOOK)
    assert found("seen", port.build(1, {"opt/small/x\ny": ""})) == "version x y"
    assert found("seen", port.build(2, {"opt/small/stray": ""}, unlisted=["opt/small/stray"])) == "version"
    assert found("seen", port.build(3, {"opt/small/stray": ""})) == "stray version"


def test_what_a_script_could_notice_is_installed_anew(driver, tmp_path):
    port = Port(driver, tmp_path, False, "")
    port.build()
    touched = []
    for path in "opt/script-reads", "opt/private/a", "opt/hook-reads", "opt/listed/a", "opt/measured":
        touched.append(path)
        named = path.replace("private/a", "private/")
        assert re.search(f"Starting anew, since /{named} of .*\n.*Installing", port.build(touched=touched).log)
    assert f"{port.small} has a scriptlet" in port.build(install="post_install() { :; }", touched=touched).log


def test_roots_share_the_files_of_a_package_unless_a_script_changed_them(driver, tmp_path):
    repository, mark = tmp_path / "repository", uuid.uuid4().hex
    write_package(repository, "large", files={"opt/large/bulk": mark * 2**17, "opt/large/text": "plain\n"})
    edit = "post_install() { echo other >/opt/large/text; touch -d @0 /opt/large/text; }"
    write_package(repository, "editor", install=edit, depend=["large"])
    write_package(repository, "tiny", files={"opt/tiny": mark})
    profile = write_profile(tmp_path / "profile", repository, f"{NATIVE}\nBase = makepkg-minimal")

    def build(own):
        body = f'depends=(large {own})\nbuild() {{ echo "seen: $(</opt/large/text) $(head -c32 /opt/large/bulk)"; }}'
        result = driver.build(write_recipe(tmp_path / own, body), profile=profile).expect()
        return found("seen", result), driver.cache / "pkgferry/layers" / result.record["layers"][0]

    (edited, first), (plain, second) = build("editor"), build("tiny")
    assert (edited, plain) == (f"other {mark}", f"plain {mark}")
    sizes = subprocess.run(["du", "-sk", first, second], capture_output=True, text=True).stdout.split()[::2]
    assert int(sizes[0]) > 4096 and int(sizes[1]) < 512
    remove_tree(first)
    assert build("tiny") == (plain, second)
    remove_tree(second)
