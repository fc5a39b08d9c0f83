#!/usr/bin/python3
"""The real agent, whose inventory says that its host emulates and has Sv39. Usage: lesser_agent.py PKGFERRY agent"""

import json
import struct
import subprocess
import sys


def main():
    agent = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
    output = sys.stdout.buffer
    for line in agent.stdout:
        output.write(line)
        if line == b"<<pkgferry agent>>\n":
            break
    while header := agent.stdout.read(5):
        body = agent.stdout.read(struct.unpack(">I", header[1:])[0])
        if header[:1] == b"J" and b'"emulates"' in body:
            message = json.loads(body)
            message["reply"].update(native=False, emulates=True, address_bits=39)
            body = json.dumps(message).encode()
        output.write(header[:1] + struct.pack(">I", len(body)) + body)
        output.flush()


if __name__ == "__main__":
    main()
