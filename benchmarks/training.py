"""Train at one size on each corpus, and count held-out tokens against BPE from `tokenizers`.

    python benchmarks/training.py CORPUS_FOLDER

The folder holds NAME.train.* and NAME.test.* for each corpus.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import print_table

from hf_trie_tokenizer import Tokenizer, train
from hf_trie_tokenizer.compare import rivals
from hf_trie_tokenizer.corpus import Corpus
from hf_trie_tokenizer.training.digits import default_group_size
from hf_trie_tokenizer.training.measures import measure

BPE, UNSPLIT, WORDS, PHRASES = "BPE", "BPE, no word split", "Trie, words", "Trie, phrases"
TRAINERS: dict[str, Callable[[Any, int], Any]] = {
    BPE: lambda texts, size: rivals.train_bpe(texts, size, default_group_size(size)),
    UNSPLIT: lambda texts, size: rivals.train_bpe(
        texts, size, default_group_size(size), split=rivals.LINES
    ),
    WORDS: lambda texts, size: train(texts, size, phrases=False),
    PHRASES: lambda texts, size: train(texts, size, phrases=True),
}


def count_tokens(tokenizer: Any, texts: list[str]) -> int:
    """Returns the number of tokens in the texts, after checking that they decode exactly."""
    if isinstance(tokenizer, Tokenizer):
        rows = tokenizer.tokenize_batch(texts).tolist()
        decoded = list(map(tokenizer.detokenize, rows))
    else:
        rows = [row.ids for row in tokenizer.encode_batch_fast(texts)]
        decoded = tokenizer.decode_batch(rows)
    if decoded != texts:
        raise SystemExit("a tokenizer loses text, so its count means nothing")
    return sum(map(len, rows))


def column_for_corpus(
    name: str, path: Path, tests: dict[str, list[str]], size: int
) -> dict[str, str]:
    """Trains every tokenizer on one corpus, and returns its cells of the table by row name."""
    training = list(Corpus(path))
    trained = {each: trainer(training, size) for each, trainer in TRAINERS.items()}
    bpe, own = trained[BPE], tests[name]
    bpe_tokens = {test: count_tokens(bpe, texts) for test, texts in tests.items()}
    cells = {"BPE, bytes a token": f"{len(''.join(own).encode()) / bpe_tokens[name]:.2f}"}
    for each in (PHRASES, UNSPLIT, WORDS):
        cells[f"Fewer tokens: {each}"] = (
            f"{1 - count_tokens(trained[each], own) / bpe_tokens[name]:.1%}"
        )
    for each in (PHRASES, UNSPLIT, WORDS):
        for test, texts in tests.items():
            gain = ""
            if test != name:
                gain = f"{1 - count_tokens(trained[each], texts) / bpe_tokens[test]:.1%}"
            cells[f"Fewer tokens on {test}: {each}"] = gain
    for each in (PHRASES, WORDS):
        found = measure(trained[each], ((text.encode(), True) for text in own))
        cells[f"Word ends inside a token: {each}"] = f"{found.share_inside_tokens:.1%}"
    return cells


def print_columns(columns: dict[str, dict[str, str]]) -> None:
    labels = next(iter(columns.values()))
    rows = {label: [column[label] for column in columns.values()] for label in labels}
    print_table("Trained on", list(columns), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare training with BPE's.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--vocab-size", type=int, default=32_000)
    arguments = parser.parse_args()
    paths = {path.name.partition(".")[0]: path for path in arguments.folder.glob("*.train.*")}
    if not (paths := dict(sorted(paths.items()))):
        raise SystemExit(f"{arguments.folder} has no file named NAME.train.*")
    try:
        tests = {name: list(Corpus(arguments.folder / f"{name}.test.*")) for name in paths}
    except (OSError, ValueError) as error:
        raise SystemExit(str(error)) from None

    size = arguments.vocab_size
    print_columns(
        {name: column_for_corpus(name, path, tests, size) for name, path in paths.items()}
    )


if __name__ == "__main__":
    main()
