import importlib.util
import os
from pathlib import Path

import pytest
from support import SANITIZER_REPORTS, caches
from support.boards import warm_small_cache
from support.farms import Farm
from support.machines import Driver, SshHost, remove_tree
from support.sanitizers import clear_reports, read_reports

# Arch has no selenium. CI must have it, so there the import fails.
if not importlib.util.find_spec("selenium") and not os.environ.get("PKGFERRY_NO_SKIPS"):
    collect_ignore = ["e2e/farm/test_report.py"]


@pytest.fixture
def driver(tmp_path_factory):
    machine = Driver(tmp_path_factory.mktemp("driver"))
    yield machine
    machine.end_jobs()


@pytest.fixture(scope="module")
def module_driver(tmp_path_factory):
    """For builds that several tests look at."""
    machine = Driver(tmp_path_factory.mktemp("driver"))
    yield machine
    machine.end_jobs()


@pytest.fixture
def farm(tmp_path):
    farm = Farm(tmp_path)
    yield farm
    farm.driver.end_jobs()


@pytest.fixture(scope="session")
def lapras():
    """A host behind ssh. A driver reaches it after `driver.know(lapras)`."""
    with SshHost() as host:
        yield host


@pytest.fixture(scope="session")
def small_cache(tmp_path_factory):
    """Has the cache of boards hold the root of the profile `small`."""
    warm_small_cache(Driver(tmp_path_factory.mktemp("driver")))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a skip would hide a test that no longer runs."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("PKGFERRY_NO_SKIPS") and "../shared/" not in report.longrepr[2]:
        report.outcome, report.longrepr = "failed", f"CI allows no skip but for ../shared. {report.longrepr[2]}"


def pytest_sessionstart(session):
    if hasattr(session.config, "workerinput"):
        return
    if not caches.GIVEN:
        caches.hold_generation(caches.CACHES, remove_tree)
    if SANITIZER_REPORTS:
        clear_reports(Path(SANITIZER_REPORTS))


def pytest_sessionfinish(session):
    """A sanitizer's report counts as a failed test, also where every test has passed."""
    if SANITIZER_REPORTS and not hasattr(session.config, "workerinput") and (text := read_reports(Path(SANITIZER_REPORTS))):
        report = pytest.TestReport("sanitizers", ("sanitizers", None, "sanitizers"), {}, "failed", text, "call")
        session.config.hook.pytest_runtest_logreport(report=report)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_unconfigure(config):
    """Ends the run with one line that counts every test."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None or hasattr(config, "workerinput"):
        return

    def count(*outcomes):
        return sum(len(terminal.stats.get(outcome, [])) for outcome in outcomes)

    terminal.write_line(f"{count('passed')} passed, {count('failed', 'error')} failed, {count('skipped')} skipped")
