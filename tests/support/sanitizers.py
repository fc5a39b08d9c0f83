"""The file into which sanitizers.c puts the reports of every process."""

SIZE, HEADER = 2**20, 8


def clear_reports(path):
    """Hosts run as another user, so anyone may write it."""
    path.unlink(missing_ok=True)
    with path.open("xb") as file:
        file.write(bytes(SIZE))
    path.chmod(0o666)


def read_reports(path):
    return path.read_bytes()[HEADER:].replace(b"\0", b"").decode(errors="replace")
