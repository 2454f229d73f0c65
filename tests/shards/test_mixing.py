"""Tests mixing and shuffling. In these corpora each id belongs to one document of one source."""

import gc
import hashlib
import itertools
import os
import pickle
import shutil
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments, set_seed

from hf_trie_tokenizer.shards import PackedDataset, shard
from hf_trie_tokenizer.shards.mixing import source as source_module
from hf_trie_tokenizer.shards.mixing.blending import Blend, apportion
from hf_trie_tokenizer.shards.mixing.shuffling import DocumentShuffle

from ..corpus.support import jsonl, put
from ..helpers import make

PIECES = [f"<{number}>" for number in range(1500)]
TOKENIZER = make(PIECES, eos="</s>")
IDS = {"web": range(1000), "code": range(1000, 1400), "tiny": range(1400, 1403)}


def size_of(id_):
    """Returns the length of the document that consists of this id, repeated."""
    return 1 + id_ * 7 % (40 if id_ in IDS["code"] else 5)


def write(folder, ids, tokenizer=TOKENIZER, **options):
    texts = [PIECES[id_] * size_of(id_) for id_ in ids]
    path = put(folder.with_suffix(".jsonl"), jsonl(texts))
    shard(path, folder, tokenizer=tokenizer, eos=False, workers=1, **{"shard_size": 900} | options)
    return folder


def tokens_of(name):
    return [id_ for id_ in IDS[name] for _ in range(size_of(id_))]


def served(dataset):
    """Returns the ids of all the samples of a dataset, end to end."""
    return np.concatenate([sample["input_ids"] for sample in dataset]).tolist()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: None)
        write(root / "web", IDS["web"])
        write(root / "code", IDS["code"], format="llmc", bits=32, shard_size=3000)
        write(root / "tiny", IDS["tiny"], format="datatrove")
    return root


