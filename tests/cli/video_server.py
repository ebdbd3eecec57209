"""Serves the current folder on the loopback address, and writes its port to port.txt.

/live/NAME sends the file with no length, as a camera would. /silent/NAME then says no more.
"""

import http.server
import pathlib
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path = pathlib.PurePosixPath(self.path.partition("?")[0])
        file = pathlib.Path(path.name)
        if not file.is_file():
            self.send_error(404)
            return
        self.send_response(200)
        if not path.parent.name:
            self.send_header("Content-Length", str(file.stat().st_size))
        self.end_headers()
        self.wfile.write(file.read_bytes())
        if path.parent.name == "silent":
            threading.Event().wait()


server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
pathlib.Path("port.txt").write_text(str(server.server_port), encoding="ascii")
server.serve_forever()
