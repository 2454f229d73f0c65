"""Tests remote inputs with the real client libraries, against servers on loopback."""

import gzip
import io
import os
import pickle
import random
import secrets
import socket
import subprocess
import sys
import tempfile
import traceback
import types
import zipfile

import aiohttp
import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tenacity
from fsspec.implementations.memory import MemoryFileSystem
from huggingface_hub import constants
from huggingface_hub.utils import _http

from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.corpus.remote import file as remote_file
from hf_trie_tokenizer.corpus.remote import hub, retrying, web
from hf_trie_tokenizer.shards import shard
from hf_trie_tokenizer.shards.writing import job

from ..shards.support import ROOT, TOKENIZER, expected_ids, nanogpt_documents
from . import servers
from .support import jsonl, put_parquet

_random = random.Random(0)
LINES = [f"line {number} {_random.randbytes(8).hex()}" for number in range(5000)]
DATA = jsonl(LINES)
NANOGPT_OPTIONS = {"tokenizer": TOKENIZER, "format": "nanogpt"}
STORES = {"http": servers.Web, "s3": servers.S3, "gs": servers.CloudStorage, "hf": servers.Hub}


def only(*schemes):
    """Restricts a test to the stores with these URL schemes."""
    return pytest.mark.parametrize("store", schemes, indirect=True)


