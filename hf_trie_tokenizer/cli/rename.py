"""Defines `hf-trie rename`, which renames special or added tokens and keeps their ids."""

from pathlib import Path
from typing import Annotated

import typer

from .config_options import without_none
from .options import JsonOption, OutOption, TokenizerOption, open_tokenizer
from .output import write_facts, write_json
from .replacing import Destination, OverwriteOption


def rename(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="OLD NEW...", help="Each token's present name, followed by its new name."
        ),
    ],
    out: OutOption,
    tokenizer: TokenizerOption = None,
    special: Annotated[
        bool | None,
        typer.Option(help="Make the tokens special, so that ordinary text cannot give their ids."),
    ] = None,
    lstrip: Annotated[
        bool | None, typer.Option(help="Let the tokens absorb the whitespace before them.")
    ] = None,
    rstrip: Annotated[
        bool | None, typer.Option(help="Let the tokens absorb the whitespace after them.")
    ] = None,
    single_word: Annotated[
        bool | None, typer.Option(help="Match the tokens only as whole words.")
    ] = None,
    normalized: Annotated[
        bool | None, typer.Option(help="Match the tokens after normalization, and not before.")
    ] = None,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Rename special or added tokens, as a new version with the same size and ids.

    Shards stay valid, and the chat template gets the new names. A flag that you leave out keeps
    each token's present setting.
    """
    if len(names) % 2:
        raise ValueError("give names in pairs, such as: hf-trie rename '<|reserved_1|>' '<think>'")
    pairs = dict(zip(names[::2], names[1::2], strict=True))
    if 2 * len(pairs) < len(names):
        raise ValueError("a token is listed twice: give each one new name")
    old = open_tokenizer(tokenizer)
    flags = without_none(
        special=special,
        lstrip=lstrip,
        rstrip=rstrip,
        single_word=single_word,
        normalized=normalized,
    )
    new = old.rename(pairs, **flags)
    Destination(out, overwrite, Path(tokenizer) if tokenizer else None).save(new)
    if as_json:
        write_json(
            {
                "size": len(new),
                "version": new.version,
                "fingerprint": new.fingerprint,
                "parent_fingerprint": new.parent_fingerprint,
                "ids": {name: new.id(name) for name in pairs.values()},
            }
        )
        return
    write_facts(
        {
            "Renamed": ", ".join(f"{a} to {b} (id {new.id(b)})" for a, b in pairs.items()),
            "Size": f"{len(new):,} ids, as before",
            "Version": new.version,
            "Fingerprint": new.fingerprint,
            "Saved to": out,
        }
    )
