"""Time `hf-trie shard` and gigatoken on each corpus format, in CPU time, beside a lower bound.

    python benchmarks/formats.py corpus/*.train.jsonl.xz

A corpus is cut into documents of up to 4,000 characters, which get a few other fields. It is stored
as four identical files in each format. The lower bound, or "floor", is the time of the work that no
implementation can avoid: decompressing with isal, zstd or pyarrow, our own matching, and writing
the ids once.
"""

import argparse
import gzip
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet
from huggingface_hub import snapshot_download
from isal import igzip
from timing import print_table, read_corpora

from hf_trie_tokenizer import Tokenizer, convert
from hf_trie_tokenizer.shards import verify

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

GPT2 = "openai-community/gpt2"
EOS = 50_256
FILES, CHARACTERS, ROW_GROUP, BLOCK_BYTES = 4, 4000, 1000, 2**20
FORMATS = ("jsonl", "jsonl.zst", "jsonl.gz", "parquet")

# gigatoken encodes one file at a time, which spares it the page faults of holding all ids at once.
GIGATOKEN = """
import sys, awkward, gigatoken, numpy
gpt2, out, *paths = sys.argv[1:]
tokenizer = gigatoken.Tokenizer(gpt2)
for number, path in enumerate(paths):
    if path.endswith(".parquet"):
        source = gigatoken.ParquetFileSource([path], column="text")
    else:
        source = gigatoken.JsonlFileSource([path], field="text")
    rows = tokenizer.encode_files(source, parallel=False)
    awkward.to_numpy(rows.layout.content).astype("<u2").tofile(f"{out}/{number}.ids")
    numpy.asarray(rows.layout.offsets).astype("<i8").tofile(f"{out}/{number}.bounds")
"""


def records_of(texts: list[str]) -> list[dict[str, object]]:
    """Cuts the texts into documents, and gives each the extra fields of a typical web corpus."""
    parts = (text[at : at + CHARACTERS] for text in texts for at in range(0, len(text), CHARACTERS))
    return [
        {"id": f"doc-{n}", "url": f"https://example.org/{n}", "text": text, "score": n % 97 / 97}
        for n, text in enumerate(parts)
    ]


def store(records: list[dict[str, object]], format: str, folder: Path) -> list[Path]:
    """Writes the records to `FILES` identical files in one format, and returns their paths."""
    paths = [folder / f"part-{number}.{format}" for number in range(FILES)]
    if format == "parquet":
        table = pa.Table.from_pylist(records)
        pa.parquet.write_table(table, paths[0], row_group_size=ROW_GROUP, compression="snappy")
    else:
        compressors = {
            "jsonl": bytes,
            "jsonl.zst": zstd.compress,
            "jsonl.gz": lambda d: gzip.compress(d, 6),
        }
        paths[0].write_bytes(
            compressors[format](b"".join(orjson.dumps(r) + b"\n" for r in records))
        )
    for path in paths[1:]:
        shutil.copy(paths[0], path)
    return paths


def cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def decompress(path: Path) -> None:
    """Reads the file with the library for its format, and discards the content."""
    if path.suffix == ".parquet":
        for _ in pa.parquet.ParquetFile(path).iter_batches(
            250, columns=["text"], use_threads=False
        ):
            pass
        return
    with {".gz": igzip.open, ".zst": zstd.open}.get(path.suffix, open)(path, "rb") as file:
        while file.read(BLOCK_BYTES):
            pass


def matching_and_writing(core: Tokenizer, texts: pa.Array, folder: Path) -> float:
    """Returns the CPU seconds to tokenize the texts of one file and to write their ids.

    The batches are small, so that they stay in the CPU cache, as they do in `shard`.
    """
    parts = [texts[at : at + 250] for at in range(0, len(texts), 250)]
    blocks = [core.tokenize_batch(part, threads=1).ids.astype("<u2") for part in parts]

    def work() -> None:
        for part in parts:
            core.tokenize_batch(part, threads=1)
        with (folder / "floor").open("wb") as file:
            file.writelines(blocks)

    seconds = min(cpu_seconds(work) for _ in range(3))
    (folder / "floor").unlink()
    return seconds


def run(command: list[object], out: Path) -> tuple[float, float]:
    """Runs a command, and returns its CPU seconds, workers included, and its wall-clock seconds."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.sync()  # Flushing first keeps the previous run's pending writes out of this run's time.
    before, began = sum(os.times()[2:4]), time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return sum(os.times()[2:4]) - before, time.perf_counter() - began


def check_shards(out: Path, core: Tokenizer, texts: pa.Array) -> None:
    """Exits unless the shards hold the ids of `FILES` copies of the texts, each ending in EOS."""
    batch = core.tokenize_batch(texts)
    expected = np.insert(batch.ids, batch.bounds[1:], EOS).astype("<u2")
    shards = verify(out)["splits"]["train"]["shards"]
    found = (np.fromfile(out / shard["files"][0]["name"], "<u2") for shard in shards)
    checksums = [0, 0]
    for side, blocks in enumerate([found, itertools.repeat(expected, FILES)]):
        for block in blocks:
            checksums[side] = zlib.crc32(block, checksums[side])
    if checksums[0] != checksums[1]:
        raise SystemExit("Our ids are wrong, so these figures mean nothing.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--format", action="append", choices=FORMATS, help="default: all")
    parser.add_argument("--passes", type=int, default=3, help="the best counts")
    arguments = parser.parse_args()
    gpt2 = snapshot_download(GPT2, allow_patterns=["config.json", "tokenizer*.json"])
    with warnings.catch_warnings(action="ignore"):
        core = convert(gpt2)

    for name, documents in read_corpora(arguments.corpora).items():
        records, rows = records_of(documents), {}
        texts = pa.array([record["text"] for record in records], pa.large_string())
        with tempfile.TemporaryDirectory() as scratch:
            folder, out = Path(scratch), Path(scratch, "out")
            core.save(folder / "tokenizer")
            base = matching_and_writing(core, texts, folder)
            for format in arguments.format or FORMATS:
                paths = store(records, format, folder)
                ours = [sys.executable, "-m", "hf_trie_tokenizer", "shard", "--out", out]
                ours += ["--tokenizer", folder / "tokenizer"]
                commands = [
                    [sys.executable, "-c", GIGATOKEN, gpt2, out, *paths],
                    [*ours, paths[0], "--workers", 1],
                    [*ours, paths[0], "--workers", 2],
                    [*ours, *paths, "--workers", 1],
                ]
                passes = [[run(each, out) for each in commands] for _ in range(arguments.passes)]
                (peer, _), (_, one_core), (_, two_cores), (own, _) = np.min(passes, axis=0)
                check_shards(out, core, texts)
                floor = FILES * base + sum(
                    cpu_seconds(lambda p=path: decompress(p)) for path in paths
                )
                figures = [own, peer, peer / own, floor, own / floor, one_core / two_cores]
                rows[format] = [f"{figure:.2f}" for figure in figures]
                for path in paths:
                    path.unlink()
        columns = ["Our CPU seconds", "gigatoken's", "Times as fast", "Floor", "Over the floor"]
        title = f"{name}, {FILES} times {texts.nbytes / 1e6:.0f} MB"
        print_table(title, [*columns, "A second core's gain on one file"], rows)


if __name__ == "__main__":
    main()
