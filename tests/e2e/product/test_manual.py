"""The manual and the completions, against the program."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from support import BUILD, CHECKOUT, pkgferry

COMPLETION = CHECKOUT / "contrib/completion"


def commands(path=()):
    """Each command's words, and its help."""
    text = pkgferry(*path, "--help").stdout
    if "Commands:" not in text:
        yield " ".join(path), text
    for name in re.findall(r"^  ([a-z]+)  +\w", text.partition("Commands:")[2], re.M):
        yield from commands((*path, name))


def options(text):
    return set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", text, re.M)) - {"--help"}


def rendered(page):
    if not shutil.which("mandoc"):
        pytest.skip("needs mandoc")
    text = subprocess.check_output(["mandoc", "-T", "ascii", "-O", "width=200", CHECKOUT / "man" / page], text=True)
    return re.sub(".\b", "", text)


def test_the_man_page_has_every_command_and_option_and_no_other():
    parts = re.split(r"^   (\S.*)\n", re.search(r"^COMMANDS\n(.*?)^\S", rendered("pkgferry.1"), re.M | re.S)[1], flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2]))
    common = options(sections.pop("Build options"))
    helps = dict(commands())
    assert sections.keys() == helps.keys()
    for name, text in helps.items():
        shared = common if "It takes the build options" in sections[name] else set()
        listed = {option for line in re.findall(r"^     -.*", sections[name], re.M) for option in options(line)}
        assert listed | shared == options(text), name


@pytest.mark.parametrize("page", sorted(path.name for path in (CHECKOUT / "man").iterdir()))
def test_every_option_and_key_has_text(page):
    assert re.findall(r"^(\.It .*)\n\.(?:It|El)\b", (CHECKOUT / "man" / page).read_text(), re.M) == []


@pytest.mark.parametrize("source", ["src/model/profile_load.c", "src/model/options.c", "src/driver/host/host.c"])
def test_the_configuration_page_has_every_key(source):
    schema = re.search(r"(?:SettingsGroup schema|Option option_table)\[\] = \{(.*?)\};", (CHECKOUT / source).read_text(), re.S)[1]
    keys = set(re.findall(r"\b[A-Z][a-z]\w+", " ".join(re.findall(r'"((?:[A-Z]\w+ ?)+)"', schema))))
    keys -= {"Lists", "UpdateConfig"}  # the driver derives them, and no file may set them
    assert len(keys) > 2 and keys <= set(re.findall(r"\w+", rendered("pkgferry.conf.5")))


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)\)", (CHECKOUT / "README.md").read_text()))
    assert linked == {page.name for page in (CHECKOUT / "docs").glob("*.md")}


def test_every_link_leads_to_a_page_and_its_heading():
    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/*/README.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            headings = re.findall(r"^#+ (.*)", (page.parent / path if path else page).read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert not anchor or anchor in anchors, f"{page.name}: {path}#{anchor}"


@pytest.fixture
def environment(driver):
    (driver.state / "pkgferry/submitted").mkdir(parents=True)
    shutil.copy(CHECKOUT / "tests/fixtures/formats/submitted-1.json", driver.state / "pkgferry/submitted/note")
    return {**driver.environment, "PATH": f"{BUILD}:{os.environ['PATH']}", "TERM": "xterm"}


COMPLETED = [
    ("pkgferry att", "attach"),
    ("pkgferry port refr", "refresh"),
    ("pkgferry build --skippg", "--skippgpcheck"),
    ("pkgferry build --network pre", "prepare"),
    ("pkgferry shell 2026", "20261225-120000-a1b2c3@lapras"),
]


@pytest.mark.parametrize("typed, word", [*COMPLETED, ("pkgferry build -p debian-ri", "debian-riscv64")])
def test_bash_completion(environment, typed, word):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pkgferry; echo "${COMPREPLY[@]}"'
    command = ["bash", "-c", script, COMPLETION / "pkgferry.bash", *typed.split()]
    assert subprocess.check_output(command, env=environment, text=True) == word + "\n"


def test_zsh_completion(environment, tmp_path):
    shutil.copy(COMPLETION / "pkgferry.zsh", tmp_path / "_pkgferry")
    (tmp_path / ".zshrc").write_text(f"fpath=({tmp_path} $fpath); autoload compinit; compinit -uD; bindkey -e; PS1='ready '\n")
    terminal, inner = pty.openpty()

    def read_until(text):
        seen = b""
        while text.encode() not in seen:
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)

    with subprocess.Popen(["zsh", "-di"], stdin=inner, stdout=inner, stderr=inner, env={**environment, "ZDOTDIR": str(tmp_path)}, start_new_session=True) as zsh:
        try:
            read_until("ready ")
            for typed, word in COMPLETED:
                # Completes, then has the shell print the line in place of running it.
                os.write(terminal, f"{typed}\t\x01printf '<%s>' \n".encode())
                read_until(f"<{word}>")
        finally:
            zsh.kill()


def test_the_walkthrough(driver, tmp_path):
    """Runs its `sh` blocks in one shell. Each line of a `text` block has to be in their output."""
    page = (CHECKOUT / "docs/porting.md").read_text()
    shutil.copytree(CHECKOUT / "examples/walkthrough", tmp_path / "examples/walkthrough")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    environment = {**driver.environment, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    run = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    assert run.returncode == 0, run.stdout
    for line in "".join(re.findall(r"```text\n(.*?)```", page, re.S)).splitlines():
        assert re.search(".*".join(map(re.escape, line.strip().split("..."))), run.stdout), f"{line}\n{run.stdout}"
