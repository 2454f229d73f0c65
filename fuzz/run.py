"""Fuzz the kernel with atheris, or replay the findings that are named. Takes libFuzzer's flags."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import atheris

from tests.helpers import use_kernel

_DEFAULT_FLAGS = ["-timeout=30", "-rss_limit_mb=2048", "-max_len=16384", "-print_final_stats=1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--kernel", required=True, help="the build that scripts/sanitize makes")
    parser.add_argument("--cpu-seconds", type=float, default=float("inf"), help="when to stop")
    parser.add_argument("--work", type=Path, help="the folder for the corpus and the findings")
    options, flags = parser.parse_known_args()
    use_kernel(options.kernel)
    from . import kernel  # Only now, or it would load the installed build.

    # libFuzzer replays files that it is given, and then takes no corpus.
    if not any(map(os.path.isfile, flags)):
        work = options.work or Path(tempfile.mkdtemp(prefix="fuzz-"))
        (work / "corpus").mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(kernel.seeds()):
            (work / "corpus" / f"seed-{number}").write_bytes(seed)
        flags = [f"-artifact_prefix={work}/", *flags, str(work / "corpus")]
        print(f"The corpus and the findings are in {work}", flush=True)
    runs, start = 0, time.process_time()

    def check(data: bytes) -> None:
        nonlocal runs
        runs += 1
        kernel.check(data)
        # libFuzzer's own limit counts wall time, which says little on a busy machine.
        if (spent := time.process_time() - start) > options.cpu_seconds:
            print(f"{runs:,} runs in {spent:.0f} CPU seconds, and no finding", flush=True)
            os._exit(0)

    atheris.Setup([sys.argv[0], *_DEFAULT_FLAGS, *flags], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
