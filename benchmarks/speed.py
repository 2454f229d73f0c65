"""Time us beside the other tokenizers, in one run, on one thread, and check the ids that are timed.

python benchmarks/speed.py corpus/*.jsonl.xz
"""

import argparse
import gc
import time
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from timing import read_corpora, use_one_thread

use_one_thread()

from suites import SUITES, Contender, Suite  # noqa: E402


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)
    checksums: list[int] = field(
        default_factory=list
    )  # One for each document, from the first pass.
    wrong: set[int] = field(default_factory=set)


def run_pass(contender: Contender, texts: list[str], batch_size: int, result: Result) -> None:
    tokenizer, seconds = contender.load(), 0.0
    is_first = not result.seconds
    starts = range(0, len(texts), batch_size)
    for start in starts if contender.has_seen_text else ():
        contender.encode(tokenizer, texts[start : start + batch_size])
    gc.collect()
    for start in starts:
        batch = texts[start : start + batch_size]
        began = time.perf_counter()
        output = contender.encode(tokenizer, batch)
        seconds += time.perf_counter() - began
        for number, (text, row) in enumerate(
            zip(batch, contender.rows(output), strict=True), start
        ):
            checksum = zlib.crc32(np.ascontiguousarray(row, np.int32))
            if is_first:
                result.checksums.append(checksum)
            if checksum != result.checksums[number] or (
                is_first and contender.check and not contender.check(text, row)
            ):
                result.wrong.add(number)
        del output
    result.seconds.append(seconds)


def run_suite(suite: Suite, texts: list[str], passes: int, patience: float) -> dict[str, Result]:
    """Passes alternate between contenders, so that a noisy moment does not fall on one alone."""
    results = {contender.name: Result() for contender in suite.contenders}
    for _ in range(passes):
        for contender in suite.contenders:
            if sum(results[contender.name].seconds) < patience:
                run_pass(contender, texts, suite.batch_size, results[contender.name])
    for contender in suite.contenders:
        if contender.same_as:
            pairs = zip(
                results[contender.name].checksums, results[contender.same_as].checksums, strict=True
            )
            results[contender.name].wrong |= {
                number for number, (a, b) in enumerate(pairs) if a != b
            }
    return results


def report(
    suite: Suite, corpora: dict[str, list[str]], results: dict[str, dict[str, Result]]
) -> None:
    baseline = next(contender.name for contender in suite.contenders if contender.is_ours)
    print(f"\n{suite.title}.\nMB/s, and in brackets how many times as fast {baseline} is.\n")
    print("| |", " | ".join(corpora), "| Documents with unexpected ids |")
    print("|---" * (len(corpora) + 2) + "|")
    for contender in sorted(suite.contenders, key=lambda contender: not contender.is_ours):
        cells = []
        for name, texts in corpora.items():
            best, ours = (min(results[name][who].seconds) for who in (contender.name, baseline))
            rate = sum(len(text.encode()) for text in texts) / best / 1e6
            ratio = (
                ""
                if contender.name == baseline
                else f" ({best / ours:.{2 if best < 10 * ours else 0}f})"
            )
            cells.append(f"{rate:.{1 if rate < 10 else 0}f}{ratio}")
        wrong = sum(len(results[name][contender.name].wrong) for name in corpora)
        verdict = f"{wrong:,}" if contender.check or contender.same_as else "sets the standard"
        print(f"| {contender.name} |", " | ".join(cells), f"| {verdict} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="+", type=Path, help="JSONL files, plain, .gz or .xz")
    parser.add_argument("--field", default="text")
    parser.add_argument("--suite", action="append", choices=SUITES, help="default: all")
    parser.add_argument("--passes", type=int, default=5, help="the best counts")
    parser.add_argument(
        "--patience",
        type=float,
        default=8,
        help="seconds after which a contender gets no more passes",
    )
    arguments = parser.parse_args()
    corpora = read_corpora(arguments.corpus, arguments.field)
    gc.freeze()
    for name in arguments.suite or SUITES:
        suite = SUITES[name]([text for texts in corpora.values() for text in texts])
        inputs = {corpus: suite.cut(texts) for corpus, texts in corpora.items()}
        results = {
            corpus: run_suite(suite, texts, max(1, arguments.passes), arguments.patience)
            for corpus, texts in inputs.items()
        }
        report(suite, inputs, results)
        if any(
            each[c.name].wrong for each in results.values() for c in suite.contenders if c.is_ours
        ):
            raise SystemExit("Our ids are wrong, so these figures mean nothing.")


if __name__ == "__main__":
    main()