@pytest.fixture(autouse=True)
def _beside_the_sources(root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setattr(source_module, "_INDEX_BLOCK", 50)


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("samples", [3, 200])
def test_weights_are_shares_of_tokens_whatever_the_budget(seed, samples):
    weights = {"web": 0.7, "code": 0.25, "tiny": 0.05}
    dataset = PackedDataset(weights, length=100, seed=seed, tokens=100 * samples + 99)
    ids = served(dataset)
    counts = {name: sum(id_ in IDS[name] for id_ in ids) for name in weights}
    assert counts == {"web": 70 * samples, "code": 25 * samples, "tiny": 5 * samples}
    assert dataset.epochs == {name: counts[name] / len(tokens_of(name)) for name in weights}


@pytest.mark.parametrize("seed", [None, 1])
def test_the_shares_hold_all_along(seed):
    dataset = PackedDataset({"web": 7, "code": 3, "tiny": 0}, length=4, seed=seed, tokens=4000)
    from_web = np.cumsum([sample["input_ids"][0] in IDS["web"] for sample in dataset])
    assert abs(from_web - 0.7 * np.arange(1, 1001)).max() <= 1
    assert dataset.epochs["tiny"] == 0


def test_ranks_that_take_samples_in_turn_each_get_the_mixture():
    dataset = PackedDataset({"web": 1, "code": 1}, length=1, seed=1, tokens=1000)
    assert 200 < sum(id_ in IDS["web"] for id_ in served(dataset)[::2]) < 300


@pytest.mark.parametrize("seed", [None, 1])
def test_a_list_gives_every_token_once(seed):
    everything = [id_ for name in IDS for id_ in tokens_of(name)]
    length = next(n for n in itertools.count(11) if len(everything) % n == 0)
    dataset = PackedDataset(list(IDS), length=length, seed=seed)
    assert sorted(served(dataset)) == everything
    assert dataset.epochs == dict.fromkeys(IDS, 1)


def test_without_a_seed_each_source_keeps_its_order():
    ids = served(PackedDataset({"web": 0.6, "code": 0.4}, length=64, tokens=12_800))
    for name, count in (("web", 7680), ("code", 5120)):
        assert [id_ for id_ in ids if id_ in IDS[name]] == (tokens_of(name) * 3)[:count]


def test_a_source_repeats_only_when_it_is_used_up_and_in_a_new_order():
    size = len(tokens_of("web"))
    ids = served(PackedDataset("web", length=70, seed=1, tokens=4 * size))
    epochs = [ids[at : at + size] for at in range(0, 3 * size, size)]
    assert [sorted(epoch) for epoch in epochs] == [tokens_of("web")] * 3
    first, second = ({(a, b) for a, b in itertools.pairwise(e) if a != b} for e in epochs[:2])
    assert len(first & second) < 30


def test_documents_are_shuffled_over_the_whole_source_and_stay_whole():
    def order(seed):
        ids = served(PackedDataset("web", length=len(tokens_of("web")), seed=seed))
        return [id_ for id_, _ in itertools.groupby(ids)]

    assert sorted(order(0)) == list(IDS["web"])
    assert order(0) != order(1)
    # In a uniform shuffle, two neighbours were a third of the corpus apart.
    assert np.abs(np.diff(order(0))).mean() == pytest.approx(333, rel=0.1)
    assert abs(np.corrcoef(order(0), IDS["web"])[0, 1]) < 0.1


def test_the_samples_of_one_long_document_are_shuffled_too(tmp_path):
    path = put(tmp_path / "book.txt", "".join(PIECES).encode())
    shard(path, tmp_path / "out", tokenizer=TOKENIZER, eos=False)
    firsts = served(PackedDataset(tmp_path / "out", length=5, seed=1))[::5]
    assert sorted(firsts) == list(range(0, 1500, 5))
    assert np.abs(np.diff(firsts)).mean() == pytest.approx(500, rel=0.15)


@pytest.mark.parametrize("seed", [None, 1])
def test_positions_restart_at_each_document(seed):
    options = {"length": 97, "seed": seed, "tokens": 2000}
    dataset = PackedDataset({"web": 2, "code": 1}, position_ids=True, **options)
    assert served(dataset) == served(PackedDataset({"web": 2, "code": 1}, **options))
    for sample in dataset:
        ids = sample["input_ids"].tolist()
        places = [at for _, run in itertools.groupby(ids) for at, _ in enumerate(run)]
        assert sample["position_ids"].tolist() == places
        assert sample["labels"].tolist() == np.where(places, ids, -100).tolist()


def test_the_order_is_the_one_on_record():
    """Resumed training relies on this order, so no release or version of NumPy may change it."""
    weights = {"web": 0.6, "code": 0.3, "tiny": 0.1}
    ids = served(PackedDataset(weights, length=32, seed=1, tokens=20_000))
    documents = [id_ for id_, _ in itertools.groupby(ids)]
    assert documents[:8] == [884, 254, 833, 37, 672, 623, 605, 1]
    assert hashlib.sha256(repr(ids).encode()).hexdigest()[:16] == "aafe174a04f3c679"


def test_a_sample_depends_on_nothing_but_the_arguments(tmp_path):
    options = {"length": 50, "seed": 5, "tokens": 10_000}
    dataset = PackedDataset(["web", "code"], **options)
    backwards = [dataset[-at]["input_ids"] for at in range(1, len(dataset) + 1)]
    expected = np.concatenate(backwards[::-1]).tolist()
    assert len(sent := pickle.dumps(dataset)) < 2000
    assert served(pickle.loads(sent)) == expected
    elsewhere = write(tmp_path / "other", IDS["web"], format="nanogpt", shard_size=10**6)
    assert served(PackedDataset([elsewhere, "code"], **options)) == expected


@given(
    st.lists(st.tuples(st.integers(1, 60), st.integers(0, 9)), min_size=1, max_size=7),
    st.integers(1, 9),
    st.integers(1, 40),
    st.none() | st.integers(0, 2**64 - 1),
)
def test_a_blend_serves_each_position_of_each_quota_once(sources, length, samples, key):
    sizes, weights = [size for size, _ in sources], [Fraction(w or 0.01) for _, w in sources]
    quotas = apportion(samples * length, weights)
    blend, taken = Blend(quotas, sizes, length, key), [[] for _ in sources]
    for index in range(samples):
        assert sum(count for *_, count in blend.parts(index)) == length
        for number, start, count in blend.parts(index):
            taken[number] += range(start, start + count)
    for positions, quota, size, weight in zip(taken, quotas, sizes, weights, strict=True):
        assert abs(quota - samples * length * weight / sum(weights)) < 1
        assert sorted(positions) == list(range(quota))
        assert [at // size for at in positions] == [at // size for at in range(quota)]


@given(st.integers(1, 400), st.sampled_from([3, 2**31 - 1]), st.integers(0, 2**32))
def test_a_shuffle_has_each_document_once_also_past_32_bits(documents, longest, key):
    sizes = np.random.RandomState(key % 99).randint(1, longest + 1, documents, np.int64)
    ends = sizes.cumsum()
    shuffle = DocumentShuffle(iter(np.array_split(ends, min(documents, 3))), documents, key)
    spans = shuffle.spans(2, 0, int(ends[-1]))
    assert sorted(spans) == list(zip(ends - sizes, sizes, strict=True))
    (first, size), before = spans[documents // 2], sum(n for _, n in spans[: documents // 2])
    assert shuffle.spans(2, before + size - 1, 1) == [(first + size - 1, 1)]


def test_more_shards_than_may_be_open(monkeypatch):
    expected = served(PackedDataset("web", length=50, seed=1))
    monkeypatch.setattr(source_module, "_MAX_MAPS", 1)
    assert served(PackedDataset("web", length=50, seed=1)) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a process's maps")
def test_maps_hold_no_descriptor_and_go_with_their_dataset():
    def maps():
        paths = [each.path for each in psutil.Process().memory_maps()]
        return [path for path in paths if path.startswith(str(Path("web").resolve()))]

    gc.collect()
    descriptors, dataset = psutil.Process().num_fds(), PackedDataset("web", length=50, seed=1)
    samples = served(dataset)
    assert (psutil.Process().num_fds(), bool(maps())) == (descriptors, True)
    del dataset
    gc.collect()
    assert (maps(), bool(samples)) == ([], True)


def test_versions_of_one_tokenizer_mix_and_others_are_refused_by_name(tmp_path):
    dog, cow = (write(tmp_path / n, [7], TOKENIZER.extend([n])) for n in ("dog", "cow"))
    for folders in (["tiny", dog], [dog, "tiny"]):
        assert set(served(PackedDataset(folders, length=1))) == {7, *IDS["tiny"]}
    with pytest.raises(ValueError, match=r"cow are not valid under the tokenizer of .*dog: the id"):
        PackedDataset(["tiny", dog, cow], length=1)
    other = write(tmp_path / "other", [7], make(PIECES[::-1], eos="</s>"))
    with pytest.raises(ValueError, match=r"other are not valid under the tokenizer of tiny"):
        PackedDataset({"tiny": 1, other: 1}, length=1, tokens=9)


@pytest.mark.parametrize(
    ("folder", "options", "message"),
    [
        ({"web": 1}, {}, "add tokens="),
        ({"web": -1, "code": 2}, {"tokens": 99}, "weight of web must be finite and 0 or more"),
        ({"web": float("nan")}, {"tokens": 99}, "weight of web must be finite"),
        ({"web": "0.7"}, {"tokens": 99}, "weight of web must be a number"),
        ({"web": 0}, {"tokens": 99}, "every weight is 0"),
        ([], {}, "no folder"),
        ({"web", "code"}, {}, "not a set"),
        ([("web", 0.7)], {}, "Weights go in a dict"),
        (["web", "code/../web/"], {}, "are the same folder"),
        (["web", "code"], {"split": "validation"}, "web has no split"),
        ("web", {"tokens": 7}, "from 1 to the 7 tokens of the budget"),
        ("web", {"tokens": 1e9}, "tokens must be a whole number"),
        ("web", {"seed": True}, "seed must be a whole number"),
    ],
)
def test_bad_arguments(folder, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PackedDataset(folder, length=8, **options)


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("how", ["made again", "copied over", "removed"])
def test_a_folder_that_changes_under_a_dataset_is_an_error(tmp_path, seed, how):
    folder = shutil.copytree("tiny", tmp_path / "tiny")
    fresh, running = (PackedDataset(folder, length=2, seed=seed) for _ in range(2))
    served(running)
    sent = pickle.dumps(running)
    others = [id_ + 5 for id_ in IDS["tiny"]]  # These give files of the same sizes.
    if how == "copied over":
        new = write(tmp_path / "new", others, format="datatrove")
        shutil.copytree(new, folder, dirs_exist_ok=True)
    else:
        shutil.rmtree(folder)
    if how == "made again":
        write(folder, others, format="datatrove")
    for dataset in (fresh, running, pickle.loads(sent)):
        with pytest.raises(
            (ValueError, FileNotFoundError), match=r"tiny (were changed|has no man)"
        ):
            dataset[0]


def test_a_file_that_is_replaced_is_taken_only_with_the_same_bytes(tmp_path):
    folder = write(tmp_path / "a", IDS["tiny"])
    same, other = (PackedDataset(folder, length=1) for _ in range(2))
    shutil.rmtree(folder)
    write(folder, IDS["tiny"])
    assert served(same) == tokens_of("tiny")
    path = folder / "train/000000.bin"
    os.utime(put(path, path.read_bytes()[::-1]), (0, 0))
    with pytest.raises(ValueError, match="were changed"):
        other[0]


@pytest.mark.slow
@pytest.mark.parametrize("sampling", ["random", "sequential"])
def test_trainer_resumes_to_the_same_weights_with_any_workers(tmp_path, sampling):
    def weights(name, workers, seed=1, checkpoint=None):
        set_seed(0)
        sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
        config = LlamaConfig(vocab_size=len(TOKENIZER), num_hidden_layers=1, **sizes)
        model = LlamaForCausalLM(config)
        settings = TrainingArguments(
            str(tmp_path / name),
            **{"num_train_epochs": 1, "per_device_train_batch_size": 4, "save_steps": 3},
            **{"dataloader_num_workers": workers, "train_sampling_strategy": sampling},
            **{"use_cpu": True, "report_to": "none", "learning_rate": 0.03},
        )
        options = {"length": 16, "seed": seed, "tokens": 16 * 4 * 7, "position_ids": True}
        dataset = PackedDataset({"web": 0.6, "code": 0.3, "tiny": 0.1}, **options)
        Trainer(model, settings, train_dataset=dataset).train(checkpoint)
        return torch.nn.utils.parameters_to_vector(model.parameters())

    expected, checkpoint = weights("whole", 1), str(tmp_path / "whole/checkpoint-3")
    assert torch.equal(weights("none", 0, checkpoint=checkpoint), expected)
    assert torch.equal(weights("two", 2, checkpoint=checkpoint), expected)
    assert not torch.equal(weights("other", 0, seed=2, checkpoint=checkpoint), expected)
