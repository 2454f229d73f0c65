"""Tests that an interrupted run either resumes to the same bytes, or is refused."""

import gzip
import os
import shutil

import pytest

from hf_trie_tokenizer import load
from hf_trie_tokenizer.corpus import Corpus, tables
from hf_trie_tokenizer.shards import PackedDataset, shard, verify
from hf_trie_tokenizer.shards.writing import locking, schedule, sharding
from hf_trie_tokenizer.shards.writing.job import divide
from hf_trie_tokenizer.shards.writing.workspace import Journal

from ..corpus.support import jsonl, put
from ..helpers import run_command
from .support import DOCUMENTS, OPTIONS, TOKENIZER, contents, interrupt, run_scenario


@pytest.fixture
def expected(source, tmp_path):
    shard(source, tmp_path / "undisturbed", workers=1, **OPTIONS)
    return contents(tmp_path / "undisturbed")


def run_until_a_shard_is_done(source, out, then, **changes):
    """Runs `shard`, and calls `then` each time the journal records a shard."""
    add_shard = Journal.add_shard
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Journal, "add_shard", lambda *entry: (add_shard(*entry), then()))
        shard(source, out, workers=1, **OPTIONS | changes)


@pytest.fixture
def unfinished(source, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run_until_a_shard_is_done(source, tmp_path / "out", interrupt)
    return tmp_path / "out"


@pytest.mark.slow
def test_a_run_killed_at_any_step(tmp_path):
    source = put(tmp_path / "a.jsonl", jsonl(DOCUMENTS[:110]))
    manifest = shard(source, tmp_path / "undisturbed", workers=1, **OPTIONS)
    assert [len(split["shards"]) for split in manifest["splits"].values()] == [2, 1]
    assert len(divide(Corpus(source))) == 2
    expected = contents(tmp_path / "undisturbed")
    run_scenario("kill_at_every_step", source, tmp_path / "killed")
    folders = list((tmp_path / "killed").iterdir())
    assert len(folders) > 50
    for out in folders:
        for split in ("train", "validation"):
            whole = {name: data for name, data in expected.items() if name.startswith(split)}
            assert contents(out, f"{split}/*") in ({}, whole)
        if (out / "manifest.json").exists():
            verify(out)
        shard(source, out, workers=1, **OPTIONS)
        assert contents(out) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    "scenario",
    [
        "kill_the_coordinator",
        "kill_a_worker",
        "press_control_c",
        "limit_file_size 4000",
        "limit_file_size 9000",
    ],
)
def test_a_run_of_several_processes_resumes(source, tmp_path, expected, scenario):
    name, *arguments = scenario.split()
    run_scenario(name, source, tmp_path / "out", *arguments)
    with pytest.raises(ValueError, match="not finished"):
        verify(tmp_path / "out")
    shard(source, tmp_path / "out", workers=2, **OPTIONS)
    assert contents(tmp_path / "out") == expected


@pytest.mark.slow
def test_a_disk_that_fills_at_every_step(source, tmp_path, expected):
    (disk := tmp_path / "disk").mkdir()
    times = run_scenario("fill_the_disk", source, disk, tmp_path / "copy", namespaces=["--mount"])
    assert int(times) > 10
    assert contents(tmp_path / "copy") == expected


@pytest.mark.slow
def test_a_ray_cluster_that_loses_a_node(source, tmp_path, expected):
    if not shutil.which("ip"):
        pytest.skip("the ip command (iproute2) is needed to bring up loopback in a namespace")
    bad = put(tmp_path / "bad.jsonl", jsonl(["a"]) + b"{\n")
    # With a process namespace too, all of Ray ends when the scenario does.
    namespaces = ["--net", "--pid", "--kill-child", "--mount-proc"]
    run_scenario("lose_a_ray_node", source, bad, tmp_path, namespaces=namespaces)
    assert contents(tmp_path / "lost") == contents(tmp_path / "resumed") == expected


def test_finished_work_is_kept(source, unfinished, expected):
    before = (unfinished / ".unfinished/train/000000.bin").stat()
    shard(source, unfinished, **OPTIONS)
    assert (unfinished / "train/000000.bin").stat().st_mtime_ns == before.st_mtime_ns
    assert contents(unfinished) == expected


def test_asking_again_finds_a_finished_shard_whose_bytes_changed(source, tmp_path):
    shard(source, tmp_path / "out", **OPTIONS)
    path = tmp_path / "out/train/000000.bin"
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(ValueError, match=r"000000\.bin does not match its checksum\. Restore"):
        shard(source, tmp_path / "out", **OPTIONS)


