"""Defines `hf-trie shard`, which tokenizes a corpus into shards for training."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.definition import Definition
from ..support.display import count_with_noun
from ..tokenizer import built_in_like, engine_of
from .corpus_options import CorpusFlags
from .options import JsonOption, ProgressOption, TokenizerOption, open_tokenizer, parse_token_count
from .output import write_facts, write_json


def shard(
    *,
    inputs: Annotated[list[str], typer.Argument(help="The corpus: files, folders, globs or URLs.")],
    # This is a `str` because a `Path` would turn a URL into a local name.
    out: Annotated[str, typer.Option("--out", "-o", help="The folder for the shards.")],
    tokenizer: TokenizerOption = None,
    format: Annotated[
        str,
        typer.Option(
            help="The format of the shards: megatron, datatrove, nanogpt, llmc or parquet."
        ),
    ] = "megatron",
    shard_size: Annotated[
        str, typer.Option(help="The most tokens in a shard, such as 500000, 100M or 2B.")
    ] = "100M",
    validation: Annotated[
        float, typer.Option(help="The share of documents to hold out, such as 0.001.")
    ] = 0.0,
    seed: Annotated[int, typer.Option(help="The seed that chooses the held-out documents.")] = 0,
    bos: Annotated[
        bool | None,
        typer.Option(
            "--bos/--no-bos",
            help="Start each document with BOS. By default the tokenizer's template decides.",
        ),
    ] = None,
    eos: Annotated[
        bool, typer.Option("--eos/--no-eos", help="End each document with the end token.")
    ] = True,
    end_token: Annotated[
        str | None,
        typer.Option(
            help="The token that ends a document. The default is the end token that was saved "
            "with the tokenizer, or else EOS."
        ),
    ] = None,
    bits: Annotated[
        int | None,
        typer.Option(help="The bits of each id, 16 or 32. The default is the fewest that fit."),
    ] = None,
    allow_special: Annotated[
        bool,
        typer.Option(
            "--allow-special", help="Read text that spells a special token as that token."
        ),
    ] = False,
    corpus_flags: CorpusFlags,
    workers: Annotated[
        int | None,
        typer.Option(help="How many worker processes to use. The default is one for each core."),
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Run on the Ray cluster at this address, which may be auto."
        ),
    ] = None,
    progress: ProgressOption = None,
    as_json: JsonOption = False,
    tokenizer_name: Annotated[
        str | None,
        typer.Option(help="For datatrove: the folder or Hub name that nanotron is to load."),
    ] = None,
) -> None:
    """Tokenize a corpus into shards for training. Run it again to resume."""
    from .. import shards

    size = parse_token_count(shard_size, "--shard-size counts tokens, such as 500000, 100M or 2B")
    corpus = corpus_flags.open(inputs)
    chosen = None if tokenizer is None else open_tokenizer(tokenizer)
    manifest = shards.shard(
        corpus,
        out,
        tokenizer=chosen,
        format=format,
        shard_size=size,
        validation=validation,
        seed=seed,
        bos=bos,
        eos=eos,
        end_token=end_token,
        bits=bits,
        allow_special=allow_special,
        workers=workers,
        ray=ray,
        progress=progress,
        tokenizer_name=tokenizer_name,
    )
    if as_json:
        write_json(manifest)
    else:
        maker = None if chosen is None else engine_of(chosen).definition
        write_facts(summary(Path(out), manifest, maker) | {"Saved to": out})


def summary(
    folder: Path, manifest: dict[str, Any], maker: Definition | None = None
) -> dict[str, str]:
    """Returns the labelled lines that `shard` and `inspect` print for a folder of shards.

    `maker` is the tokenizer that made the shards. If it is not given, the folder's copy is read.
    """
    from ..shards.manifest import marker_text, read_tokenizer_definition

    options, inputs = manifest["options"], manifest["inputs"]
    maker = maker or read_tokenizer_definition(folder, manifest)
    tokenizer = f"{len(maker.vocabulary):,} ids, version {maker.version}, {maker.fingerprint}"
    if built_in_like(maker) is not None:
        tokenizer = f"the built-in one, {tokenizer}"
    size = sum(file["bytes"] for file in inputs)
    facts = {
        "Input": f"{count_with_noun(len(inputs), 'file')}, {count_with_noun(size, 'byte')}",
        "Tokenizer": tokenizer,
        "Format": f"{options['format']}, {options['bits']} bits an id",
    }
    for name, role in (("Start token", "bos"), ("End token", "eos")):
        text = marker_text(maker, options[role])
        facts[name] = f"{text} (id {options[role]})" if text else "none"
    for name, split in manifest["splits"].items():
        counts = split | {"shards": len(split["shards"])}
        facts[name.capitalize()] = ", ".join(
            count_with_noun(counts[f"{noun}s"], noun) for noun in ("document", "token", "shard")
        )
    for name in ("skipped", "changed"):
        causes = (f"{cause}: {count:,}" for cause, count in manifest[name].items())
        facts[name.capitalize()] = "; ".join(causes) or "nothing"
    return facts
