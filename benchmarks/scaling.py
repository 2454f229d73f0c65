"""Measure how the time on one thread grows with hard inputs and with many added tokens.

python benchmarks/scaling.py corpus/english.*.jsonl.xz
"""

import argparse
import functools
import pickle
import random
import string
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import print_table, read_corpora, seconds, use_one_thread

use_one_thread()

from transformers import AutoTokenizer  # noqa: E402

from hf_trie_tokenizer import Tokenizer, TrieTokenizer, build, convert  # noqa: E402

GPT2 = "openai-community/gpt2"


def seconds_per_byte(tokenizer: Tokenizer, texts: list[str]) -> float:
    size = sum(len(text.encode()) for text in texts)
    return seconds(lambda: tokenizer.tokenize_batch(texts, allow_special=True), 7) / size


def hard_inputs(gpt2: Tokenizer, texts: list[str]) -> None:
    """Prints the time per byte on worst-case inputs, relative to that on ordinary text."""
    nfc = convert(GPT2, normalization="nfc")
    inputs: dict[str, tuple[Tokenizer, Callable[[int], str]]] = {
        "Spaces, then `x`, with GPT-2": (gpt2, lambda n: " " * n + "x"),
        "Random digits, with GPT-2": (
            gpt2,
            lambda n: "".join(random.Random(0).choices(string.digits, k=n)),
        ),
        "`a` repeated, with the pieces `a` and 127 `a` + `b`": (
            build(["a", "a" * 127 + "b"]),
            "a".__mul__,
        ),
        "The same with 1,023 `a` + `b`": (build(["a", "a" * 1023 + "b"]), "a".__mul__),
        "One run of combining marks out of order, under NFC": (
            nfc,
            lambda n: "a" + "\u0301\u0323" * (n // 4),
        ),
    }
    usual = seconds_per_byte(gpt2, texts)
    print("| Time a byte, over that of the corpus with GPT-2 | 1 MB | 10 MB |\n|---|---|---|")
    for name, (tokenizer, make_text) in inputs.items():
        ratios = (seconds_per_byte(tokenizer, [make_text(size)]) / usual for size in (10**6, 10**7))
        print(f"| {name} |", " | ".join(f"{ratio:.1f}" for ratio in ratios), "|")


def added_tokens(gpt2: Tokenizer, texts: list[str]) -> None:
    """Prints the time to add, save and load 20,000 tokens, and their effect on encoding speed."""
    rng = random.Random(0)
    kinds = {
        "`<extra_N>`": [f"<extra_{number}>" for number in range(20_000)],
        "Random words of 6 to 12 letters": [
            "".join(rng.choices(string.ascii_lowercase, k=rng.randint(6, 12)))
            for _ in range(20_000)
        ],
    }
    print(
        "\n| 20,000 added tokens | `add_tokens` | `save_pretrained` | `from_pretrained` "
        "| Core speed kept | `tokenizer(texts)` speed kept |"
    )
    print("|---" * 6 + "|")
    for name, tokens in kinds.items():
        print(f"| {name} |", " | ".join(_added_token_cells(gpt2, tokens, texts)), "|")


def _added_token_cells(gpt2: Tokenizer, tokens: list[str], texts: list[str]) -> list[str]:
    before, after = (TrieTokenizer.from_core(gpt2, model_max_length=2**40) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        times = [
            seconds(lambda: after.add_tokens(tokens)),
            seconds(lambda: after.save_pretrained(folder)),
            seconds(lambda: AutoTokenizer.from_pretrained(folder)),
        ]
    relative_speeds = [
        seconds_per_byte(gpt2, texts) / seconds_per_byte(after.core, texts),
        seconds(lambda: before(texts[:1000]), 7) / seconds(lambda: after(texts[:1000]), 7),
    ]
    return [*(f"{each:.2f} s" for each in times), *(f"{each:.0%}" for each in relative_speeds)]


def against_stock(gpt2: Tokenizer, texts: list[str]) -> None:
    """Prints the times of jobs that could be quadratic, at two sizes, beside the stock class.

    Each job first does its setup, which is not timed, and then returns the function to time.
    """
    whole = " ".join(texts)

    def look_ups(tokenizer: Any, scale: int) -> Callable[[], object]:
        encoded = tokenizer(whole[: 21_000 * scale])
        return lambda: [encoded.char_to_token(at) for at in range(0, 21_000 * scale, 5)]

    def word_ids(tokenizer: Any, scale: int) -> Callable[[], object]:
        encoded = tokenizer([whole[100 * n : 100 * n + 100] for n in range(30_000 * scale)])
        return lambda: [encoded.word_ids(row) for row in range(30_000 * scale)]

    def pickling(tokenizer: Any, scale: int) -> Callable[[], object]:
        long = [whole[40_000 * n : 40_000 * (n + 1)] for n in range(16 * scale)]
        return functools.partial(pickle.dumps, tokenizer(long, truncation=True, max_length=512))

    def adding(tokenizer: Any, scale: int) -> Callable[[], object]:
        return lambda: [
            *(tokenizer.add_tokens(f"<{n}>") for n in range(1000 * scale)),
            tokenizer("a"),
        ]

    jobs = {
        "4,200 `char_to_token` in 21 KB": look_ups,
        "`word_ids` of 30,000 rows": word_ids,
        "Pickling 16 texts of 40 KB, cut to 512 tokens": pickling,
        "1,000 single `add_tokens`": adding,
    }
    makers = (
        functools.partial(TrieTokenizer.from_core, gpt2, model_max_length=2**40),
        functools.partial(AutoTokenizer.from_pretrained, GPT2, model_max_length=2**40),
    )
    # This builds the table of token names beforehand, since that cost is paid only once.
    makers[0]()("a").tokens()
    table = {
        name: [f"{seconds(job(make(), scale)):.3f}" for scale in (1, 10) for make in makers]
        for name, job in jobs.items()
    }
    print_table("Seconds", ["Ours", "Stock", "Ours, at ten times the size", "Stock"], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="+", type=Path, help="JSONL files of ordinary text")
    texts = [
        text for corpus in read_corpora(parser.parse_args().corpus).values() for text in corpus
    ]
    warnings.simplefilter("ignore", UserWarning)
    gpt2 = convert(GPT2)
    hard_inputs(gpt2, texts)
    added_tokens(gpt2, texts)
    against_stock(gpt2, texts)


if __name__ == "__main__":
    main()