def parquet(texts, **options):
    return put_parquet(io.BytesIO(), texts, compression="none", **options).getvalue()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """Replaces the sleeps between retries with a list of their lengths in seconds."""
    waits = []
    monkeypatch.setattr(tenacity.nap, "time", types.SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(_http, "time", types.SimpleNamespace(sleep=waits.append))
    monkeypatch.setattr(job, "MIN_UNIT_BYTES", 2**16)
    return waits


@pytest.fixture(params=STORES)
def store(request, monkeypatch):
    """Yields a server whose files are under the URL `root`, with its client confined to it."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with servers.running(STORES[scheme := request.param]) as server:
        no_retries = {"retries": {"total_max_attempts": 1}}  # botocore's own retries take seconds.
        options = {
            "s3": {"endpoint_url": server.url, "anon": True, "config_kwargs": no_retries},
            "gs": {"endpoint_url": server.url, "token": "anon", "project": "test"},
            "hf": {"endpoint": server.url, "token": False},
        }
        monkeypatch.setitem(fsspec.config.conf, scheme, options.get(scheme, {}))
        roots = {"http": server.url, "hf": "hf://datasets/org/name"}
        server.root = roots.get(scheme, f"{scheme}://bucket")
        yield server


def test_files_folders_and_globs(store):
    names = ["d/a.jsonl", "d/b/c.jsonl", "d/b/e/f.jsonl", "d/g/c.jsonl", "d/.h.jsonl", "dd/i.jsonl"]
    store.files = {name: jsonl([name]) for name in names} | {"d/empty.jsonl": b""}
    for path, expected in {
        "d/": names[:4],
        "d/**": names[:4],
        "d/**/c.jsonl": [names[1], names[3]],
        "d/*/c.jsonl": [names[1], names[3]],
        "d/[bx]/*": names[1:3],
        "d/*.jsonl": names[:1],
        "dd/i.jsonl": names[5:],
    }.items():
        assert list(Corpus(f"{store.root}/{path}")) == expected, path
    assert list(Corpus([f"{store.root}/d/g/c.jsonl", f"{store.root}/d/g/"])) == [names[3]]
    for path in ("d/none.jsonl", "d/*.csv", "none/*.csv"):
        with pytest.raises(FileNotFoundError):
            Corpus(f"{store.root}/{path}")


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_shard(store, name, tmp_path):
    store.files[name] = DATA if name == "a.jsonl" else parquet(LINES, row_group_size=500)
    manifest = shard(f"{store.root}/{name}", tmp_path, workers=2, **NANOGPT_OPTIONS)
    assert nanogpt_documents(tmp_path) == expected_ids(LINES)
    assert manifest["inputs"][0]["name"] == f"{store.root}/{name}"


@only("s3", "gs")
def test_folder_markers_are_not_files(store):
    store.files = dict.fromkeys(["d/", "d/a/", "d/none/", "d/b", "d/b_$folder$"], b"")
    store.files |= {"d/a/1.jsonl": jsonl(["a"]), "d/b/2.jsonl": jsonl(["b"])}
    for path in ("d", "d/", "d/*", "d/**", "d/*/*.jsonl"):
        corpus = Corpus(f"{store.root}/{path}")
        assert (list(corpus), len(corpus.files)) == (["a", "b"], 2), path
    assert list(Corpus(f"{store.root}/d/b")) == ["b"]


@only("s3")
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_an_object_served_with_content_encoding_is_read_whole(store, name, tmp_path):
    text = "\n".join(LINES).encode()
    store.files[name] = gzip.compress(gzip.compress(text) if name.endswith("gz") else text)
    store.encoded.add(name)
    shard(Corpus(f"{store.root}/{name}", split="line"), tmp_path, **NANOGPT_OPTIONS)
    assert nanogpt_documents(tmp_path) == expected_ids(LINES)


@only("http", "gs")
@pytest.mark.parametrize("unpacks", [True, False])
def test_an_object_that_may_be_unpacked_on_the_way_is_refused(store, unpacks, monkeypatch):
    monkeypatch.setattr(servers.Web, "unpacks", unpacks)
    store.files["d/a.txt"] = gzip.compress(DATA)
    store.encoded.add("d/a.txt")
    for path in ("d/a.txt", "d/"):
        with pytest.raises(ValueError, match=r"d/a\.txt .*: download it first"):
            Corpus(f"{store.root}/{path}")


@only("http")
def test_a_server_that_gives_a_size_only_for_head_is_refused(store, monkeypatch):
    def send_file(request, data):
        request.reply(200, data, has_length=request.command == "HEAD")

    monkeypatch.setattr(servers.Web, "send_file", send_file)
    store.files["a.jsonl"] = DATA
    with pytest.raises(ValueError, match=r"a\.jsonl has no known size"):
        Corpus(f"{store.root}/a.jsonl")


@only("http")
@pytest.mark.parametrize(
    ("served", "message"),
    [(DATA + DATA, "does not have the .* bytes"), (DATA[:-99], "ended early")],
    ids=["longer", "shorter"],
)
def test_an_answer_without_a_size_is_checked_by_its_bytes(store, monkeypatch, served, message):
    store.files["a.jsonl"] = DATA
    corpus = Corpus(f"{store.root}/a.jsonl")
    monkeypatch.setattr(
        servers.Web, "send_file", lambda request, _: request.reply(200, served, has_length=False)
    )
    with pytest.raises((ValueError, OSError), match=message):
        list(corpus)


@only("http")
@pytest.mark.parametrize("has_ranges", [True, False])
@pytest.mark.parametrize("until", [0, 10**5, 10**9])
def test_reads_in_any_order_give_the_stored_bytes(store, monkeypatch, has_ranges, until):
    monkeypatch.setattr(remote_file, "REQUEST_BYTES", 5000)
    store.files["a.jsonl"], store.has_ranges = DATA, has_ranges
    choices = random.Random(0)
    with Corpus(f"{store.root}/a.jsonl").files[0].open(until=until) as file:
        for _ in range(60):
            start = choices.choice([file.tell(), choices.randrange(len(DATA) + 9)])
            size = choices.choice([0, 1, 4000, 20_000])
            file.seek(start)
            assert file.read(size) == DATA[start : start + size]
        file.seek(-9, os.SEEK_END)
        assert file.read() == DATA[-9:]


@only("http")
@pytest.mark.parametrize("is_redirected", [False, True])
@pytest.mark.parametrize(
    ("spelled", "sent"),
    [
        ("/a%7Eb%3D.txt?name=%2A%27%2f&sig=a%2Bb%3D", "/a%7Eb%3D.txt?name=%2A%27%2f&sig=a%2Bb%3D"),
        ("/a b.txt", "/a%20b.txt"),
        ("/100%.txt", "/100%25.txt"),
    ],
)
def test_an_address_is_quoted_only_if_it_must_be(store, monkeypatch, is_redirected, spelled, sent):
    def answer(request):
        request.injected_fault = None
        if request.path == "/moved.txt":
            request.reply(302, b"", {"Location": spelled})
        else:
            request.reply(200 if request.path == sent else 403, b"text")

    monkeypatch.setattr(servers.Web, "do_GET", answer)
    corpus = Corpus(store.root + ("/moved.txt" if is_redirected else spelled))
    assert list(pickle.loads(pickle.dumps(corpus))) == ["text"]


@only("http")
def test_an_address_may_have_letters_outside_ascii(store):
    store.files["d/é 語.txt"] = b"text"
    assert list(Corpus(f"{store.root}/d/é 語.txt")) == ["text"]


@only("http")
def test_the_signed_address_of_an_archive_is_sent_as_it_is(store):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "text")
    store.files["a.zip"] = packed.getvalue()
    assert list(Corpus(f"zip://a.txt::{store.root}/a.zip?sig=%2A%27")) == ["text"]
    assert {request.path for request in store.requests} == {"/a.zip?sig=%2A%27"}


@pytest.mark.parametrize("error", [-9, 9])
def test_a_store_that_reports_a_wrong_size_is_refused(tmp_path, monkeypatch, error):
    fsspec.filesystem("memory").pipe(f"{tmp_path}/a.txt", DATA)
    info = {"size": len(DATA) + error, "type": "file"}
    monkeypatch.setattr(MemoryFileSystem, "info", lambda *_: info)
    with pytest.raises(ValueError, match=r"does not have the .* bytes that its store reports"):
        list(Corpus(f"memory:/{tmp_path}/a.txt", format="text"))


@only("http")
def test_a_transfer_may_outlast_aiohttps_limit(store, monkeypatch):
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.1))
    fsspec.get_filesystem_class("http").clear_instance_cache()
    store.files["a.jsonl"], store.has_ranges = DATA, False
    corpus = Corpus(f"{store.root}/a.jsonl")
    store.fail("slow", times=99)
    assert list(corpus) == LINES
    assert len(store.downloads) == 2
    fsspec.get_filesystem_class("http").clear_instance_cache()


@only("http")
def test_a_silent_server_is_not_waited_for_for_ever(store, monkeypatch):
    store.files["a.jsonl"] = DATA
    corpus = Corpus(f"{store.root}/a.jsonl")
    monkeypatch.setattr(web, "_SILENT_SECONDS", 0.01)
    store.fault = lambda _: servers.time.sleep(1)
    with pytest.raises(OSError, match="Timeout"):
        list(corpus)


@only("http")
@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_broken_transfer_goes_on(store, has_ranges):
    store.files["a.jsonl.gz"], store.has_ranges = gzip.compress(DATA), has_ranges
    corpus = Corpus(f"{store.root}/a.jsonl.gz")
    store.fail("cut", times=3)
    assert list(corpus) == LINES
    assert not store.downloads[-1].headers["Range"].startswith("bytes=0-")


@only("http")
def test_a_file_that_is_replaced_is_not_spliced(store):
    store.files["a.jsonl"] = DATA
    corpus = Corpus(f"{store.root}/a.jsonl")
    store.files["a.jsonl"] = DATA.replace(b"line", b"LINE")
    with pytest.raises(ValueError, match="changed while it was read"):
        list(corpus)


@only("http", "s3", "hf")
@pytest.mark.parametrize("answer", [429, 503])
def test_any_one_request_may_fail(store, answer, waits):
    store.files = {"d/a/1.jsonl": jsonl(["a"]), "d/b/2.parquet": parquet(["b"])}

    def read():
        corpus = Corpus(f"{store.root}/d/*/*")
        assert not any(file.has_changed() for file in corpus.files)
        return list(corpus)

    read()
    for number in range(len(store.requests)):
        store.fail(answer, after=number)
        assert read() == ["a", "b"], number
    assert waits


@only("http", "s3", "gs")
def test_a_folder_that_cannot_be_listed_is_not_passed_over(store):
    store.files = {"d/a/1.txt": b"a", "d/b/2.txt": b"b"}
    store.fail(403, times=99, when=lambda each: "d/b" in each.place + each.query.get("prefix", ""))
    with pytest.raises(OSError, match=r"Forbidden|Check the address and the credentials"):
        Corpus(f"{store.root}/d/*/*.txt")


@pytest.mark.parametrize("answer", [403, 412])
def test_a_download_that_is_refused_is_not_tried_again(store, answer, waits):
    """S3 answers 412 if the object was replaced, and another try would splice two versions."""
    store.files["a.txt"] = b"a"
    corpus = Corpus(f"{store.root}/a.txt")
    store.fail(answer, times=99, when=lambda request: request.is_download)
    with pytest.raises(OSError, match=r"a\.txt"):
        list(corpus)
    assert waits == []


@only("http")
def test_a_host_that_has_answered_is_waited_for(store, waits):
    store.files = {"d/a.txt": b"some text"}
    store.fail("cut", times=6, when=lambda request: request.is_download)
    assert (list(Corpus(f"{store.root}/d/")), len(waits)) == (["some text"], 6)


@only("http")
def test_a_damaged_archive_is_not_tried_again(store, waits):
    store.files["a.zip"] = b"not an archive" * 9
    with pytest.raises(OSError, match="BadZipFile"):
        Corpus(f"zip://a.txt::{store.root}/a.zip")
    assert waits == []


@only("http")
def test_the_wait_that_a_server_asks_for_is_kept(store, waits):
    store.files["a.txt"] = b"a"
    store.fail(429)
    assert (list(Corpus(f"{store.root}/a.txt")), waits) == (["a"], [7])


@only("http", "hf")
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_lasting_failure_is_not_blamed_on_the_file_and_costs_no_work(
    store, name, tmp_path, monkeypatch
):
    monkeypatch.setattr(hub, "MIN_RANGE_BYTES", 2**16)
    monkeypatch.setattr(retrying, "ATTEMPTS", 2)
    store.files[name] = DATA if name == "a.jsonl" else parquet(LINES, row_group_size=500)
    corpus = Corpus(f"{store.root}/{name}")

    def has_work(_=None):
        return any(tmp_path.glob(".unfinished/**/0.train.ids"))

    # The first run fails after a unit, the second while it divides the file, the third in a worker.
    for after, workers in ((0, 1), (0, 1), (1, 2)):
        store.fail(429, times=999, after=after, when=has_work)
        with pytest.raises(OSError, match=r"429 Too Many Requests\. .*run the same again"):
            shard(corpus, tmp_path, workers=workers, **NANOGPT_OPTIONS)
        assert has_work()
    store.fail(None)
    shard(corpus, tmp_path, **NANOGPT_OPTIONS)
    assert nanogpt_documents(tmp_path) == expected_ids(LINES)


@only("http")
@pytest.mark.parametrize(
    ("answer", "kind", "message"),
    [
        (403, PermissionError, "403 Forbidden"),
        (404, FileNotFoundError, "no such file"),
        (503, OSError, "503 Service Unavailable"),
        (None, ValueError, "line 1: not valid JSON"),
    ],
)
def test_errors_pickle_and_show_no_credentials(store, answer, kind, message, waits):
    store.files["a.jsonl"] = b"{"
    url = store.root.replace("://", "://user:secret@") + "/a.jsonl?key=secret"
    for after in (0, 1):
        store.fail(answer, times=99, after=after)
        with pytest.raises(kind, match=message) as failure:
            list(Corpus(url))
        assert f"{store.root}/a.jsonl" in str(pickle.loads(pickle.dumps(failure.value)))
        assert "secret" not in "".join(traceback.format_exception(failure.value)[1:])
    assert bool(waits) == (answer == 503)


def test_a_host_that_is_not_there_is_refused_soon(waits):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(OSError, match="Check the address") as failure:
            Corpus(f"http://a:secret@127.0.0.1:{unheard.getsockname()[1]}/a.txt?secret")
    assert "secret" not in str(failure.value)
    assert sum(waits) < 2


@only("http")
def test_a_query_does_not_make_another_file(store):
    store.files["a.txt"] = b"a"
    assert list(Corpus([f"{store.root}/a.txt", f"{store.root}/./a.txt?download=1"])) == ["a"]


@only("hf")
def test_the_hub_is_read_at_one_commit(store):
    store.files["a.txt"] = b"old"
    corpus = Corpus(f"{store.root}@main/a.txt")
    store.files["a.txt"] = b"new"
    assert (list(corpus), list(Corpus(store.root))) == (["old"], ["new"])
    assert corpus.files[0].name == f"{store.root}@main/a.txt"


@only("http")
def test_parquet_files_with_one_public_name_and_size_do_not_share_a_footer(
    store, tmp_path, monkeypatch
):
    monkeypatch.setattr(servers.Web, "file_key", lambda request: request.query["id"])
    texts = {"a": [f"{n:012}" for n in range(100)], "b": [f"{n:06}" for n in range(160)]}
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    for name, rows in texts.items():
        pq.write_table(pa.table({"text": rows}), content := io.BytesIO(), **plain)
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr(zipfile.ZipInfo("d.parquet"), content.getvalue())
        store.files[name] = packed.getvalue()
    corpus = Corpus([f"zip://d.parquet::{store.root}/g.zip?id={name}" for name in texts])
    assert len({(file.name, file.size) for file in corpus.files}) == 1
    shard(corpus, tmp_path, workers=1, **NANOGPT_OPTIONS)
    assert nanogpt_documents(tmp_path) == expected_ids(texts["a"] + texts["b"])


@only("hf")
def test_many_named_files_of_the_hub_are_listed_once(store):
    store.files |= {f"data/{number}.txt": b"text" for number in range(30)}
    assert len(Corpus([f"{store.root}/{name}" for name in store.files]).files) == 30
    assert len(store.requests) <= 5


@pytest.mark.slow
@only("hf")
@pytest.mark.parametrize(("suffix", "most"), [("jsonl", 7), ("parquet", 9)])
def test_the_hub_gets_few_requests(store, suffix, most, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "MIN_UNIT_BYTES", 4 * 2**20)
    texts = [f"{number}{' on the mat' * 1500}" for number in range(8200)]
    data = jsonl(texts) if suffix == "jsonl" else parquet(texts, row_group_size=100)
    store.files[f"data/train.{suffix}"] = data
    corpus = Corpus(f"{store.root}/data")
    listing = len(store.requests)
    assert shard(corpus, tmp_path, workers=2, **NANOGPT_OPTIONS)["documents"] == len(texts)
    assert listing <= 5
    assert len(store.requests) - listing == len(store.downloads) <= most
    assert sum(each.sent for each in store.downloads) < 1.02 * len(data)
    assert len(job.divide(corpus)) == 2


@pytest.mark.slow
def test_on_ray(tmp_path):
    """Ray listens on all addresses, so this runs in a namespace that has only loopback."""
    alone = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    try:
        subprocess.run([*alone, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"no namespace can be made here: {error}")
    code = f"from {__name__} import shard_on_ray; shard_on_ray({str(tmp_path)!r})"
    command = [*alone, sys.executable, "-c", code]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    assert nanogpt_documents(tmp_path) == expected_ids(LINES)


def shard_on_ray(out):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ |= {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }
    import ray

    job.MIN_UNIT_BYTES = 2**16
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as logs,
        servers.running(servers.Web) as server,
    ):
        ray.init(
            "local",
            num_cpus=1,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=80_000_000,
            _node_ip_address="127.0.0.1",
            _temp_dir=logs,
        )
        server.files["a.jsonl"] = DATA
        corpus = Corpus(f"{server.url}/a.jsonl?key=secret")
        server.fail(403, times=999, after=3)
        with pytest.raises(PermissionError, match=r"403 Forbidden.*a\.jsonl'$"):
            shard(corpus, out, ray="auto", **NANOGPT_OPTIONS)
        server.fail(503, after=2)
        shard(corpus, out, ray="auto", **NANOGPT_OPTIONS)
        assert 503 in [request.injected_fault for request in server.requests]
        ray.shutdown()
