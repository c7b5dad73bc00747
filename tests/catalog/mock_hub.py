"""The part of the Hugging Face hub that a download uses, on loopback, with faults to order."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c" * 40


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # of files by name
        self.gated = set()  # open to the token "hf_friend"
        self.claimed_size = None
        self.page = None  # sent in answer to everything
        self.faults = []  # one per request for a file: "drop", "stall", "corrupt", "no range" or a status
        self.requests = []
        self.fetched = []  # (file, first byte)
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        if hub.page:
            return self._send(200, hub.page)
        route = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/[^/]+/?(.*)", path)
        if not route or route[1] not in hub.repositories:
            return self._send(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        repository, action, name = route.groups()
        files = hub.repositories[repository]
        if action == "revision":
            return self._send(200, json.dumps({"id": repository, "sha": COMMIT}).encode())
        if action == "tree":
            return self._send(200, json.dumps([self._describe(*file) for file in files.items()]).encode())
        if repository in hub.gated and self.headers["Authorization"] != "Bearer hf_friend":
            return self._send(401, b"{}", {"X-Error-Code": "GatedRepo"})
        return self._send_file(name, files[name])

    def _describe(self, name, content):
        size = self.server.claimed_size or len(content)
        record = {"type": "file", "path": name, "size": size, "oid": hashlib.sha1(content).hexdigest()}
        if name.endswith((".gguf", ".safetensors", ".bin")):
            record["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": size, "pointerSize": 130}
        return record

    def _send_file(self, name, content):
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, int):
            return self._send(fault, b"")
        wanted = fault != "no range" and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        start, end = (int(wanted[1]), int(wanted[2]) + 1) if wanted else (0, len(content))
        self.server.fetched.append((name, start))
        body = content[start:end][::-1] if fault == "corrupt" else content[start:end]
        self._send(206 if wanted else 200, body, cut=len(body) // 2 if fault in ("drop", "stall") else None)
        if fault == "stall":
            self.server.closing.wait()

    def _send(self, status, body, headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut])
