"""`host add --install` for a riscv64 host. pkgferry builds itself for that, so name this file to run it.

The host is a stand-in: a namespace of this machine in which uname says riscv64 and qemu runs such programs.
"""

import json
import shutil

BOARD = r"""#!/bin/sh
for command; do :; done
mount -t binfmt_misc none "$BOARD/binfmt" || exit
printf '%s' ":riscv64:M:18:\xf3\x00::$QEMU:F" >"$BOARD/binfmt/register"
exec env -i HOME="$BOARD" PATH="$BOARD:/usr/bin:/bin" sh -c "$command"
"""


def test_install_for_another_architecture(driver, tmp_path):
    (tmp_path / "binfmt").mkdir()
    for name, text in {"login": BOARD, "uname": "#!/bin/sh\necho riscv64\n"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    environment = {
        "PKGFERRY_SSH": 'unshare -rm "$BOARD/login"',
        "BOARD": tmp_path,
        "QEMU": shutil.which("qemu-riscv64-static"),
    }

    first = driver.run("host", "add", "board", "board", "--install", "--json", env=environment, timeout=7200)
    assert first.stdout, first.stderr[-6000:]
    assert json.loads(first.stdout)["hosts"][0]["host"]["machine"] == "riscv64"
    assert json.loads(driver.run("jobs", "-H", "board", "--json", env=environment).stdout)["jobs"] == []

    second = driver.run("host", "add", "other", "board", "--install", env=environment)
    assert "Recorded other" in second.stderr and "Building pkgferry" not in second.stderr
