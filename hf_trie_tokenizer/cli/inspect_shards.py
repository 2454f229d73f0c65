"""Implements `hf-trie inspect` for a folder of shards."""

import shlex
from pathlib import Path
from typing import Any

import typer

from ..support.display import count_with_noun
from ..support.errors import checked_int
from .options import open_tokenizer
from .output import write_facts, write_json
from .shard import summary

_MAX_MEGATRON_DATASETS = 32_766  # Megatron numbers the datasets of a blend in an int16.


def inspect_shards(folder: Path, reader: str | None, length: int | None, as_json: bool) -> None:
    """Verifies a folder of shards, and prints its summary.

    `reader` names a tokenizer under which the shards must be valid, or else the exit status is 1.
    With a sequence `length`, the output also has the arguments for Megatron.
    """
    from ..shards.manifest import read_manifest
    from ..shards.verification import tokenizer_compatibility, verify

    core = None if reader is None else open_tokenizer(reader)
    # A wrong --length is reported before the checksums are verified, which can take long.
    blends = {} if length is None else _megatron_blends(folder, read_manifest(folder), length)
    manifest = verify(folder)
    verdict = None if core is None else tokenizer_compatibility(folder, manifest, core)
    if as_json:
        result = dict(manifest)
        if verdict:
            result |= {"valid": verdict.is_valid, "reason": verdict.reason}
        if blends:
            result["megatron"] = blends
        write_json(result)
    else:
        remarks = ["Every file matches its checksum."]
        if verdict:
            judgement = "valid" if verdict.is_valid else "not valid"
            remarks.append(f"The shards are {judgement} under {reader}: {verdict.reason}.")
        if length:
            remarks += _megatron_advice(blends, length)
        write_facts(summary(folder, manifest), remarks)
    if verdict and not verdict.is_valid:
        raise typer.Exit(1)


def _megatron_blends(folder: Path, manifest: dict[str, Any], length: int) -> dict[str, Any]:
    """Returns, for each split, Megatron's data path and the number of tokens that it leaves out.

    A shard is left out if it is too short for one sample. A sample takes `length` + 1 tokens,
    because the last input token needs a label.
    """
    checked_int(length, "--length", 1)
    if (format := manifest["options"]["format"]) != "megatron":
        raise ValueError(f"--length is for the megatron format, and {folder} holds {format}")
    blends = {}
    for name, split in manifest["splits"].items():
        kept = [shard for shard in split["shards"] if shard["tokens"] > length]
        if len(kept) > _MAX_MEGATRON_DATASETS:
            raise ValueError(
                f"the {name} split has {len(kept):,} shards, and Megatron blends at most "
                f"{_MAX_MEGATRON_DATASETS:,}. Shard again with a larger --shard-size."
            )
        if name == "train" and not kept:
            raise ValueError(
                f"no train shard has the {length + 1:,} tokens that Megatron needs for one sample. "
                "Use a shorter --length, or shard more text with a larger --shard-size."
            )
        blends[name] = {
            "data_path": [str((folder / s["files"][0]["name"]).with_suffix("")) for s in kept],
            "tokens_left_out": split["tokens"] - sum(shard["tokens"] for shard in kept),
        }
    return blends


def _megatron_advice(blends: dict[str, Any], length: int) -> list[str]:
    """Returns the lines that tell the user which arguments to give Megatron."""
    uses = {
        # Any other --split would divide every shard, and a part could be too short for a sample.
        "train": ("Give Megatron --split 100,0,0 and:", "--data-path"),
        "validation": (
            "To validate, drop --split, give that list to --train-data-path instead, and add:",
            "--valid-data-path",
        ),
    }
    lines = []
    for name, blend in blends.items():
        how, flag = uses[name]
        left_out = count_with_noun(blend["tokens_left_out"], "token")
        lines += [
            "",
            f"At length {length:,}, shards too short for a sample leave out {left_out} of {name}.",
        ]
        if blend["data_path"]:
            lines += [how, shlex.join([flag, *blend["data_path"]])]
    return lines