def test_what_a_power_cut_harms_is_made_again(source, unfinished, expected):
    scratch = unfinished / ".unfinished"
    first, second, *_ = sorted(scratch.glob("*.ids"))
    first.write_bytes(bytes(first.stat().st_size))
    second.unlink()
    with (scratch / "journal").open("ab") as journal:
        journal.write(b'\0\0\0\n{"unit": 3, "spo')
    shard(source, unfinished, **OPTIONS)
    assert contents(unfinished) == expected


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [*lines[:-1], lines[-1].replace(b'"tokens": ', b'"tokens": 1')],
        lambda lines: [lines[0], lines[1].replace(b'"unit"', b'"unix"'), *lines[2:]],
        lambda lines: [*lines, lines[-1]],
    ],
    ids=["a number", "a key", "a line twice"],
)
def test_work_after_damage_to_the_journal_is_done_again(source, unfinished, expected, damage):
    path = unfinished / ".unfinished/journal"
    path.write_bytes(b"".join(damage(path.read_bytes().splitlines(keepends=True))))
    shard(source, unfinished, **OPTIONS)
    assert contents(unfinished) == expected


def test_a_journal_whose_request_is_damaged_is_refused(source, unfinished):
    path = unfinished / ".unfinished/journal"
    path.write_bytes(path.read_bytes().replace(b'"stamps"', b'"stumps"'))
    with pytest.raises(ValueError, match=r"journal is damaged: delete .*\.unfinished"):
        shard(source, unfinished, **OPTIONS)


@pytest.mark.slow
@pytest.mark.parametrize("is_finished", [False, True])
def test_another_request_is_refused_and_harms_nothing(source, unfinished, is_finished):
    if is_finished:
        shard(source, unfinished, **OPTIONS)
    before, data, status = contents(unfinished), source.read_bytes(), source.stat()

    def refused(message, inputs=source, **changes):
        with pytest.raises(ValueError, match=message):
            shard(inputs, unfinished, **OPTIONS | changes)
        assert contents(unfinished) == before

    refused("the tokenizer was", tokenizer=TOKENIZER.extend([" dog"]))
    refused("seed was 3, and is now 4", seed=4)
    refused("there were 1 inputs", [source, put(source.with_name("more.jsonl"), data)])
    refused("had .* bytes", put(source, data + b"\n"))
    refused("modified since|other text", put(source, data.replace(b" cat", b" mat", 1)))
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    refused("other text")

    os.utime(put(source, data), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert shard(source, unfinished, **OPTIONS) == verify(unfinished)


def test_a_run_with_the_first_built_in_tokenizer_goes_on_with_it(source, tmp_path):
    old, out = load().at_version(1), tmp_path / "out"
    manifest = shard(source, tmp_path / "undisturbed", workers=1, **OPTIONS | {"tokenizer": old})
    with pytest.raises(KeyboardInterrupt):
        run_until_a_shard_is_done(source, out, interrupt, tokenizer=old)
    options = ["--shard-size", 5000, "--validation", 0.2, "--seed", 3, "--workers", 1]
    for _ in ("interrupted", "finished"):
        with pytest.raises(ValueError, match=r"at_version\(1\) gives the earlier one"):
            shard(source, out, **OPTIONS | {"tokenizer": load()})
        run_command("shard", source, "--out", out, *options)
        assert contents(out) == contents(tmp_path / "undisturbed")
    assert verify(out, tokenizer=load()) == manifest

    new = shard(source, tmp_path / "new", **OPTIONS | {"tokenizer": None})
    assert new["tokenizer"]["fingerprint"] == load().fingerprint
    samples = PackedDataset({out: 1, tmp_path / "new": 1}, length=8, tokens=80)
    assert len(samples) == 10


def test_a_second_run_at_the_same_time_is_refused(source, tmp_path, expected, monkeypatch):
    monkeypatch.setattr(locking, "_SECONDS_FOR_WORKERS_TO_DIE", 0.1)

    def intrude():
        with pytest.raises(ValueError, match="another run is writing"):
            shard(source, tmp_path / "out", **OPTIONS)
        interrupt()

    with pytest.raises(KeyboardInterrupt):
        run_until_a_shard_is_done(source, tmp_path / "out", intrude)
    shard(source, tmp_path / "out", **OPTIONS)
    assert contents(tmp_path / "out") == expected


def test_an_input_that_changes_during_the_run_is_refused(source, tmp_path):
    with pytest.raises(ValueError, match="changed during the run"):
        run_until_a_shard_is_done(source, tmp_path / "out", lambda: os.utime(source, (0, 0)))


def test_after_a_bad_record_the_run_can_go_on_with_skip_bad(tmp_path, expected):
    source = put(tmp_path / "cut.jsonl", jsonl(DOCUMENTS) + b'{"text": "cu')
    with pytest.raises(ValueError, match=r"cut\.jsonl, line 301"):
        shard(source, tmp_path / "out", workers=2, **OPTIONS)
    manifest = shard(Corpus(source, skip_bad=True), tmp_path / "out", **OPTIONS)
    assert manifest["skipped"] == {"records that are not valid JSON": 1}
    assert contents(tmp_path / "out", "*/0*").items() <= expected.items()
    assert manifest["documents"] == len(DOCUMENTS)


def test_a_late_bad_record_costs_no_work_even_before_the_first_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "_SHORT_RUN_BYTES", 20_000)
    source = put(tmp_path / "cut.jsonl", jsonl(DOCUMENTS) + b'{"text": "cu')
    options = {"tokenizer": TOKENIZER, "workers": 1}
    with pytest.raises(ValueError, match="line 301"):
        shard(source, tmp_path / "out", **options)
    done, tokenize_unit = [], schedule.tokenize_unit
    monkeypatch.setattr(
        schedule, "tokenize_unit", lambda *call: done.append(1) or tokenize_unit(*call)
    )
    assert shard(Corpus(source, skip_bad=True), tmp_path / "out", **options)["documents"] == 300
    assert len(done) == 1


