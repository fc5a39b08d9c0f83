"""What can be checked of the ROCm recipes without compiling them. long_rocm.py builds two."""

import hashlib
import os
import shutil
import subprocess

import pytest

from support import CHECKOUT, shared

ROCM = CHECKOUT / "examples/rocm"


def ported(name, folder):
    shutil.copytree(ROCM / name, folder)
    if (ROCM / "ports" / name).exists():
        shutil.copytree(ROCM / "ports" / name, folder, dirs_exist_ok=True)
        subprocess.run(["patch", "-p0", "--fuzz=0", "-i", "riscv64.patch"], cwd=folder, check=True)
    return folder


def in_recipe(folder, script):
    return subprocess.run(["bash", "-ec", f". ./PKGBUILD; {script}"], cwd=folder, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


@pytest.mark.parametrize("name", sorted(path.parent.name for path in ROCM.glob("*/PKGBUILD")))
def test_checksums_match_the_recipes_own_files(name, tmp_path):
    folder = ported(name, tmp_path / name)
    sums = dict(zip(in_recipe(folder, 'echo "${source[@]}"').split(),
                    in_recipe(folder, 'echo "${sha256sums[@]}"').split(), strict=True))
    for file in set(os.listdir(folder)) - {"PKGBUILD", "riscv64.patch", "pkgferry.conf"}:
        assert sums[file] == hashlib.sha256((folder / file).read_bytes()).hexdigest(), file


@pytest.mark.parametrize("name, file", [("hsa-rocr", "src/core/util/locks.h"), ("rccl", "src/include/gdrwrap.h")])
def test_source_patches_apply(name, file, tmp_path):
    folder = ported(name, tmp_path / name)
    script = f'tar -xf "{shared("sources")}/${{source[0]}}"; prepare >&2; cat "$_tree/{file}"'
    assert "defined(__riscv)" in in_recipe(folder, script)


def test_fetching_needs_no_mirror_when_the_files_are_there(tmp_path):
    def fetch():
        return subprocess.run([ROCM / "fetch-sources", tmp_path, ROCM / "rccl"], capture_output=True, text=True,
                              env={**os.environ, "DEBIAN_MIRROR": f"file:{tmp_path}/absent"})

    assert fetch().returncode != 0
    assert os.listdir(tmp_path) == []
    (tmp_path / "rccl_5.4.3.orig.tar.gz").touch()
    assert fetch().returncode == 0
