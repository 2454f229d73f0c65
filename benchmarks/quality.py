"""Measure how well a tiny model learns under the trie and under BPE, on each corpus.

    python benchmarks/quality.py CORPUS_FOLDER code prose languages --phrases prose

The folder holds NAME.train.* and NAME.test.* for each corpus. Every tokenizer learns from all of
the training text, and the models are those of `hf-trie compare --pretrain`. Finished runs are
cached, so the same command resumes after an interruption.
"""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

import numpy as np
from timing import print_table

from hf_trie_tokenizer import Tokenizer, load, train
from hf_trie_tokenizer.compare import compare_corpus, rivals
from hf_trie_tokenizer.compare.results import Measured
from hf_trie_tokenizer.corpus import Corpus

BPE, BPE_WITH_OUR_SPLIT, WORDS, PHRASES = (
    "BPE",
    "BPE under our rules",
    "Trie, words",
    "Trie, phrases",
)
_AFTER_SYMBOL = re.compile(r"(?<=[_./(])[A-Za-z]{2,}")


def train_all(texts: list[str], size: int, has_phrases: bool, folder: Path) -> dict[str, Path]:
    """Trains and saves each tokenizer, and returns its path by name."""
    paths = {
        BPE: folder / "bpe.json",
        BPE_WITH_OUR_SPLIT: folder / "ruled.json",
        WORDS: folder / "words",
    }
    rivals.train_bpe(texts, size, 2).save(str(paths[BPE]))
    rivals.train_bpe(texts, size, 2, split=rivals.BARE_WORDS).save(str(paths[BPE_WITH_OUR_SPLIT]))
    train(texts, size).save(paths[WORDS])
    if has_phrases:
        paths[PHRASES] = folder / "phrases"
        train(texts, size, phrases=True).save(paths[PHRASES])
    return paths


def whole_after_symbols(tokenizer: Tokenizer, texts: list[str]) -> float:
    """Returns the share of one-piece words that stay whole after `_`, `.`, `/` or `(`."""
    are_whole = []
    for text in texts:
        ends = tokenizer.tokenize_batch([text], offsets=True).offsets[:, 1]
        for word in _AFTER_SYMBOL.finditer(text):
            if tokenizer.count(word[0]) == 1:
                are_whole.append(ends[np.searchsorted(ends, word.start(), "right")] >= word.end())
    return statistics.mean(map(float, are_whole))


def cell(measured: Measured, bpe: Measured) -> str:
    """Formats one tokenizer's bits per byte, its differences from BPE, and its cut words."""
    tokens = measured.overall.tokens / bpe.overall.tokens - 1
    pairs = zip(measured.bits_per_byte_by_seed, bpe.bits_per_byte_by_seed, strict=True)
    gaps = [ours / theirs - 1 for ours, theirs in pairs]
    return (
        f"{measured.overall.bits_per_byte:.3f}: bits {statistics.mean(gaps):+.2%} "
        f"± {statistics.stdev(gaps):.2%}, tokens {tokens:+.2%}, "
        f"cut words {measured.overall.cut_words:.1%}"
    )


def column(name: str, arguments: argparse.Namespace) -> dict[str, str]:
    """Trains the tokenizers and models on one corpus, and returns the cells by row name."""
    training, test = (Corpus(arguments.folder / f"{name}.{part}.*") for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as folder:
        has_phrases = name in arguments.phrases
        paths = train_all(list(training), arguments.vocab_size, has_phrases, Path(folder))
        whole = whole_after_symbols(load(paths[WORDS]), list(test))
        result = compare_corpus(
            training,
            held_out=test,
            held_out_mb=10,
            others=paths.values(),
            pretrain=arguments.tokens,
            seeds=arguments.seeds,
        )
    measured = dict(zip(paths, result.tokenizers, strict=True))
    cells = {each: cell(measured[each], measured[BPE]) for each in measured}
    return cells | {"Whole after a symbol": f"{whole:.1%}"}


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare tiny models under the trie and BPE.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", help="The corpora.")
    parser.add_argument("--phrases", action="append", default=[], help="Add phrases on this one.")
    parser.add_argument("--vocab-size", type=int, default=32_768)
    parser.add_argument("--tokens", type=int, default=2_500_000, help="What each model reads.")
    parser.add_argument("--seeds", type=int, default=3, choices=range(2, 11))
    arguments = parser.parse_args()
    for name in arguments.names:
        cells = column(name, arguments)
        print_table("Against BPE", [name], {label: [text] for label, text in cells.items()})


if __name__ == "__main__":
    main()
