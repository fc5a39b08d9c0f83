"""What keeps the suite itself from missing a fault."""

import os
import shutil
import subprocess

import pytest
from support import CHECKOUT
from support.caches import generation_of, hold_generation
from support.sanitizers import clear_reports, read_reports

# Its status is 0 and it prints nothing, whatever becomes of its child.
FAULTY = """
#include <limits.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
    volatile int large = INT_MAX;
    char *volatile block = malloc(4);
    if (fork() == 0) {
        setsid();
        closefrom(0);
        if (*argv[1] == 'a') block[4] = 1;
        if (*argv[1] == 'u') large += argc;
        _exit(0);
    }
    wait(NULL);
}
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    (folder / "faulty.c").write_text(FAULTY)
    flags = ["-D_GNU_SOURCE", f'-DREPORTS="{folder}/reports"', "-fsanitize=address,undefined"]
    subprocess.run(["cc", *flags, "faulty.c", CHECKOUT / "tests/support/sanitizers.c"], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("fault, words", [("address", "heap-buffer-overflow"), ("undefined", "igned integer overflow"), ("none", "")])
def test_a_detached_process_is_heard(faulty, fault, words):
    clear_reports(faulty / "reports")
    subprocess.run([faulty / "a.out", fault], check=True)
    found = read_reports(faulty / "reports")
    assert words in found and bool(found) == bool(words)


def test_a_change_in_what_fills_the_cache_starts_a_generation(tmp_path):
    seen = []
    for name in ("src/root/layer.c", "src/new/file.sh", "profiles/common/names", "src/cli/main.c"):
        (tmp_path / name).parent.mkdir(parents=True)
        for text in ("old", "new"):
            (tmp_path / name).write_text(text)
            seen.append(generation_of(tmp_path))
    assert len(set(seen[:6])) == 6 and set(seen[6:]) == {seen[5]}


def test_only_idle_generations_are_removed(tmp_path):
    (tmp_path / "other").mkdir()
    busy = hold_generation(tmp_path / "generation-busy", shutil.rmtree)
    for name in ("generation-idle", "generation-new"):
        os.close(hold_generation(tmp_path / name, shutil.rmtree))
    os.close(busy)
    assert {path.name for path in tmp_path.iterdir()} == {"other", "generation-busy", "generation-new"}
