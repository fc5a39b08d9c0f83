def pytest_unconfigure(config):
    """Ends the run with one line that counts every test."""
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    if terminal is None:
        return

    def count(*outcomes):
        return sum(len(terminal.stats.get(outcome, [])) for outcome in outcomes)

    terminal.write_line(f"{count('passed')} passed, {count('failed', 'error')} failed, {count('skipped')} skipped")
