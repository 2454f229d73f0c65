"""Time `PackedDataset` beside Megatron's `GPTDataset`, on 100 million documents.

    python benchmarks/mixing.py

This needs Linux, megatron-core, and 5 GB of disk for the indexes. The ids are in sparse files.

Both datasets shuffle the same documents for one epoch, and serve samples at random indexes, as
`Trainer` asks for them. Ours reads shards of the default size. Megatron gets its fastest setting:
one file, so that it blends nothing, with no attention mask, no resetting of positions and no
read-ahead. Each row of the table is measured in its own process, on one core.

"First" is the speed on pages that have not been read before. "Again" is the best of three more
passes over the same samples, which leaves out the file system. "Peak" is the rise in resident
memory up to the first sample, mapped files included. "Held" is the rise in private memory by the
end.
"""

import argparse
import itertools
import mmap
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from timing import in_new_process, megabytes, print_table, use_one_thread

SHARD_TOKENS = 100_000_000
WEIGHTS = {"web": 0.7, "code": 0.25, "maths": 0.05}


def write_shards(folder: Path, lengths: np.ndarray, shard_tokens: int, id_: int = 0) -> None:
    """Writes Megatron shards whose documents have the given lengths, and whose ids are all `id_`.

    A real run of `shard` on a tiny file supplies the manifest, whose splits are then replaced. The
    checksums are left empty, since this benchmark never verifies them.
    """
    from hf_trie_tokenizer.shards import formats, manifest, shard
    from hf_trie_tokenizer.shards.writing.description import describe_splits

    (scratch_file := folder.with_suffix(".txt")).write_text("Hello")
    description, entries, ends = shard(scratch_file, folder), [], lengths.cumsum(dtype=np.int64)
    cuts = ends.searchsorted(np.arange(shard_tokens, ends[-1], shard_tokens))
    for number, part in enumerate(np.split(lengths, cuts)):
        tokens, names = int(part.sum()), [f"train/{number:06}{end}" for end in (".bin", ".idx")]
        with (folder / names[0]).open("wb") as file:
            file.write(np.full(tokens if id_ else 0, id_, "<u2").tobytes())
            file.truncate(2 * tokens)
        part.tofile(scratch_file)
        opener = lambda: scratch_file.open("rb")  # noqa: E731
        content = formats.Content("", formats.id_dtype(16), len(part), tokens, opener, opener)
        with (folder / names[1]).open("wb") as file:
            file.writelines(formats.FORMATS["megatron"][".idx"](content))
        files = [{"name": n, "bytes": (folder / n).stat().st_size, "sha256": ""} for n in names]
        entries.append({"documents": len(part), "tokens": tokens, "files": files})
    scratch_file.unlink()
    description |= describe_splits({"train": entries})
    (folder / manifest.FILE_NAME).write_bytes(manifest.dumps(description))


