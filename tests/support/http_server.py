"""A web server on loopback that serves a folder, logs requests and fails on cue.

    with HttpServer(folder) as server:
        server.script("/a.tar", Cut(1000), Status(503))  # the next two requests; the third is served well
        server.always("/core/*", Stall())
        fetch(server.url("a.tar"))
        assert [r.status for r in server.requests_for("/a.tar")] == [200, 503, 206]
"""

import email.utils
import fnmatch
import re
import threading
import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from time import monotonic


@dataclass
class Status:
    """Answers with this status and no file."""

    code: int
    headers: dict | None = None


@dataclass
class Redirect:
    location: str


@dataclass
class Body:
    """Serves these bytes in place of the file."""

    data: bytes


@dataclass
class Cut:
    """Closes the connection after so many bytes of the body."""

    after: int


@dataclass
class Stall:
    """Goes silent after so many bytes of the body (None: before the headers), until `release` is set."""

    after: int | None = None
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


@dataclass
class Ignore:
    """Acts as if the request lacked this header, such as Range."""

    header: str


@dataclass
class Call:
    """Calls a function, which may change the folder, and then serves the file."""

    function: Callable[[], object]


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    status: int = 0
    sent: int = 0  # bytes of the body
    time: float = field(default_factory=monotonic)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            pass

    def do_GET(self):
        path = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path)
        self.entry = Request(self.command, path, dict(self.headers))
        fault = self.server.note(self.entry)
        match fault:
            case Status(code, headers):
                return self.answer(code, headers)
            case Redirect(location):
                return self.answer(302, {"Location": location})
            case Body(data):
                return self.answer(200, body=data)
            case Stall(None):
                self.stall(fault)
            case Ignore(header):
                del self.headers[header]
            case Call(function):
                function()
        self.serve(self.server.folder / path.lstrip("/"), fault)

    do_HEAD = do_GET

    def stall(self, fault):
        fault.reached.set()
        while not fault.release.wait(0.05):
            if self.server.stopping.is_set():
                raise ConnectionAbortedError

    def serve(self, file, fault):
        if ".." in file.parts or not file.is_file():
            return self.answer(404)
        status, body = file.stat(), file.read_bytes()
        headers = {
            "Last-Modified": email.utils.formatdate(status.st_mtime, usegmt=True),
            "ETag": f'"{status.st_mtime_ns:x}-{status.st_size:x}"',
        }
        since = self.headers["If-Modified-Since"]
        if since and int(status.st_mtime) <= email.utils.parsedate_to_datetime(since).timestamp():
            return self.answer(304, headers)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if not wanted or self.headers["If-Range"] not in (None, *headers.values()):
            return self.answer(200, headers, body, fault)
        first, last = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
        if first > last:
            return self.answer(416, {"Content-Range": f"bytes */{len(body)}"})
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return self.answer(206, headers, body[first : last + 1], fault)

    def answer(self, code, headers=None, body=b"", fault=None):
        self.entry.status = code
        self.send_response(code)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        pause = getattr(fault, "after", None)
        self.send_body(body[:pause])
        if isinstance(fault, Cut):
            self.close_connection = True
        elif pause is not None:
            self.stall(fault)
            self.send_body(body[pause:])

    def send_body(self, data):
        self.entry.sent += len(data)
        self.wfile.write(data)


class HttpServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = Path(folder)
        self.requests = []
        self.stopping = threading.Event()
        self._scripts = {}
        self._rules = {}
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def url(self, path=""):
        return f"http://127.0.0.1:{self.server_port}/{path.lstrip('/')}".removesuffix("/")

    def script(self, pattern, *faults):
        """Gives the next requests whose path matches the glob one fault each. None serves one well."""
        self._scripts.setdefault(pattern, []).extend(faults)

    def always(self, pattern, fault):
        self._rules[pattern] = fault

    def reset(self):
        """Forgets the faults and the log."""
        with self._lock:
            self._scripts, self._rules, self.requests = {}, {}, []

    def requests_for(self, pattern):
        return [request for request in self.requests if fnmatch.fnmatchcase(request.path, pattern)]

    def note(self, request):
        """Logs a request, and returns the fault that is due for it."""
        with self._lock:
            self.requests.append(request)
            for pattern, faults in self._scripts.items():
                if faults and fnmatch.fnmatchcase(request.path, pattern):
                    return faults.pop(0)
            rules = self._rules.items()
            return next((fault for pattern, fault in rules if fnmatch.fnmatchcase(request.path, pattern)), None)
