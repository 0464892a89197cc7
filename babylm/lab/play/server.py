"""The page's web server. It sends three static files, and answers each panel's questions in JSON.

The page shows private speech. So the server listens on the loopback address, which no other
computer can reach. It also refuses a request that names another host, since a web site could
otherwise point its own name at this address, and read the answers through the user's browser.
"""

import errno
import json
import os
import re
import select
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer, ThreadingMixIn
from typing import Any

import torch

from babylm.lab.play import panels
from babylm.lab.play.loaded_run import LoadedRun
from babylm.messages import UserError, quietly
from babylm.runs.folder import Run
from babylm.tables import to_csv

FILES = {
    "/": ("index.html", "text/html"),
    "/play.css": ("play.css", "text/css"),
    "/play.js": ("play.js", "text/javascript"),
}
PANELS: dict[str, Callable[..., panels.Answer]] = {
    "/sentence": panels.sentence,
    "/pair": panels.pair,
    "/guesses": panels.guesses,
    "/continuations": panels.continuations,
    "/heard": panels.heard,
    "/inside": panels.inside,
}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
THIS_COMPUTER = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
MOST_BYTES = 1_000_000  # of a question


class PlayServer(ThreadingMixIn, TCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # On Windows, it would let two servers share a port.
    request_queue_size = 64  # All the panels ask at once.

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.address = f"http://127.0.0.1:{self.server_address[1]}/"
        self.busy = threading.Lock()  # Switching a head off changes the model for everyone.

    def load(self, folders: Sequence[Run], edited: bool = False) -> None:
        self.folders, self.edited = folders, edited
        self.runs = [self._load_run(folder) for folder in folders]

    def _load_run(self, folder: Run) -> LoadedRun:
        stages = folder.stages()
        if not stages:
            raise UserError(f"{folder.path} has saved no model yet. Try again in a moment.")
        models = [folder.load(stage, torch.device("cpu"), self.edited) for stage in stages]
        names = [own.path.resolve().name for own in self.folders]
        is_distinct = len(set(names)) == len(names)  # Two cells of a study are both seed-0.
        run = LoadedRun(models, folder.path.resolve().name if is_distinct else str(folder.path))
        with quietly(), suppress(UserError):  # This fills the caches, so no answer is slow.
            typed = panels.example(run)
            panels.pair(run, typed["good"], typed["bad"])
            panels.heard(run, typed["phrase"])
            panels.inside(run, typed["good"], typed["bad"], off=[(1, 0)])
        return run

    def answer(self, path: str, asked: dict[str, Any]) -> panels.Answer:
        if path == "/about":  # The page has just been opened, so look for newly finished stages.
            for n, folder in enumerate(self.folders):
                if len(folder.stages()) > len(self.runs[n].models):
                    self.runs[n] = self._load_run(folder)
            runs = list(map(panels.about, self.runs))
            return {"runs": runs, "example": panels.example(self.runs[0])}
        if path == "/csv":
            rows = [{"sentence_good": good, "sentence_bad": bad} for good, bad in asked["pairs"]]
            return {"csv": to_csv(rows)}
        return PANELS[path](self.runs[asked.pop("run")], **asked)


def open_server(port: int) -> PlayServer:
    try:
        return PlayServer(port)
    except OverflowError:
        raise UserError(f"There is no port {port}. Give one up to 65535.") from None
    except OSError as error:
        is_taken = error.errno == errno.EADDRINUSE
        cause = "is in use, perhaps by another `play`" if is_taken else f"failed ({error.strerror})"
        raise UserError(f"Port {port} {cause}. Choose another --port, or 0 for any.") from None


class Handler(BaseHTTPRequestHandler):
    server: PlayServer
    timeout = 30  # seconds for which a connection may be silent

    def parse_request(self) -> bool:
        """Every request passes through here, whatever its method."""
        if not super().parse_request():
            return False
        hosts = self.headers.get_all("Host", [])
        is_local = len(hosts) == 1 and THIS_COMPUTER.fullmatch(hosts[0]) and self.path[:1] == "/"
        if is_local and self.headers.get("Origin") in (None, f"http://{hosts[0]}"):
            return True
        self.send(403, "text/plain", f"This page answers only at {self.server.address}")
        return False

    def do_GET(self) -> None:
        name, kind = FILES.get(self.path.partition("?")[0], (None, "text/plain"))
        if name:
            self.send(200, kind, Path(__file__).with_name(name).read_text("utf-8"))
        else:
            self.send(404, kind, f"There is no such page. Open {self.server.address}")

    def do_POST(self) -> None:
        status = 200
        try:
            asked = self.read_question()
            with self.server.busy, quietly():
                if select.select([self.connection], [], [], 0)[0]:
                    return  # The page has hung up, because something newer has been typed.
                answer = self.server.answer(self.path, asked)
        except UserError as error:
            answer = {"message": str(error)}
        except Exception as error:  # It may come from a student's edit, so they need to see it.
            traceback.print_exc()
            status = 500
            answer = {"message": f"That failed ({type(error).__name__}). The terminal says why."}
        self.send(status, "application/json", json.dumps(answer))

    def read_question(self) -> dict[str, Any]:
        size = self.headers.get("Content-Length", "")
        if not size.isdecimal() or int(size) > MOST_BYTES:
            raise UserError("That is far too long. Shorten it.")
        with suppress(ValueError, RecursionError):
            asked = json.loads(self.rfile.read(int(size)))
            if isinstance(asked, dict) and self.path in (*PANELS, "/about", "/csv"):
                return asked
        raise UserError("The page asked something that the server does not know. Reload it.")

    def send(self, status: int, kind: str, text: str) -> None:
        body = text.encode()
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        with suppress(ConnectionError):  # The page no longer wants this answer.
            self.send_response(status)
            for name, value in (HEADERS | own).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each key that is typed would only be noise."""
