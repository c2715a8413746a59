"""A receiver of alerts, on loopback."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .waiting import wait_until

SECRET_PATH = "/services/T0/B0/marker-webhook-secret"


@dataclass
class Reply:
    status: int = 200
    body: str = "ok"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Post:
    path: str
    headers: dict[str, str]
    body: Any
    status: int
    time: float


class Webhook:
    """Answers with `replies`, in turn, and then with `usual`. Clear `open` to make it hang."""

    def __init__(self) -> None:
        self.posts: list[Post] = []
        self.replies: list[Reply] = []
        self.usual = Reply()
        self.open = threading.Event()
        self.open.set()
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                answer(self)

            def log_message(self, format: str, *values: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}{SECRET_PATH}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self) -> "Webhook":
        return self

    def __exit__(self, *_: object) -> None:
        self.open.set()
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, body: Any) -> Reply:
        return self.replies.pop(0) if self.replies else self.usual

    def _answer(self, request: BaseHTTPRequestHandler) -> None:
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        reply = self.reply_to(body)
        self.posts.append(
            Post(request.path, dict(request.headers), body, reply.status, time.monotonic()))
        self.open.wait()
        request.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": str(len(reply.body))}.items():
            request.send_header(name, value)
        request.end_headers()
        request.wfile.write(reply.body.encode())

    def texts(self) -> list[str]:
        """The messages that were accepted."""
        return [post.body["text"] for post in self.posts if post.status == 200]

    def wait_for(self, count: int) -> list[str]:
        wait_until(lambda: len(self.texts()) >= count, f"{count} alerts")
        return self.texts()
