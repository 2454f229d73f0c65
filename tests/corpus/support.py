"""Provides texts, file writers and simple web servers for the tests of corpora and shards."""

import contextlib
import functools
import json
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

TEXTS = [
    "one",
    "two\nlines\r\n",
    "",
    "a\u2028b\x85c",
    "\ufeffmarked",
    "kiwi 🥝 \0 中文",
    " ",
    "last",
]


def jsonl(texts, field="text"):
    records = ({"id": number, field: text} for number, text in enumerate(texts))
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def put_parquet(path, texts, kind=None, **options):
    table = pa.table({"id": range(len(texts)), "text": pa.array(texts, kind)})
    pq.write_table(table, path, **options)
    return path


class WholeFiles(SimpleHTTPRequestHandler):
    """Serves a folder, and ignores range requests."""

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()


class Ranges(WholeFiles):
    """Serves a folder, and honours range requests."""

    def do_GET(self):
        if not (asked := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return super().do_GET()
        data = Path(self.translate_path(self.path)).read_bytes()
        part = data[int(asked[1]) : int(asked[2]) + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {asked[1]}-{asked[2]}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)


@contextlib.contextmanager
def serving(folder, handler=Ranges):
    """Serves a folder on loopback, and yields the server's URL."""
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(handler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
