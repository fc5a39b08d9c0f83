"""A farm that a timer runs: failures that stay, failures that move, and telling the user."""

import json
import re
import shlex

import pytest
from support import CHECKOUT, PKGFERRY
from support.farms import states
from support.machines import wait_for


def tick(farm, *args, **options):
    """One run from the timer, and the time until the next."""
    result = farm.build("--detach", *args, **options)
    wait_for(lambda: not re.search("running|queued", farm.driver.run("jobs").stdout), "the jobs' end")
    return result


def test_a_failure_waits_for_a_change_and_is_announced_once(farm, tmp_path):
    news = tmp_path / "news"
    notify = ("--notify", f"test ! -e {tmp_path}/broken && {{ tr -d '\\n'; echo; }} >>{news}")
    farm.recipes.add("bad", "build() { no-such-tool; }")
    farm.recipes.add("user", "depends=(bad)")
    assert states(tick(farm, *notify)) == {"bad": "running", "user": "waiting"}
    (tmp_path / "broken").touch()
    collected = tick(farm, *notify).expect(3)
    assert "The next run tells it again" in collected.stderr and not news.exists()
    (tmp_path / "broken").unlink()
    for _ in range(2):
        again = tick(farm, *notify).expect(1)
        assert again.records == [] and states(again) == {"bad": "failed", "user": "blocked"}
    assert "--retry-failed builds it again" in again.stderr
    (failing,) = json.loads(news.read_text())["packages"]
    assert (failing["state"], failing["job"], failing["cause"]) == ("failing", collected.record["job"], "missing-dependency")
    assert "no-such-tool" in failing["text"] and failing["log"] == str(collected.output / collected.record["log"]["name"])

    assert states(tick(farm, *notify, "--retry-failed"))["bad"] == "running"
    assert states(tick(farm, *notify))["bad"] == "failed"
    farm.recipes.add("bad")
    farm.detach_until_done(*notify)
    assert [[(item["pkgbase"], item["state"]) for item in json.loads(line)["packages"]] for line in news.read_text().splitlines()] == [
        [("bad", "failing")], [("bad", "fixed")]]


@pytest.mark.parametrize("line, cause", [
    ("cc1plus: fatal error: Killed signal terminated program cc1plus", "oom-kill"),
    ("qemu: uncaught target signal 4 (Illegal instruction) - core dumped", "qemu-user"),
    ("RangeError: WebAssembly.Instance(): Out of memory: Cannot allocate Wasm memory for new instance", "address-space"),
])
def test_a_failure_of_the_hosts_kind_moves(farm, lapras, line, cause):
    """This machine passes for a small Sv39 board that emulates."""
    agent = shlex.join([str(CHECKOUT / "tests/support/lesser_agent.py"), str(PKGFERRY)])
    (farm.driver.config / "pkgferry/hosts.conf").write_text(
        f"[local]\nAgentPath = {agent}\nMemory = 2G\n[lapras]\nMemory = 8G\n")
    farm.driver.know(lapras)
    farm.recipes.add("hungry", f"build() {{ echo '{line}'; false; }}")
    both = ("-H", "local", "-H", "lapras")
    tick(farm, "-H", "local")
    moved = farm.build(*both).expect(1)
    assert f"hungry failed on this machine by {cause}, and moves" in moved.stderr
    assert moved.record["job"].endswith("@lapras")
    assert farm.build(*both, "--detach").expect(1).records == [], "no third kind of host is left"
    usage = json.loads((farm.repo / "pkgferry-repo.json").read_text())["usage"]["hungry"]
    assert list(usage["needs"]) == [{"oom-kill": "memory", "qemu-user": "native", "address-space": "address_bits"}[cause]]
    assert states(tick(farm, "-H", "local", "--retry-failed")) == {"hungry": "running"}, "a need that no host meets is passed over"
