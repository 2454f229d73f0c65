"""Tests the verdict, the tiny model, figures by a field, and saving the trained tokenizers."""

import csv
import functools
import json
import math
import re
import threading

import huggingface_hub
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sentencepiece
import tokenizers
import torch

from hf_trie_tokenizer import load
from hf_trie_tokenizer.compare import compare_corpus, pretraining, tiny_model
from hf_trie_tokenizer.compare.reading import Reader

from ..helpers import make, run_command
from .support import HOSTILE, prose

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def run_cache(tmp_path, monkeypatch):
    """Moves the cache of finished runs to a temporary folder, and returns that folder."""
    own = functools.partial(huggingface_hub.cached_assets_path, assets_dir=tmp_path / "assets")
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", own)
    return pretraining._cache_folder()


def compare(**options):
    return compare_corpus({"a": prose()[10:]}, 400, held_out={"b": prose()[:10]}, **options)


def numbers(sentence):
    """Returns the numbers in a sentence, so that a test need not depend on its wording."""
    return [float(n.replace(",", "")) for n in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", sentence)]


def changes(sentence):
    """Returns the percentages in a sentence, negated where it says "fewer" or "better"."""
    found = re.findall(r"([\d.]+)% (fewer|better|more|worse)", sentence)
    return [-float(size) if way in ("fewer", "better") else float(size) for size, way in found]


def test_by_default_five_are_compared_and_the_report_opens_with_a_verdict():
    result = compare()
    trie, phrases, bpe, *_ = result.tokenizers
    assert [each.name for each in result.tokenizers[2:]] == ["BPE", "Unigram", "WordPiece"]
    assert trie.load_seconds is trie.overall.encode_mb_per_second is None
    gaps = [100 * (each.overall.tokens / bpe.overall.tokens - 1) for each in (trie, phrases)]
    assert changes(result.verdict[0]) == pytest.approx(gaps, abs=0.05)
    assert (result.pretraining, trie.overall.bits_per_byte) == (None, None)
    assert str(result).split()[1:6] == result.verdict[0].split()[:5]
    assert "MB/s" not in str(result) + result.to_html()


def test_each_lossless_tokenizer_trains_a_model_and_bits_are_over_source_bytes(monkeypatch):
    runs = []

    def recorded(ids, *rest, real=tiny_model.pretrain):
        bits = real(ids, *rest)
        runs.append((len(ids), bits[0]))
        return bits

    monkeypatch.setattr(tiny_model, "try_device", lambda: None)
    monkeypatch.setattr(tiny_model, "pretrain", recorded)
    result = compare(pretrain=4096, seeds=2)
    *lossless, wordpiece = result.tokenizers
    assert wordpiece.overall.bits_per_byte is None
    assert [count for count, _ in runs] == [4096] * 8
    size = len("".join(prose()[:10]).encode())
    reported = [bits for each in lossless for bits in each.bits_per_byte_by_seed]
    assert sorted(reported) == pytest.approx(sorted(bits / size for _, bits in runs))
    assert len(set(reported)) == 8
    for each in lossless:
        assert each.overall.bits_per_byte < 0.95 * math.log2(400) / each.overall.bytes_per_token
    trie, phrases, bpe, _ = lossless
    for each in (trie, phrases):
        gap = np.mean(np.divide(each.bits_per_byte_by_seed, bpe.bits_per_byte_by_seed)) - 1
        assert round(100 * gap, 1) in changes(result.verdict[1])
    assert 4096 in numbers(result.verdict[-1])
    assert f"{lossless[0].overall.bits_per_byte:.3f} ±" in str(result)
    assert f"{lossless[0].overall.bits_per_byte:.3f} ±" in result.to_html()


def test_added_tokenizers_alone_train_models_on_text_that_is_not_measured(monkeypatch):
    first, second = make([" the", " of"]), make([" the", " of", " and", "tion"])
    lossy, seen = make([], lowercase=True), []

    def recorded(ids, held_out, size, *rest, real=tiny_model.pretrain):
        seen.append(size)
        return real(ids, held_out, size, *rest)

    monkeypatch.setattr(tiny_model, "try_device", lambda: None)
    monkeypatch.setattr(tiny_model, "pretrain", recorded)
    corpus = {"a": prose()[:60], "b": prose()[60:120]}
    result = compare_corpus(
        corpus, others=[lossy, first, second], pretrain=2048, seeds=1, weights={"a": 3, "b": 1}
    )
    assert sorted(seen) == [len(first), len(second)]
    assert sum(each.documents for each in result.held_out.values()) < 20
    unscored, one, other = (each.overall.bits_per_byte for each in result.tokenizers)
    assert unscored is None
    assert changes(result.verdict[3]) == [round(100 * (other / one - 1), 1)]
    assert result.shares["a"].training is None
    assert result.shares["a"].pretraining == pytest.approx(0.75, abs=0.001)
    for shown in (str(result), result.to_html()):
        assert f"{other / one - 1:+.2%}" in shown
        assert "BPE" not in shown
    with pytest.raises(ValueError, match="loses characters"):
        compare_corpus(corpus, others=[lossy], pretrain=2048)


def test_the_model_learns_a_pattern_and_cannot_see_ahead():
    def bits_a_token(ids):
        [bits] = tiny_model.pretrain(ids[:20_000], [ids[20_000:]], 64, 0, lambda *_: None)
        return bits / len(ids[20_000:])

    noise = np.random.default_rng(0).integers(0, 64, 21_001, np.int32)
    assert 5.95 < bits_a_token(noise) < 6.3
    assert bits_a_token(np.arange(21_001, dtype=np.int32) % 64) < 0.5


def test_finished_runs_are_kept_after_an_interruption(monkeypatch, run_cache, capsys):
    started, lock = [], threading.Lock()

    def counted(ids, held_out, size, seed, report):
        with lock:
            started.append(seed)
            if len(started) == 4:
                raise KeyboardInterrupt
        return [float(ids.sum())]

    monkeypatch.setattr(tiny_model, "try_device", lambda: None)
    monkeypatch.setattr(tiny_model, "pretrain", counted)
    with pytest.raises(KeyboardInterrupt):
        compare(pretrain=1000, seeds=3)
    kept, before = len(list(run_cache.iterdir())), len(started)
    result = compare(pretrain=1000, seeds=3, progress=True)
    assert 3 <= kept == 12 - (len(started) - before)
    assert [kept, 12] in map(numbers, result.notes)
    assert "Pretraining" in capsys.readouterr().err
    before = len(started)
    compare(pretrain=1001, seeds=1)
    assert len(started) - before == 4


def test_no_text_is_repeated_for_the_model():
    size = len("".join(prose()[10:]).encode())
    with pytest.raises(ValueError, match="bytes") as raised:
        compare(pretrain=10**6)
    assert numbers(str(raised.value)) == [size, 10**6]
    # The text has enough bytes for this request, but too few tokens.
    with pytest.raises(ValueError, match="Trie") as raised:
        compare(pretrain=size - 5)
    available, requested = numbers(str(raised.value))
    assert 0 < available < requested == size - 5


def test_without_torch_the_extra_is_named(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    with pytest.raises(ValueError, match=r"\[pretrain\]"):
        pretraining.check_request(1000, 1)


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU must be one that does not work")
def test_a_gpu_that_torch_cannot_use_is_found_before_any_text_is_read(monkeypatch):
    documents = iter(prose())
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.raises(ValueError, match="CUDA_VISIBLE_DEVICES=") as raised:
        compare_corpus({"a": documents}, 400, pretrain=1000)
    assert str(raised.value.__cause__).splitlines()[0][:40] in str(raised.value)
    assert list(documents) == prose()


def test_a_device_that_computes_nonsense_is_refused(monkeypatch):
    monkeypatch.setattr(torch.nn.functional, "gelu", lambda states: states * math.nan)
    with pytest.raises(ValueError, match="a loss of nan"):
        pretraining.check_request(1000, 1)


def test_trying_the_device_neither_needs_nor_changes_the_callers_settings():
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    with torch.no_grad():
        pretraining.check_request(1000, 1)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before


def parallel():
    """Returns records in three made-up languages, which each hold the same nine texts."""
    versions = {"en": str, "shouted": str.upper, HOSTILE.replace("\0", ""): lambda text: text * 2}
    return [{"text": f(text), "lang": lang} for text in prose()[:9] for lang, f in versions.items()]


def test_parallel_text_shows_what_each_language_pays(tmp_path, capsys):
    (tmp_path / "train.jsonl").write_text("\n".join(json.dumps({"text": t}) for t in prose()[9:]))
    (tmp_path / "test.jsonl").write_text("\n".join(map(json.dumps, parallel())))
    run_command(
        *("compare", "--corpus", tmp_path / "train.jsonl", "--held-out", tmp_path / "test.jsonl"),
        *("--vocab-size", 400, "--by", "lang", "--save", tmp_path / "saved", "--json"),
        *("--html", tmp_path / "page.html"),
    )
    result = json.loads(capsys.readouterr().out)
    trie = load(tmp_path / "saved" / "trie-in-words")
    counts = dict.fromkeys(result["held_out"], 0)
    for record in parallel():
        counts[record["lang"]] += trie.count(record["text"])
    rows = result["tokenizers"][0]["files"]
    assert {lang: row["tokens"] for lang, row in rows.items()} == counts
    premiums = {lang: row["against_cheapest"] for lang, row in rows.items()}
    assert premiums == pytest.approx({lang: n / counts["en"] for lang, n in counts.items()})
    _, median, dearest = (round(value, 2) for value in sorted(premiums.values()))
    stated = numbers(result["verdict"][-1])
    assert (stated[0], stated[-1]) == (median, dearest)
    assert "<script" not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_labels_are_read_from_every_format(tmp_path):
    records = parallel()
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "a.json").write_text(json.dumps(records))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text", "lang"], *(each.values() for each in records)])
    expected = [(each["lang"], each["lang"], each["text"].encode()) for each in records]
    for path in tmp_path.glob("a.*"):
        assert [pair for _, pairs in Reader(path, "lang") for pair in pairs] == expected, path
        with pytest.raises(ValueError, match="language"):
            [list(pairs) for _, pairs in Reader(path, "language")]


def test_saved_tokenizers_open_in_their_libraries_and_replace_nothing(tmp_path):
    result = compare(save=tmp_path)
    unigram = sentencepiece.SentencePieceProcessor(str(tmp_path / "unigram" / "tokenizer.model"))
    bpe, wordpiece = (
        tokenizers.Tokenizer.from_file(str(tmp_path / name / "tokenizer.json"))
        for name in ("bpe", "wordpiece")
    )
    tries = [load(tmp_path / name).tokenize for name in ("trie-in-words", "trie-phrases")]
    encoders = [*tries, bpe.encode, unigram.encode, wordpiece.encode]
    counts = [sum(len(encode(text)) for text in prose()[:10]) for encode in encoders]
    assert counts == [each.overall.tokens for each in result.tokenizers]
    compare(save=tmp_path)
    with pytest.raises(FileExistsError, match="holds another tokenizer"):
        compare(save=tmp_path, digits=0)
    assert load(tmp_path / "trie-in-words").tokenize("a 12") == tries[0]("a 12")
