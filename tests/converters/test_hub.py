"""A Hub name converts as its folder does, or raises the real error. The Hub is a local mock."""

import hashlib
import http.server
import json
import threading
import urllib.parse

import huggingface_hub
import pytest
from huggingface_hub import constants

from hf_trie_tokenizer import TrieTokenizer

from ..helpers import convert_silently, make
from .support import write


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves the folder `root/REVISION` as every model.

    `errors` maps the end of a request's path to the HTTP status with which that request fails.
    """

    def do_GET(self):
        path = urllib.parse.unquote(urllib.parse.urlsplit(self.path).path)
        kind, revision, *name = path.partition("team/model/")[2].split("/")
        folder = self.server.root / revision
        status = next((code for end, code in self.server.errors.items() if path.endswith(end)), 200)
        if kind == "tree":
            files = [each.relative_to(folder).as_posix() for each in folder.rglob("*.*")]
            listed = [{"type": "file", "path": each, "size": 1, "oid": "0"} for each in files]
            body = json.dumps(listed).encode()
        else:
            body = folder.joinpath(*name).read_bytes()
        body = body if status == 200 else b"{}"
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("X-Repo-Commit", hashlib.sha1(revision.encode()).hexdigest())
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.root, server.errors = tmp_path / "hub", {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        client = huggingface_hub.HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub, "list_repo_files", client.list_repo_files)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", client.hf_hub_download)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        write(server.root / "main" / "vocab.txt", "[UNK]\nred\n##s\n")
        write(server.root / "main" / "tokenizer_config.json", {"do_lower_case": False})
        yield server
        server.shutdown()


def test_a_revision_and_a_subfolder(hub):
    folder = hub.root / "v2" / "inner"
    templates = {"default": "A", "tools": "B"}
    TrieTokenizer.from_core(make(["red"]), chat_template=templates).save_pretrained(folder)
    write(folder / "additional_chat_templates" / "tools.jinja", "C")
    remote = convert_silently("team/model", revision="v2", subfolder="inner")
    assert remote == convert_silently(folder.parent, subfolder="inner") == make(["red"])
    assert TrieTokenizer.from_core(remote).chat_template == {"default": "A", "tools": "C"}
    with pytest.raises(ValueError, match="revision is for a name on the Hub"):
        convert_silently(folder, revision="v2")


def test_files_of_unusual_names(hub):
    write(hub.root / "v2" / "old" / "other.tiktoken", "YQ== 0\n")
    with pytest.raises(FileNotFoundError, match="no local path, and no Hub model"):
        convert_silently("team/model", revision="v2")
    write(hub.root / "v2" / "own.tiktoken", "YQ== 0\nYWE= 1\n")
    assert convert_silently("team/model", revision="v2").tokenize("aaa") == [1, 0]


@pytest.mark.parametrize(
    ("failing", "status", "problem"),
    [
        ("tokenizer_config.json", 403, "tokenizer_config.json of team/model could not be.*403"),
        ("tree/main", 403, "no Hub model that you can read.*403"),
        ("tree/main", 400, "team/model is no local path"),
    ],
)
def test_an_error_does_not_pass_for_absence(hub, failing, status, problem):
    hub.errors[failing] = status
    with pytest.raises(OSError, match=problem):
        convert_silently("team/model")


def test_offline_the_cache_serves_only_if_it_has_the_config(hub, monkeypatch):
    huggingface_hub.hf_hub_download("team/model", "vocab.txt")
    with monkeypatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(OSError, match=r"cache lacks its tokenizer_config\.json"):
            convert_silently("team/model")
    online = convert_silently("team/model")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert convert_silently("team/model") == online
