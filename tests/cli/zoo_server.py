"""Serves one file on loopback, in the manner that the first part of a request's path names.

usage: zoo_server.py FILE. It writes its port to port.txt, and each request to requests.txt.
"""

import contextlib
import sys
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

CONTENT = Path(sys.argv[1]).read_bytes()
THIRD = len(CONTENT) // 3 + 1
asked: Counter[str] = Counter()


class Handler(BaseHTTPRequestHandler):
    def head(self, status: int, headers: dict[str, object]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def refusal(self, manner: str, start: int) -> int | None:
        if manner == "missing" or (manner == "dying" and start):
            return 404
        if manner == "busy" and asked[manner] == 1:
            return 503
        return 416 if start >= len(CONTENT) else None

    def send_file(self, manner: str, start: int) -> None:
        # An endless answer that began with the right file would pass, if a read ended just there.
        body = CONTENT[start:-1] + bytes([CONTENT[-1] ^ (manner in ("wrong", "endless"))])
        headers: dict[str, object] = {}
        if manner not in ("unstated", "endless"):
            headers["Content-Length"] = len(body)
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}"
        self.head(206 if start else 200, headers)
        self.wfile.write(body[:THIRD])
        while manner == "held" and not Path("go").exists():
            time.sleep(0.01)
        if manner not in ("cut", "dying", "unstated", "cut_without_ranges"):
            self.wfile.write(body[THIRD:])
        while manner == "endless":
            self.wfile.write(body)

    def do_GET(self) -> None:
        manner = urlsplit(self.path).path.split("/")[1]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        asked[manner] += 1
        with Path("requests.txt").open("a") as log:
            print(self.path, start, file=log)
        if manner == "moved":
            self.head(302, {"Location": "/plain/new", "Content-Length": 5})
            self.wfile.write(b"moved")
        elif status := self.refusal(manner, start):
            self.head(status, {"Content-Length": 0})
        else:
            with contextlib.suppress(ConnectionError):
                self.send_file(manner, 0 if manner.endswith("without_ranges") else start)


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
Path("port.txt").write_text(str(server.server_port))
server.serve_forever()
