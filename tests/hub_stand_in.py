"""Enough of the Hugging Face Hub, on loopback, for the real clients to push to and pull from."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_standintoken"
ROUTE = re.compile(r"/(?:api/)?(?:(model|dataset|space)s/)?([^/]+/[^/]+)(?:/([\w-]+)(?:/[^/]+)?(?:/(.*))?)?")


@dataclass
class Repo:
    private: bool
    gated: bool = False
    files: dict = field(default_factory=dict)

    @property
    def sha(self):
        return hashlib.sha1(
            repr(sorted((name, digest(data)) for name, data in self.files.items())).encode()
        ).hexdigest()

    def entries(self):
        folders = {name[: slash.start()] for name in self.files for slash in re.finditer("/", name)}
        return [{"type": "directory", "path": name, "oid": self.sha} for name in folders] + [
            {"type": "file", "path": name, "size": len(data), "oid": digest(data)} for name, data in self.files.items()
        ]


def digest(data):
    return hashlib.sha1(data).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos = f"http://127.0.0.1:{self.server_port}", {}
        Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, content, headers = self.answer(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass

    def answer(self, body):
        url, repos = urlsplit(self.path), self.server.repos
        is_owner = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if url.path == "/api/validate-yaml":
            return 200, {}, {}
        if url.path == "/api/repos/create":
            if not is_owner:
                return 401, {"error": "Invalid credentials"}, {}
            asked = json.loads(body)
            kind, name = asked.get("type") or "model", f"{asked['organization'] or 'me'}/{asked['name']}"
            status = 409 if (kind, name) in repos else 200
            repos.setdefault((kind, name), Repo(bool(asked.get("private")) or asked.get("visibility") == "private"))
            return status, {"url": f"{self.server.url}/{'' if kind == 'model' else kind + 's/'}{name}"}, {}

        route = ROUTE.fullmatch(url.path)
        kind, name, action, path = route.groups() if route else [None] * 4
        repo, path = repos.get((kind or "model", name)), unquote(path or "")
        if repo is None or (repo.private and not is_owner):
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        if action in (None, "revision"):
            siblings = [{"rfilename": file, "size": len(data)} for file, data in repo.files.items()]
            return 200, {"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings}, {}
        if action == "tree":
            deep = parse_qs(url.query).get("recursive", [""])[0].lower() == "true"
            under = re.compile((f"{re.escape(path)}/" if path else "") + (".+" if deep else "[^/]+"))
            return 200, [entry for entry in repo.entries() if under.fullmatch(entry["path"])], {}
        if action == "paths-info":
            return 200, [entry for entry in repo.entries() if entry["path"] in parse_qs(body.decode())["paths"]], {}
        if action == "preupload":
            files = json.loads(body)["files"]
            return 200, {"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in files]}, {}
        if action == "commit":
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
                elif line["key"] == "deletedFile":
                    del repo.files[line["value"]["path"]]
            return 200, {"commitUrl": f"{self.server.url}/{name}/commit/{repo.sha}", "commitOid": repo.sha}, {}
        if repo.gated:
            return 403, {}, {"X-Error-Code": "GatedRepo"}
        if action == "resolve" and path in repo.files:
            return 200, repo.files[path], {"ETag": f'"{digest(repo.files[path])}"', "X-Repo-Commit": repo.sha}
        return 404, {}, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": repo.sha}
