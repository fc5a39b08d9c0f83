#!/usr/bin/python3
"""An agent that says what a test tells it to. Usage: mock_agent.py SCRIPT agent

SCRIPT is JSON: {"hello": {…}, CALL: [ITEM…]}. An item is a message, or a string of data, or {"raw": a string}.
Strings stand for Latin-1 bytes. The names of the calls that came go to SCRIPT.calls.
"""

import json
import struct
import sys


def send(item):
    if isinstance(item, dict) and "raw" in item:
        data = item["raw"].encode("latin-1")
    else:
        kind, body = (b"D", item.encode("latin-1")) if isinstance(item, str) else (b"J", json.dumps(item).encode())
        data = kind + struct.pack(">I", len(body)) + body
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def main():
    with open(sys.argv[1]) as file:
        script = json.load(file)
    send({"raw": "\n<<pkgferry agent>>\n"})
    send({"protocol": 2, "version": "mock", "host": {"machine": "x86_64"}, **script.get("hello", {})})
    while sys.stdin.buffer.readline() not in (b"<<pkgferry driver>>\n", b""):
        pass
    while header := sys.stdin.buffer.read(5):
        body = sys.stdin.buffer.read(struct.unpack(">I", header[1:])[0])
        if header[:1] == b"J":
            name = json.loads(body)["call"]
            with open(sys.argv[1] + ".calls", "a") as calls:
                print(name, file=calls)
            for item in script.get(name, [{"error": {"code": 3, "message": f"no call {name}"}}]):
                send(item)


if __name__ == "__main__":
    main()