@pytest.mark.parametrize("skip_bad", [False, True])
def test_the_limit_on_a_record_may_rise_unless_it_cost_a_record(tmp_path, monkeypatch, skip_bad):
    texts = [*DOCUMENTS, " cat" * 2**18, *DOCUMENTS]
    source, out = put(tmp_path / "a.jsonl", jsonl(texts)), tmp_path / "out"
    add_result = Journal.add_result

    def run(megabytes, *, stops):
        def spy(journal, unit, result):
            add_result(journal, unit, result)
            if stops and unit > 10:
                interrupt()

        monkeypatch.setenv("HF_TRIE_MAX_RECORD_MB", str(megabytes))
        monkeypatch.setattr(Journal, "add_result", spy)
        return shard(Corpus(source, skip_bad=skip_bad), out, workers=1, **OPTIONS)

    with pytest.raises(KeyboardInterrupt if skip_bad else ValueError):
        run(1, stops=True)
    if skip_bad:
        with pytest.raises(ValueError, match="records over 1 MB were skipped"):
            run(2, stops=False)
        return
    with pytest.raises(KeyboardInterrupt):
        run(2, stops=True)
    with pytest.raises(ValueError, match="max_record_bytes was 2097152"):
        run(1, stops=False)
    assert run(2, stops=False) == shard(source, tmp_path / "undisturbed", workers=1, **OPTIONS)


def test_after_an_early_bad_record_the_mended_input_is_taken(tmp_path):
    with pytest.raises(ValueError, match="line 1"):
        shard(put(tmp_path / "a.jsonl", b"{\n" + jsonl(DOCUMENTS)), tmp_path / "out", **OPTIONS)
    manifest = shard(put(tmp_path / "a.jsonl", jsonl(DOCUMENTS)), tmp_path / "out", **OPTIONS)
    assert manifest["documents"] == len(DOCUMENTS)


def test_a_table_that_an_earlier_release_read_in_another_way_is_not_resumed(tmp_path):
    source = put(
        tmp_path / "a.csv", b"id,text\n" + b"".join(b"1, the %d\n" % n for n in range(900))
    )
    rows = tables._rows
    with pytest.MonkeyPatch.context() as earlier, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        earlier.setattr(tables, "_rows", lambda *given: ([a, b.lstrip()] for a, b in rows(*given)))
        run_until_a_shard_is_done(source, tmp_path / "out", interrupt)
    with pytest.raises(ValueError, match="now holds other text"):
        shard(source, tmp_path / "out", workers=1, **OPTIONS)


def test_a_spare_core_unpacks_the_same_text_and_reports_damage(tmp_path):
    packed = gzip.compress(jsonl(DOCUMENTS * 100))
    source, options = put(tmp_path / "a.jsonl.gz", packed), OPTIONS | {"shard_size": 10**8}
    alone, helped = (shard(source, tmp_path / str(n), workers=n, **options) for n in (1, 2))
    assert alone == helped
    put(source, packed[:-6] + b"\0\0" + packed[-4:])
    with pytest.raises(ValueError, match="is damaged"):
        shard(source, tmp_path / "out", workers=2, **options)
