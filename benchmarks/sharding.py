"""Time `hf-trie shard` beside other ways from JSONL to ids on disk, as whole processes.

python benchmarks/sharding.py corpus/*.jsonl.xz
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import tokenizers
from huggingface_hub import snapshot_download
from timing import read_corpora

from hf_trie_tokenizer import convert
from hf_trie_tokenizer.shards import verify

GPT2 = "openai-community/gpt2"
EOS = 50_256
# A peer's ids are compared with those of `tokenizers` on about this many documents.
BPE_SAMPLE = 200

# Each peer is a Python program. Its arguments are the input file, the output folder, a folder with
# GPT-2's files, and the number of cores.
GIGATOKEN = """
import sys, awkward, gigatoken, numpy
source, out, gpt2, _ = sys.argv[1:]
rows = gigatoken.Tokenizer(gpt2).encode_files(gigatoken.JsonlFileSource([source], field="text"))
awkward.to_numpy(rows.layout.content).astype("<u2").tofile(out + "/ids")
numpy.asarray(rows.layout.offsets).astype("<i8").tofile(out + "/bounds")
"""
DATASETS = """
import sys, datasets, transformers
source, out, gpt2, cores = sys.argv[1:]
tokenizer = transformers.AutoTokenizer.from_pretrained(gpt2)
# With its default chunks, the loader fails on the longest documents.
options = {"split": "train", "cache_dir": out + "/cache", "chunksize": 2**28}
datasets.load_dataset("json", data_files=source, **options).map(
    lambda batch: tokenizer(batch["text"], return_attention_mask=False),
    batched=True,
    remove_columns=["text"],
    cache_file_name=out + "/ids.arrow",
    num_proc=%s,
)
"""


@dataclass(frozen=True)
class Contender:
    """Describes one program that turns a JSONL file into ids on disk."""

    name: str
    command: Callable[[Path, Path], list[object]]  # This takes the input and the output folder.
    # This tells whether an output folder holds the ids of the given texts.
    check: Callable[[Path, list[str]], bool]


@dataclass
class Result:
    megabytes: float
    runs: list[float] = field(default_factory=list)
    cpu_seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs)


def contenders(scratch: Path, cores: int) -> dict[str, Contender]:
    gpt2 = snapshot_download(GPT2, allow_patterns=["config.json", "tokenizer*.json"])
    with warnings.catch_warnings(action="ignore"):
        core = convert(gpt2)
    core.save(scratch / "tokenizer")
    stock = tokenizers.Tokenizer.from_file(f"{gpt2}/tokenizer.json")

    def ours(source: Path, out: Path) -> list[object]:
        command = [sys.executable, "-m", "hf_trie_tokenizer", "shard", source]
        return [*command, "--tokenizer", scratch / "tokenizer", "--out", out, "--workers", cores]

    def peer(code: str) -> Callable[[Path, Path], list[object]]:
        return lambda source, out: [sys.executable, "-c", code, source, out, gpt2, cores]

    def check_ours(out: Path, texts: list[str]) -> bool:
        expected = {
            text: zlib.crc32(np.append(core.tokenize_batch([text]).ids, EOS).astype("<u2"))
            for text in set(texts)
        }
        return list(map(zlib.crc32, megatron_rows(out))) == [expected[text] for text in texts]

    def check_peer(read: Callable[[Path], Iterable[np.ndarray]]) -> Callable[..., bool]:
        """Returns a check that all rows decode to their texts, and a sample has the stock ids."""

        def check(out: Path, texts: list[str]) -> bool:
            step = max(1, len(texts) // BPE_SAMPLE)
            return all(
                core.detokenize(row) == text
                and (number % step or row.tolist() == stock.encode(text).ids)
                for number, (row, text) in enumerate(zip(read(out), texts, strict=True))
            )

        return check

    return {
        "ours": Contender("hf-trie shard", ours, check_ours),
        "gigatoken": Contender("gigatoken", peer(GIGATOKEN), check_peer(gigatoken_rows)),
        "threads": Contender(
            "datasets.map, threads", peer(DATASETS % None), check_peer(arrow_rows)
        ),
        "processes": Contender(
            "datasets.map, processes", peer(DATASETS % "int(cores)"), check_peer(arrow_rows)
        ),
    }


def megatron_rows(out: Path) -> Iterator[np.ndarray]:
    """Yields the ids of each document in our shards. An index file has a header of 34 bytes."""
    for shard in verify(out)["splits"]["train"]["shards"]:
        ids, index = (out / file["name"] for file in shard["files"])
        lengths = np.fromfile(index, "<i4", shard["documents"], offset=34)
        yield from np.split(np.fromfile(ids, "<u2"), lengths.cumsum()[:-1])


def gigatoken_rows(out: Path) -> list[np.ndarray]:
    return np.split(np.fromfile(out / "ids", "<u2"), np.fromfile(out / "bounds", "<i8")[1:-1])


def arrow_rows(out: Path) -> Iterator[np.ndarray]:
    for path in sorted(out.glob("ids*.arrow")):
        with pa.ipc.open_stream(str(path)) as stream:
            yield from (row.values.to_numpy() for row in stream.read_all()["input_ids"])


def write_jsonl(path: Path, texts: list[str], size: float | None) -> list[str]:
    """Writes a JSONL file of about `size` bytes, and returns the texts that it holds.

    The texts are sampled evenly or repeated to reach that size. Without a size, each is written
    once.
    """
    lines = [json.dumps({"text": text}, ensure_ascii=False).encode() + b"\n" for text in texts]
    share = size / sum(map(len, lines)) if size else 1
    count = max(1, round(share * len(lines)))
    chosen = [n * len(lines) // count if share < 1 else n % len(lines) for n in range(count)]
    with path.open("wb") as file:
        file.writelines(lines[number] for number in chosen)
    return [texts[number] for number in chosen]


def run(command: list[object], out: Path, result: Result, *, is_timed: bool) -> None:
    """Runs the command once, and records in `result` either its times or its peak memory.

    One run never gives both, because polling the memory takes processor time.
    """
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.sync()  # Flushing first keeps the previous run's pending writes out of this run's time.
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
    for name in ("RAYON_NUM_THREADS", "TOKENIZERS_PARALLELISM", "OMP_NUM_THREADS"):
        environment.pop(name, None)  # Each of these would limit a peer, or Arrow, to one thread.
    with tempfile.TemporaryFile() as log:
        before, began = os.times(), time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        while not is_timed and process.poll() is None:
            result.peak_bytes = max(result.peak_bytes, resident_bytes(process.pid))
            time.sleep(0.01)
        if process.wait():
            log.seek(0)
            raise SystemExit(f"a run failed:\n{log.read().decode(errors='replace')}")
    if is_timed:
        result.runs.append(time.perf_counter() - began)
        result.cpu_seconds.append(sum(os.times()[2:4]) - sum(before[2:4]))


def resident_bytes(pid: int) -> int:
    """Returns the resident memory of a process and its workers. Shared pages count for each."""
    try:
        root = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (root, *root.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def measure(
    source: Path, texts: list[str], entrants: list[Contender], passes: int, watch: bool
) -> list[Result]:
    """Runs the contenders in turns, checks the output of each one's last run, and prints a table.

    With `watch`, each contender first gets an extra run, which measures its peak memory.
    """
    out, megabytes = source.with_name("out"), source.stat().st_size / 1e6
    results = [Result(megabytes) for _ in entrants]
    for number in range(0 if watch else 1, passes + 1):
        for entrant, result in zip(entrants, results, strict=True):
            run(entrant.command(source, out), out, result, is_timed=number > 0)
            if number == passes and not entrant.check(out, texts):
                raise SystemExit(f"{entrant.name} wrote wrong ids")
    print(f"{megabytes:,.1f} MB, {len(texts):,} documents, median of {passes}\n")
    print("| | Seconds | Range | CPU seconds | MB/s | Peak MB |\n|---|---|---|---|---|---|")
    for entrant, result in zip(entrants, results, strict=True):
        cells = [
            entrant.name,
            f"{result.seconds:.2f}",
            f"{min(result.runs):.2f} to {max(result.runs):.2f}",
            f"{statistics.median(result.cpu_seconds):.2f}",
            f"{megabytes / result.seconds:,.1f}",
            f"{result.peak_bytes / 1e6:,.0f}" if watch else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--megabytes", type=float, default=1000, help="of the large input")
    parser.add_argument("--part", type=float, default=0.03, help="the share that datasets.map gets")
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--scratch", help="a folder on the disk to test; it needs thrice the input")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.cores])
    cores, size, passes = len(os.sched_getaffinity(0)), arguments.megabytes * 1e6, arguments.passes
    texts = [text for corpus in read_corpora(arguments.corpora).values() for text in corpus if text]

    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        source, entrants = Path(folder, "corpus.jsonl"), contenders(Path(folder), cores)

        def table(title, size, names, passes, watch=True) -> list[Result]:
            print(f"\n{title}: ", end="")
            chosen = [entrants[name] for name in names.split()]
            return measure(source, write_jsonl(source, texts, size), chosen, passes, watch)

        print(f"GPT-2's vocabulary, {cores} cores. The peers run BPE, and add no EOS or checksum.")
        once, rival_once = table("The corpora once through", None, "ours gigatoken", 2 * passes + 1)
        large, rival = table("The corpora repeated", size, "ours gigatoken", passes)
        (small,) = table("A tenth of that", size / 10, "ours", passes)
        manifest = verify(source.with_name("out"))
        idle = table("Start-up alone", 50_000, "threads processes", 1)
        parts = table("A part", size * arguments.part, "threads processes", 1, watch=False)

    # `datasets.map` ran on only a part of the input. Its time is scaled up to the whole, except for
    # the start-up time, which is counted once.
    stock = min(
        start.seconds + (part.seconds - start.seconds) * large.megabytes / part.megabytes
        for start, part in zip(idle, parts, strict=True)
    )
    is_measurable = all(p.seconds > 1.5 * s.seconds for s, p in zip(idle, parts, strict=True))
    lead = (
        f"{stock / large.seconds:.1f} times its speed ({stock:,.0f} s)"
        if is_measurable
        else "unknown, as start-up took most of its time: raise --part"
    )
    tokens_a_second = manifest["tokens"] / small.megabytes * large.megabytes / large.seconds
    print(
        f"\nAgainst the faster datasets.map, scaled to {large.megabytes:,.0f} MB: {lead}",
        f"Against gigatoken, once through: {rival_once.seconds / once.seconds:.2f} times",
        f"Against gigatoken, repeated: {rival.seconds / large.seconds:.2f} times",
        f"Peak memory: {small.peak_bytes / 1e6:.0f} MB for {small.megabytes:,.0f} MB of input, "
        f"{large.peak_bytes / 1e6:.0f} MB for {large.megabytes:,.0f} MB",
        f"Estimate, at {tokens_a_second / 1e6:.0f} million tokens a second: a trillion tokens take "
        f"{1e12 / tokens_a_second / 3600:.1f} hours on {cores} cores",
        sep="\n",
    )


if __name__ == "__main__":
    main()
