"""How time and memory hold up on hard input and with many added tokens. One thread.

python benchmarks/scaling.py corpus/english.*.jsonl.xz
"""

import argparse
import random
import string
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

from timing import megabytes, read_corpora, seconds, use_one_thread

use_one_thread()

from transformers import AutoTokenizer  # noqa: E402

from hf_trie_tokenizer import Tokenizer, TrieTokenizer, build, convert  # noqa: E402


def seconds_a_byte(tokenizer: Tokenizer, texts: list[str]) -> float:
    size = sum(len(text.encode()) for text in texts)
    return seconds(lambda: tokenizer.tokenize_batch(texts, allow_special=True), 7) / size


def hard_inputs(gpt2: Tokenizer, texts: list[str]) -> None:
    nfc = convert("openai-community/gpt2", normalization="nfc")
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
    usual = seconds_a_byte(gpt2, texts)
    print("| Time a byte, over that of the corpus with GPT-2 | 1 MB | 10 MB |\n|---|---|---|")
    for name, (tokenizer, make_text) in inputs.items():
        ratios = (seconds_a_byte(tokenizer, [make_text(size)]) / usual for size in (10**6, 10**7))
        print(f"| {name} |", " | ".join(f"{ratio:.1f}" for ratio in ratios), "|")


def added_tokens(gpt2: Tokenizer, texts: list[str]) -> None:
    chance = random.Random(0)
    kinds = {
        "`<extra_N>`": [f"<extra_{number}>" for number in range(20_000)],
        "Random words of 6 to 12 letters": [
            "".join(chance.choices(string.ascii_lowercase, k=chance.randint(6, 12)))
            for _ in range(20_000)
        ],
    }
    print(
        "\n| 20,000 added tokens | `add_tokens` | `save_pretrained` | `from_pretrained` "
        "| Core speed kept | `tokenizer(texts)` speed kept |"
    )
    print("|---" * 6 + "|")
    for name, tokens in kinds.items():
        print(f"| {name} |", " | ".join(_grow(gpt2, tokens, texts)), "|")


def _grow(gpt2: Tokenizer, tokens: list[str], texts: list[str]) -> list[str]:
    before, after = (TrieTokenizer.from_core(gpt2, model_max_length=2**40) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        times = [
            seconds(lambda: after.add_tokens(tokens)),
            seconds(lambda: after.save_pretrained(folder)),
            seconds(lambda: AutoTokenizer.from_pretrained(folder)),
        ]
    kept = [
        seconds_a_byte(gpt2, texts) / seconds_a_byte(after.core, texts),
        seconds(lambda: before(texts[:1000]), 7) / seconds(lambda: after(texts[:1000]), 7),
    ]
    return [*(f"{each:.2f} s" for each in times), *(f"{each:.0%}" for each in kept)]


def many_words(gpt2: Tokenizer) -> None:
    if sys.platform != "linux":
        return
    resident = []
    for million in range(5):
        for start in range(million * 10**6, (million + 1) * 10**6, 10_000):
            gpt2.tokenize_batch(
                [" ".join(f"w{number:x}" for number in range(start, start + 10_000))]
            )
        resident.append(megabytes("VmRSS"))
    print(
        "\nFrom one to five million different words, "
        f"memory grew by {resident[-1] - resident[0]:.1f} MB."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="+", type=Path, help="JSONL files of ordinary text")
    texts = [
        text for corpus in read_corpora(parser.parse_args().corpus).values() for text in corpus
    ]
    warnings.simplefilter("ignore", UserWarning)
    gpt2 = convert("openai-community/gpt2")
    hard_inputs(gpt2, texts)
    added_tokens(gpt2, texts)
    many_words(gpt2)


if __name__ == "__main__":
    main()
