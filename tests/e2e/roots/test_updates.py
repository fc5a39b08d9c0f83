"""A root in which a small package of the base has another version is the one that would be made from scratch."""

import re
import shutil
import uuid

from support.machines import NATIVE, remove_tree, write_recipe
from support.packages import write_package, write_profile

HOOK = """[Trigger]
Operation = Install
Type = Path
Target = opt/watched/*
[Action]
When = PostTransaction
Exec = /bin/sh -c 'cat - /opt/hook-reads >>/opt/hook-saw; ls /opt/listed >>/opt/hook-saw'
NeedsTargets
"""
SCRIPT = "post_install() { cat /opt/script-reads >>/opt/script-saw; chmod 700 /opt/private; }"
USED = ("opt/hook-reads", "opt/script-reads", "opt/listed/a", "opt/watched/a", "opt/private/a")
# All that a root holds but dates, and ldconfig's note of inodes.
SURVEY = r"""
build() {
  { find /etc /opt /usr /var -xdev ! -name aux-cache \( -type d -printf '%p %m %U\n' -o -printf '%p %y %m %U %s %l\n' \) || :
    find /opt /etc/{ld.so.cache,passwd} /var/lib/pacman -type f -exec sed -s '/%INSTALLDATE%/,+1d' {} + || :
  } 2>&1 | sort | sha256sum | sed 's/^/root: /'
  echo "files:" /opt/small/* $(cat /opt/small/version)
}"""


class Port:
    """Has `small` and `hooked`, in its base or above it, and `scripted` above."""

    def __init__(self, driver, folder, in_base):
        self.driver, self.folder, self.small = driver, folder, f"small-{uuid.uuid4().hex}"
        self.base = "makepkg-minimal hooked small" if in_base else "makepkg-minimal"
        self.recipe = write_recipe(folder / "r", f"depends=(scripted hooked small){SURVEY}")

    def build(self, version, files=(), install=None, touched=()):
        repository = self.folder / "repository"
        shutil.rmtree(repository, ignore_errors=True)
        files = {"opt/small/version": str(version), f"opt/small/only-{version}": "", **dict.fromkeys(files, "")}
        write_package(repository, self.small, f"{version}-1", files, install, provides=["small"])
        needs = {path.replace("/", "-"): path for path in USED}
        for name, path in needs.items():
            write_package(repository, name, files={path: str(path in touched)})
        write_package(repository, "hooked", files={"usr/share/libalpm/hooks/watch.hook": HOOK}, depend=needs)
        write_package(repository, "scripted", files={"opt/scripted": ""}, install=SCRIPT, depend=["hooked"])
        profile = write_profile(self.folder / "profile", repository, f"{NATIVE}\nBase = {self.base}")
        return self.driver.build(self.recipe, profile=profile).expect()


def survey(result):
    return re.search(r"^root: (\w+)", result.log, re.M)[1]


def test_a_small_update_is_one_small_layer_and_the_same_root(driver, tmp_path):
    port = Port(driver, tmp_path, in_base=True)
    first, second, third = (port.build(version) for version in (1, 2, 3))
    for result in second, third:
        assert "Installing" not in result.log and "Updating 1 packages" in result.log
        assert result.record["layers"][1:] == first.record["layers"]
    assert "files: /opt/small/only-3 /opt/small/version 3\n" in third.log
    assert "layer" not in port.build(3).log

    # gc takes layers one by one.
    layers = driver.cache / "pkgferry/layers"
    remove_tree(layers / first.record["layers"][-1])
    anew = port.build(3)
    remove_tree(layers / anew.record["layers"][-1])
    assert anew.log.count("Installing") == 2 and len(anew.record["layers"]) == len(first.record["layers"])
    assert survey(anew) == survey(third) != survey(second)


def test_what_a_script_could_notice_is_installed_anew(driver, tmp_path):
    port = Port(driver, tmp_path, in_base=False)
    port.build(1)
    changes = {"touched": [], "files": []}
    for kind, path, named in (
        ("touched", "opt/script-reads", "/opt/script-reads"),
        ("touched", "opt/private/a", "/opt/private/"),
        ("touched", "opt/hook-reads", "/opt/hook-reads"),
        ("files", "opt/listed/b", "/opt/listed/b"),
        ("files", "opt/watched/b", "/opt/watched/"),
    ):
        changes[kind].append(path)
        assert re.search(f"Starting anew, since {named} of .*\n.*Installing", port.build(1, **changes).log)
    assert f"{port.small} has a scriptlet" in port.build(1, install="post_install() { :; }", **changes).log
