"""Provides servers on loopback that imitate a web server, S3, Cloud Storage and the Hub."""

import contextlib
import gzip
import hashlib
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class Server(ThreadingHTTPServer):
    """Serves the dict `files`, and records every request.

    `fault` is called with each request. To spoil the answer, it returns an HTTP status, "cut" for
    half of the body, or "slow" for a slow transfer.
    """

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.encoded, self.requests = {}, set(), []
        self.has_ranges, self.fault = True, lambda request: None
        self.commits = {}

    def fail(self, answer, *, times=1, after=0, when=lambda request: True):
        """Lets `after` requests that match `when` pass, and gives `answer` to the next `times`."""
        answers = iter([None] * after + [answer] * times)
        self.fault = lambda request: next(answers, None) if when(request) else None

    @property
    def downloads(self):
        return [request for request in self.requests if request.is_download]


@contextlib.contextmanager
def running(handler):
    with Server(handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def digest(data):
    return hashlib.sha1(data).hexdigest()


class Web(BaseHTTPRequestHandler):
    """Imitates a web server with index pages.

    A file in the server's `encoded` is stored gzipped. If `unpacks` is true, it is decompressed for
    a client that does not accept gzip.
    """

    unpacks = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        parts = urlsplit(self.path)
        self.place, self.query = unquote(parts.path)[1:], dict(parse_qsl(parts.query))
        self.key, self.sent = self.file_key(), 0
        self.is_download = self.command == "GET" and self.key in self.server.files
        self.server.requests.append(self)
        self.injected_fault = self.server.fault(self)
        if isinstance(self.injected_fault, int):
            self.reply(
                self.injected_fault, b"", {"Retry-After": "7"} if self.injected_fault == 429 else {}
            )
        elif self.key in self.server.files:
            self.send_file(self.server.files[self.key])
        else:
            self.describe()

    do_HEAD = do_GET

    def file_key(self):
        return self.place

    def describe(self):
        """Answers a request that is not for a file's content, such as a listing."""
        keys, folders = self.below(self.place, "/")
        links = "".join(f'<a href="/{name}">x</a>' for name in [*keys, *folders])
        is_index = links and self.place.endswith("/")
        self.reply(200 if is_index else 404, links.encode(), {"Content-Type": "text/html"})

    def below(self, prefix, delimiter):
        """Returns the files and folders under `prefix`, or all files without a delimiter."""
        keys = sorted(key for key in self.server.files if key.startswith(prefix))
        nested = [key for key in keys if delimiter and "/" in key[len(prefix) :]]
        folders = sorted({key[: key.index("/", len(prefix)) + 1] for key in nested})
        return [key for key in keys if key not in nested], folders

    def send_file(self, data):
        headers = {"ETag": f'"{digest(data[:9999])}"'}
        if self.key in self.server.encoded:
            if self.unpacks and "gzip" not in self.headers.get("Accept-Encoding", ""):
                return self.reply(200, gzip.decompress(data), headers, has_length=False)
            headers["Content-Encoding"] = "gzip"
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not (asked and self.server.has_ranges):
            return self.reply(200, data, headers)
        start, stop = int(asked[1]), min(int(asked[2] or len(data)) + 1, len(data))
        if start >= len(data):
            return self.reply(416, b"")
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{len(data)}"
        return self.reply(206, data[start:stop], headers)

    def reply(self, status, body, headers=(), has_length=True):
        self.send_response(status)
        length = {"Content-Length": str(len(body))} if has_length else {}
        for name, value in (dict(headers) | length).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        body = body[: len(body) // 2] if self.injected_fault == "cut" else body
        self.sent = len(body)
        step = len(body) // 8 + 1
        for at in range(0, len(body), step):
            self.wfile.write(body[at : at + step])
            if self.injected_fault in ("slow", "cut"):
                time.sleep(0.05 if self.injected_fault == "slow" else 0.005)

    def reply_json(self, value, status=200, headers=()):
        headers = {"Content-Type": "application/json", **dict(headers)}
        self.reply(status, json.dumps(value).encode(), headers)


class S3(Web):
    unpacks = False

    def file_key(self):
        return self.place.removeprefix("bucket/")

    def describe(self):
        if self.place.rstrip("/") != "bucket":
            return self.reply(404, b"")
        files = self.server.files
        keys, folders = self.below(self.query.get("prefix", ""), self.query.get("delimiter"))
        entries = [
            f"<Contents><Key>{key}</Key><Size>{len(files[key])}</Size>"
            f'<ETag>"{digest(files[key][:9999])}"</ETag></Contents>'
            for key in keys
        ] + [f"<CommonPrefixes><Prefix>{each}</Prefix></CommonPrefixes>" for each in folders]
        body = f"<KeyCount>{len(entries)}</KeyCount>{''.join(entries)}"
        return self.reply(200, f"<ListBucketResult>{body}</ListBucketResult>".encode())


class CloudStorage(Web):
    def file_key(self):
        return self.place.partition("download/storage/v1/b/bucket/o/")[2]

    def describe(self):
        def item(key):
            encoding = {"contentEncoding": "gzip"} if key in self.server.encoded else {}
            size = len(self.server.files[key])
            return {"bucket": "bucket", "name": key, "size": size, "generation": "1"} | encoding

        if not (key := self.place.partition("/bucket/o")[2][1:]):
            keys, folders = self.below(self.query.get("prefix", ""), self.query.get("delimiter"))
            listing = {"items": list(map(item, keys)), "prefixes": folders}
            return self.reply_json({"kind": "storage#objects"} | listing)
        return self.reply_json(item(key)) if key in self.server.files else self.reply(404, b"")


class Hub(Web):
    """Imitates the Hub with one dataset, `org/name`. Each state of its files is a commit."""

    def file_key(self):
        found = re.fullmatch("datasets/org/name/resolve/([^/]+)/(.*)", self.place)
        self.revision = found and found[1]
        return found and found[2]

    def send_file(self, data):
        super().send_file(self.server.commits.get(self.revision, self.server.files)[self.key])

    def describe(self):
        files = self.server.files
        if re.fullmatch("api/datasets/org/name(/revision/.*)?", self.place):
            sha = digest(repr({key: digest(data[:9999]) for key, data in files.items()}).encode())
            self.server.commits[sha] = dict(files)
            return self.reply_json({"id": "org/name", "sha": sha})
        if not (found := re.fullmatch("api/datasets/org/name/tree/[^/]+/?(.*)", self.place)):
            return self.reply_json({}, 404, {"X-Error-Code": "RepoNotFound"})
        prefix = found[1] and f"{found[1]}/"
        keys, folders = self.below(prefix, self.query.get("recursive", "").lower() != "true")
        folders += {key.rpartition("/")[0] for key in keys if "/" in key[len(prefix) :]}
        entries = [
            {"type": "file", "path": key, "size": len(files[key]), "oid": digest(files[key][:9999])}
            for key in keys
        ] + [{"type": "directory", "path": each.rstrip("/"), "oid": "0"} for each in folders]
        if not entries:
            return self.reply_json({}, 404, {"X-Error-Code": "EntryNotFound"})
        return self.reply_json(entries)
