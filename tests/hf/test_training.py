"""Tests `TrieTokenizer` with the real collators, `datasets` and DataLoader."""

import json

import pytest
import torch
import transformers
from torch.utils.data import DataLoader

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import convert_silently, require_hub, run_python
from .helpers import small, small_wordpiece

pytestmark = pytest.mark.slow

SENTENCES = ["the cat sat on the mat", "the mat sat", "oat on the cat, told the cat"] * 8
MAP = """
import json, sys
import datasets, transformers

folder, rows = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
mapped = datasets.load_from_disk(rows).map(
    lambda batch: tokenizer(batch["text"]), batched=True, num_proc=2
)
print(json.dumps([list(mapped["input_ids"]), [each["filename"] for each in mapped.cache_files]]))
"""


def test_the_padding_collators():
    tokenizer = small(options={"padding_side": "left"})
    rows = [{**tokenizer(text), "label": 1} for text in ("the", "the cat sat")]
    batch = transformers.DataCollatorWithPadding(tokenizer, pad_to_multiple_of=4)(rows)
    assert tokenizer.decode(batch) == ["<pad><pad><pad>the", "<pad>the cat sat"]
    assert batch["attention_mask"].tolist() == [[0, 0, 0, 1], [0, 1, 1, 1]]
    assert batch["labels"].tolist() == [1, 1]

    rows = [dict(tokenizer(text, text_target=text)) for text in ("the", "the cat")]
    for kind in ("DataCollatorForSeq2Seq", "DataCollatorForTokenClassification"):
        batch = getattr(transformers, kind)(tokenizer)(rows)
        assert batch["labels"].tolist() == [[-100, 0], [0, 2]]


def test_the_causal_collator_ignores_padding():
    tokenizer = small()
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    batch = collator([tokenizer("the"), tokenizer("the cat")])
    assert batch["labels"].tolist() == [[0, -100], [0, 2]]


@pytest.mark.filterwarnings("ignore:Random token replacement")
@pytest.mark.parametrize("kind", ["small", "wordpiece", "built in", "gpt2"])
def test_whole_word_masking_masks_whole_words(kind):
    tokenizer = {
        "small": lambda: small([" fi", " pl", " bo", " to", " on", " the", " c"], mask="<mask>"),
        "wordpiece": small_wordpiece,
        "built in": lambda: TrieTokenizer.from_core(load()),
        "gpt2": lambda: TrieTokenizer.from_core(
            convert_silently(require_hub("openai-community/gpt2"), mask="<mask>", pad="<pad>")
        ),
    }[kind]()
    texts = ["the cat told boats", "fig told plums on the figs told"] * 20
    rows = [tokenizer(text, return_offsets_mapping=True) for text in texts]
    collator = transformers.DataCollatorForLanguageModeling(
        tokenizer, whole_word_mask=True, mlm_probability=0.5, seed=1
    )
    is_masked = (collator(rows)["labels"] != -100).tolist()
    partly_masked_rows = 0
    for row, flags in zip(rows, is_masked, strict=True):
        states = {(word, flags[i]) for i, word in enumerate(row.word_ids()) if word is not None}
        assert len(states) == len(dict(states))
        partly_masked_rows += len(set(dict(states).values())) == 2
    assert partly_masked_rows > len(rows) / 2


def test_datasets_map_in_two_processes_hits_the_cache_in_a_later_run(tmp_path):
    import datasets

    tokenizer = small()
    tokenizer.add_tokens(["<b>", "<a>"])
    tokenizer.save_pretrained(tmp_path / "tokenizer")
    datasets.Dataset.from_dict({"text": SENTENCES}).save_to_disk(tmp_path / "rows")

    def run(hash_seed):
        output = run_python(
            MAP, tmp_path / "tokenizer", tmp_path / "rows", PYTHONHASHSEED=hash_seed
        )
        written = {path: path.stat().st_mtime_ns for path in (tmp_path / "rows").glob("cache-*")}
        return json.loads(output), written

    first = (ids, cache_files), written = run("1")
    assert ids == tokenizer(SENTENCES)["input_ids"]
    assert len(cache_files) == len(written) == 2
    assert run("2") == first


def test_the_datasets_fingerprint_follows_the_tokenizer():
    from datasets.fingerprint import Hasher

    tokenizer = small()
    before = Hasher.hash(tokenizer)
    assert tokenizer(SENTENCES, padding=True).word_ids()
    assert Hasher.hash(tokenizer) == before
    tokenizer.add_tokens("cat")
    assert Hasher.hash(tokenizer) != before


class Collate:
    def __init__(self, tokenizer):
        self.tokenizer = tokenizer

    def __call__(self, texts):
        return self.tokenizer(texts, padding=True, return_tensors="pt")


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_data_loader_workers(start_method):
    if start_method not in torch.multiprocessing.get_all_start_methods():
        pytest.skip(f"this platform has no {start_method}")
    collate = Collate(small())
    # This batch is large enough to start threads before the fork.
    collate([SENTENCES[0] * 200] * 100)
    options = {"batch_size": 4, "collate_fn": collate}
    workers = {"num_workers": 2, "multiprocessing_context": start_method, "timeout": 300}
    in_workers, here = DataLoader(SENTENCES, **options, **workers), DataLoader(SENTENCES, **options)
    for got, expected in zip(in_workers, here, strict=True):
        assert torch.equal(got["input_ids"], expected["input_ids"])
        assert got.word_ids(1) == expected.word_ids(1)
