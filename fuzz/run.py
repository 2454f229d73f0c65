"""Fuzz one target with atheris: python fuzz/run.py TARGET [libFuzzer flags]

HF_TRIE_KERNEL names another build of the kernel, such as one with a sanitizer.
"""

import argparse
import hashlib
import importlib
import os
import random
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from fuzz import target_names
from fuzz._mutation import Mutator

_DEFAULT_FLAGS = ["-timeout=30", "-rss_limit_mb=2048", "-max_len=16384", "-print_final_stats=1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("target", choices=target_names())
    parser.add_argument("--cpu-seconds", type=float, default=float("inf"), help="when to stop")
    parser.add_argument("--keep-going", action="store_true", help="do not stop at an exception")
    parser.add_argument("--work", type=Path, help="the folder for the corpus and the findings")
    options, flags = parser.parse_known_args()
    work = options.work or Path(tempfile.mkdtemp(prefix=f"fuzz-{options.target}-"))
    (work / "corpus").mkdir(parents=True, exist_ok=True)
    print(f"The corpus and the findings are in {work}", flush=True)

    import atheris  # type: ignore[import-untyped,import-not-found,unused-ignore]

    # Python's own finders go first: atheris cannot instrument what an editable install's loads.
    sys.meta_path.sort(key=lambda finder: not isinstance(finder, type))
    # The package imports some modules late, so the whole run is inside.
    # Another build of the kernel reports its own branches, and Python's would only slow it.
    kernel = os.environ.get("HF_TRIE_KERNEL")
    with nullcontext() if kernel else atheris.instrument_imports(include=["hf_trie_tokenizer"]):
        if kernel:
            importlib.import_module("tests.helpers").use_kernel(kernel)
        target = importlib.import_module(f"fuzz.{options.target}")
        seeds = target.seeds()
        for number, seed in enumerate(seeds):
            (work / "corpus" / f"seed-{number}").write_bytes(seed)
        mutator = Mutator(seeds)

        def mutate(data: bytes, max_size: int, seed: int) -> bytes:
            changed = mutator.by_structure(data, random.Random(seed)) if seed % 4 else None
            return (changed or atheris.Mutate(data, max_size))[:max_size]

        # libFuzzer replays files that it is given, and then takes no corpus.
        corpus = [] if any(map(os.path.isfile, flags)) else [str(work / "corpus")]
        arguments = [sys.argv[0], *_DEFAULT_FLAGS, f"-artifact_prefix={work}/", *flags, *corpus]
        check = _watched(target.check, work, options.cpu_seconds, options.keep_going)
        atheris.Setup(arguments, check, custom_mutator=mutate)
        atheris.Fuzz()


def _watched(
    check: Callable[[bytes], None], work: Path, cpu_seconds: float, keep_going: bool
) -> Callable[[bytes], None]:
    """libFuzzer counts only wall time, and stops at the first finding."""
    findings: set[str] = set()
    runs, start = 0, time.process_time()

    def watched(data: bytes) -> None:
        nonlocal runs
        runs += 1
        try:
            check(data)
        except Exception as error:
            if not keep_going:
                raise
            if (name := _name_of(error)) not in findings:
                findings.add(name)
                (work / name).write_bytes(data)
                print(f"Finding: {work / name}\n{traceback.format_exc()}", flush=True)
        if (spent := time.process_time() - start) > cpu_seconds:
            print(f"{runs:,} runs in {spent:.0f} CPU seconds, {len(findings)} findings", flush=True)
            os._exit(bool(findings))

    return watched


def _name_of(error: BaseException) -> str:
    """The same for errors of one type that were raised by way of the same lines."""
    errors = [each for each in (error, error.__cause__) if each]
    places = [(f.name, f.lineno) for e in errors for f in traceback.extract_tb(e.__traceback__)]
    return f"{type(error).__name__}-{hashlib.sha256(repr(places).encode()).hexdigest()[:8]}"


if __name__ == "__main__":
    main()
