"""An OpenAI-compatible server that does what a test tells it to, faults included."""

import json
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = "[DONE]"
HANG = object()  # until the client leaves
DROP = object()


def says(text="", finish=None, **delta):
    return {"choices": [{"delta": {"content": text, **delta}, "text": text, "finish_reason": finish}]}


def used(prompt, reply):
    return {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": reply}}


def whole(*texts):
    return [*map(says, texts), says(finish="stop"), DONE]


@dataclass
class Status:
    code: int
    body: object = ""
    headers: tuple = ()


def busy(code=429, after="0"):
    return Status(code, {"error": {"message": "busy"}}, (("Retry-After", after),))


class MockServer(ThreadingHTTPServer):
    """Each POST takes the next of `script`, or else `usual(body)`: a Status, or a list of messages."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, models=("alpha",), key=None, **entry):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/v1"
        self.key = key
        self.pages = {"/v1/models": {"data": [{"id": name, **entry} for name in models]}}
        self.script = deque()
        self.usual = lambda body: whole("Hello", " there")
        self.posts = []  # of path and body
        self.keys = set()
        self.left = threading.Event()  # a client closed a connection that hung

    @property
    def bodies(self):
        return [body for _, body in self.posts]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self._is_let_in():
            page = self.server.pages.get(self.path, Status(404))
            self._answer(page if isinstance(page, Status) else Status(200, page))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self._is_let_in():
            return
        self.server.posts.append((self.path, body))
        if self.path in self.server.pages:
            return self._answer(Status(200, self.server.pages[self.path]))
        step = self.server.script.popleft() if self.server.script else self.server.usual(body)
        self._answer(step) if isinstance(step, Status) else self._stream(step)

    def _is_let_in(self):
        self.server.keys.add(given := self.headers.get("Authorization"))
        if self.server.key and given != f"Bearer {self.server.key}":
            return self._answer(Status(401, {"error": {"message": f"Wrong key: {given}"}}))
        return True

    def _answer(self, status):
        is_text = isinstance(status.body, str)
        content = (status.body if is_text else json.dumps(status.body)).encode()
        self.send_response(status.code)
        kind = "text/plain" if is_text else "application/json"
        for header in (*status.headers, ("Content-Type", kind), ("Content-Length", len(content))):
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def _stream(self, messages):
        self.close_connection = True
        for place, message in enumerate(messages):
            if message is HANG:
                self.rfile.read(1)
                return self.server.left.set()
            if place == 0:
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
            if message is DROP:
                return
            text = message if isinstance(message, str) else json.dumps(message, ensure_ascii=False)
            frame = f": alive\r\n\r\ndata: {text}\r\n\r\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(frame), frame))
        self.wfile.write(b"0\r\n\r\n")
