"""Time this package beside other tokenizers, in one run on one thread, and check all ids.

pip install --no-deps --target newer 'tokenizers>=1'
NEWER_TOKENIZERS=newer python benchmarks/speed.py corpus/*.jsonl.xz
"""

import argparse
import bisect
import functools
import gc
import itertools
import re
import time
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from timing import print_table, read_corpora, use_one_thread

use_one_thread()

from contenders import Contender, Suite  # noqa: E402
from suites import SUITES  # noqa: E402

WARM_UP_SECONDS = 0.1  # A contender with no cache to fill is warmed up for only this long.


@dataclass
class Workload:
    """Holds the texts of one corpus, divided so that no timed document is used for warming up."""

    timed: list[str]
    warm_up: list[str]

    @functools.cached_property
    def as_sentences(self) -> "Workload":
        """Splits the texts into sentences.

        Only a third of the timed documents are used, since the stock class is slow on short texts.
        """
        return Workload(sentences(self.timed[::3]), sentences(self.warm_up))


@dataclass
class Result:
    """Collects one contender's time for each pass, and the indexes of texts with wrong ids."""

    seconds: list[float] = field(default_factory=list)
    checksums: list[int] = field(default_factory=list)  # There is a checksum of each text's ids.
    wrong: set[int] = field(default_factory=set)


def sentences(texts: list[str]) -> list[str]:
    parts = (re.split(r"(?<=[.!?。।])\s+|\n\s*\n", text) for text in texts)
    return [sentence for each in parts for sentence in each if sentence.strip()]


def first_bytes(texts: list[str], size: float) -> list[str]:
    """Returns the leading texts, up to and including the one that reaches `size` bytes."""
    ends = list(itertools.accumulate(len(text.encode()) for text in texts))
    return texts[: bisect.bisect_left(ends, size) + 1]


def batches(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def warmed_up(contender: Contender, suite: Suite, work: Workload) -> Any:
    """Loads a new tokenizer for the contender, and runs it on the warm-up text."""
    tokenizer = contender.load()
    deadline = time.perf_counter() + WARM_UP_SECONDS
    for start in range(0, len(work.warm_up), 64):
        contender.encode(tokenizer, suite.prepare(work.warm_up[start : start + 64]))
        if not contender.has_cache and time.perf_counter() > deadline:
            break
    return tokenizer


def run_pass(contender: Contender, suite: Suite, work: Workload, result: Result) -> None:
    """Times one pass over the texts, and adds it to `result`. The first pass also checks the ids.

    Each pass loads a new tokenizer, so that no cache has seen the timed text.
    """
    texts = batches(work.timed, suite.batch_size)
    inputs, encode = list(map(suite.prepare, texts)), contender.encode
    tokenizer, seconds, is_first = warmed_up(contender, suite, work), 0.0, not result.seconds
    gc.collect()
    for batch, given in zip(texts, inputs, strict=True):
        began = time.perf_counter()
        output = encode(tokenizer, given)
        seconds += time.perf_counter() - began
        if is_first:
            for text, row in zip(batch, contender.rows(output), strict=True):
                if contender.check and not contender.check(text, row):
                    result.wrong.add(len(result.checksums))
                result.checksums.append(zlib.crc32(np.ascontiguousarray(row, np.int32)))
        del output
    result.seconds.append(seconds)


def run_suite(suite: Suite, work: Workload, passes: int, patience: float) -> dict[str, Result]:
    """Runs the passes of every contender on one corpus, and compares ids that must be equal.

    The contenders take turns, so that a noisy moment does not affect just one of them. A contender
    gets no more passes once its timed calls have taken `patience` seconds in all.
    """
    results = {contender.name: Result() for contender in suite.contenders}
    for _ in range(passes):
        for contender in suite.contenders:
            if sum(results[contender.name].seconds) < patience:
                run_pass(contender, suite, work, results[contender.name])
    for contender in suite.contenders:
        if contender.same_as:
            own, standard = results[contender.name], results[contender.same_as]
            pairs = enumerate(zip(own.checksums, standard.checksums, strict=True))
            own.wrong |= {number for number, (a, b) in pairs if a != b}
    return results


def report(suite: Suite, works: dict[str, Workload], results: dict[str, dict[str, Result]]) -> None:
    """Prints the table of one suite, and exits if any of our own ids were wrong."""
    contenders = sorted(suite.contenders, key=lambda contender: not contender.is_ours)
    table: dict[str, list[str]] = {contender.name: [] for contender in contenders}
    for corpus, work in works.items():
        size, ours = len("".join(work.timed).encode()), results[corpus][contenders[0].name]
        for name, cells in table.items():
            best = min(results[corpus][name].seconds)
            rate, ratio = size / best / 1e6, best / min(ours.seconds)
            lead = f" ({ratio:.{2 if ratio < 10 else 0}f})" if name != contenders[0].name else ""
            cells.append(f"{rate:.{1 if rate < 10 else 0}f}{lead}")
    print_table(suite.title, list(works), table)
    for contender in contenders:
        if wrong := sum(len(each[contender.name].wrong) for each in results.values()):
            print(f"\n{contender.name} gave unexpected ids for {wrong:,} texts.")
            if contender.is_ours:
                raise SystemExit("Our ids are wrong, so these figures mean nothing.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="+", type=Path, help="any files that Corpus reads")
    parser.add_argument("--field", default="text")
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument("--timed-mb", type=float, default=6, help="from each corpus's start")
    parser.add_argument("--warm-up-mb", type=float, default=100, help="from the rest, at most")
    parser.add_argument("--passes", type=int, default=5, help="the best counts")
    parser.add_argument("--patience", type=float, default=2, help="seconds: then no more passes")
    arguments = parser.parse_args()
    corpora = {}
    for name, texts in read_corpora(arguments.corpus, arguments.field).items():
        timed = first_bytes(texts, arguments.timed_mb * 1e6)
        corpora[name] = Workload(
            timed, first_bytes(texts[len(timed) :], arguments.warm_up_mb * 1e6)
        )
        print(f"{name}: warmed up on {len(''.join(corpora[name].warm_up).encode()) / 1e6:.0f} MB")
    print("Cells are MB/s, and in brackets how many times as fast the first row is.")
    for name in arguments.suite or SUITES:
        suite = SUITES[name]()
        works = {
            c: work.as_sentences if suite.on_sentences else work for c, work in corpora.items()
        }
        gc.freeze()
        results = {
            corpus: run_suite(suite, work, max(1, arguments.passes), arguments.patience)
            for corpus, work in works.items()
        }
        report(suite, works, results)


if __name__ == "__main__":
    main()
