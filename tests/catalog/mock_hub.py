"""The part of the Hugging Face hub that Plimsoll uses, on loopback, with faults to order."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

COMMIT = "c" * 40


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # of files by name
        self.gated = set()  # open to the token "hf_friend"
        self.claimed_size = None
        self.sizes = {}  # claimed for single files, of which only the header is here
        self.page = None  # sent in answer to everything
        self.refusal = None  # a status and headers, in answer to everything
        self.faults = []  # one per request for a file: "drop", "stall", "corrupt", "no range" or a status
        self.search_results = None  # None: there is no search
        self.file_host = None  # the address to which requests for files are redirected
        self.requests = []
        self.queries = []
        self.authorizations = []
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
        hub.queries.append(parse_qs(urlsplit(self.path).query))
        hub.authorizations.append(self.headers["Authorization"])
        is_friend = self.headers["Authorization"] == "Bearer hf_friend"
        if hub.refusal:
            return self._send(hub.refusal[0], b"{}", hub.refusal[1])
        if hub.page:
            return self._send(200, hub.page)
        if path == "/api/whoami-v2":
            return self._send(200, b'{"name": "friend"}') if is_friend else self._send(401, b"{}")
        if path == "/api/models":
            return self._send(
                404 if hub.search_results is None else 200, json.dumps(hub.search_results or {}).encode()
            )
        route = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/[^/]+/?(.*)", path)
        if not route or route[1] not in hub.repositories:
            return self._send(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        repository, action, name = route.groups()
        files = hub.repositories[repository]
        if action == "revision":
            return self._send(200, json.dumps({"id": repository, "sha": COMMIT}).encode())
        if action == "tree":
            return self._send(200, json.dumps([self._describe(*file) for file in files.items()]).encode())
        if repository in hub.gated and not is_friend:
            return self._send(401, b"{}", {"X-Error-Code": "GatedRepo"})
        if hub.file_host:
            return self._send(302, b"", {"Location": hub.file_host + self.path})
        return self._send_file(name, files[name])

    def _describe(self, name, content):
        size = self.server.claimed_size or self.server.sizes.get(name) or len(content)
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
        with contextlib.suppress(ConnectionError):  # a reader of headers hangs up early
            self.wfile.write(body[:cut])