def write_corpus(root: Path, documents: int, mean: int) -> int:
    """Writes the three sources, and a one-file copy of the largest for Megatron.

    Returns the number of tokens in the largest source. The lengths of the documents are log-normal,
    as they are on the web.
    """
    lengths = np.random.default_rng(0).lognormal(np.log(mean) - 0.5, 1, documents)
    lengths = lengths.astype("<i4") + 1
    write_shards(root / "web", lengths, SHARD_TOKENS)
    write_shards(root / "single", lengths, 2**62)
    for id_, name in enumerate(["code", "maths"], 1):
        write_shards(root / name, lengths[: 100_000 // id_], SHARD_TOKENS, id_)
    return int(lengths.sum(dtype=np.int64))


def ours(root: Path, folders: Any, length: int, options: dict[str, Any]) -> Callable[[], Any]:
    """Returns a function that builds a `PackedDataset` from one folder, or from weighted ones."""
    from hf_trie_tokenizer.shards import PackedDataset

    given = root / folders if isinstance(folders, str) else {root / n: folders[n] for n in folders}
    return lambda: PackedDataset(given, length=length, seed=1, **options)


def megatron(root: Path, length: int) -> Callable[[], Any]:
    """Returns a function that builds Megatron's dataset, so that its imports are not timed."""
    with warnings.catch_warnings(action="ignore"):
        from megatron.core.datasets.blended_megatron_dataset_builder import (
            BlendedMegatronDatasetBuilder,
        )
        from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
        from megatron.core.tokenizers import MegatronTokenizer

    config = GPTDatasetConfig(
        random_seed=1,
        sequence_length=length,
        blend=([str(root / "single/train/000000")], None),
        split="100,0,0",
        path_to_cache=str(root / "cache"),
        tokenizer=MegatronTokenizer.from_pretrained(
            metadata_path={"library": "null"}, vocab_size=32768
        ),
        reset_position_ids=False,
        reset_attention_mask=False,
        eod_mask_loss=False,
        create_attention_mask=False,
    )
    builder = BlendedMegatronDatasetBuilder(GPTDataset, [None] * 3, lambda: True, config)

    def build() -> Any:
        dataset = builder.build()[0]
        # Read-ahead is turned off, as in `PackedDataset`. Otherwise it would fill the memory with
        # the sparse file's zeros.
        dataset.dataset.bin_reader._bin_buffer_mmap.base.madvise(mmap.MADV_RANDOM)  # noqa: SLF001
        return dataset

    return build


def measure(
    prepare: Callable[..., Any], arguments: tuple[Any, ...], samples: int, cpu: bool
) -> Any:
    """Builds one dataset and reads from it, and returns its start-up time, speed and memory."""
    use_one_thread()
    make, clock = prepare(*arguments), time.process_time if cpu else time.perf_counter
    key = "input_ids" if prepare is ours else "tokens"
    resident, private, began = megabytes("VmRSS"), megabytes("RssAnon"), clock()
    dataset = make()
    length = len(dataset[0][key])
    result = {"ready": clock() - began, "peak": megabytes("VmHWM") - resident}
    indexes = np.random.default_rng(1).integers(len(dataset), size=samples).tolist()
    rates = []
    for _ in range(4):
        began = clock()
        tokens = sum(len(dataset[index][key]) for index in indexes)
        rates.append(tokens / (clock() - began))
        assert tokens == samples * length
    result |= {"first": rates[0], "again": max(rates[1:]), "held": megabytes("RssAnon") - private}
    if prepare is ours:
        # Each source has an id of its own, so this counts what was really served.
        start = itertools.islice(dataset, samples)
        counts = sum(np.bincount(sample[key], minlength=len(WEIGHTS)) for sample in start)
        result |= {"shares": counts / counts.sum(), "epochs": list(dataset.epochs.values())}
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--documents", type=int, default=100_000_000)
    parser.add_argument("--mean", type=int, default=500, help="tokens in a document")
    parser.add_argument("--length", type=int, default=2048, help="tokens in a sample")
    parser.add_argument("--samples", type=int, default=5000, help="how many to time")
    parser.add_argument("--folder", help="where to put the files for a while")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is busy")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.folder) as name:
        root, length = Path(name), arguments.length
        tokens = in_new_process(write_corpus, root, arguments.documents, arguments.mean)
        # The last two rows read the same files as the first, so no "First" speed is shown for them.
        runs = {
            "`PackedDataset`": (ours, (root, "web", length, {})),
            "Megatron's `GPTDataset`": (megatron, (root, length)),
            "`PackedDataset`, with `position_ids`": (
                ours,
                (root, "web", length, {"position_ids": True}),
            ),
            "`PackedDataset`, three sources": (ours, (root, WEIGHTS, length, {"tokens": tokens})),
        }
        results = {
            title: in_new_process(measure, *run, arguments.samples, arguments.cpu_time)
            for title, run in runs.items()
        }
    print_table(
        f"{arguments.documents:,} documents, {tokens:,} tokens",
        [
            *("Ready, s", "Peak bytes a document", "Held bytes a document"),
            *("First, M tokens/s", "Again, M tokens/s"),
        ],
        {
            title: [
                f"{each['ready']:.1f}",
                *(f"{each[key] * 1e6 / arguments.documents:.1f}" for key in ("peak", "held")),
                f"{each['first'] / 1e6:.1f}" if row < 2 else "",
                f"{each['again'] / 1e6:.1f}",
            ]
            for row, (title, each) in enumerate(results.items())
        },
    )
    *_, mixed = results.values()
    print_table(
        "Source",
        ["Weight", f"Share of the first {arguments.samples:,} samples", "Epochs"],
        {
            name: [f"{weight:.2%}", f"{share:.2%}", f"{epochs:,.2f}"]
            for (name, weight), share, epochs in zip(
                WEIGHTS.items(), mixed["shares"], mixed["epochs"], strict=True
            )
        },
    )


if __name__ == "__main__":
    main()
