"""hf-trie rename"""

from pathlib import Path
from typing import Annotated

import typer

from .config_options import given
from .options import JsonOption, OutOption, TokenizerOption, open_tokenizer
from .output import write_facts, write_json
from .replacing import Destination, OverwriteOption


def rename(
    names: Annotated[
        list[str], typer.Argument(metavar="OLD NEW...", help="Each token, then its new name.")
    ],
    out: OutOption,
    tokenizer: TokenizerOption = None,
    special: Annotated[
        bool | None, typer.Option(help="Whether they are control, which data cannot spell.")
    ] = None,
    lstrip: Annotated[bool | None, typer.Option(help="Whether they take space before.")] = None,
    rstrip: Annotated[bool | None, typer.Option(help="Whether they take space after.")] = None,
    single_word: Annotated[
        bool | None, typer.Option(help="Whether they match only as whole words.")
    ] = None,
    normalized: Annotated[
        bool | None, typer.Option(help="Whether they match after normalization.")
    ] = None,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Rename special or added tokens, as a new version with the same size and ids.

    Shards stay valid, and the chat template follows. Each token keeps the flags that are not given.
    """
    if len(names) % 2:
        raise ValueError("give names in pairs, such as: hf-trie rename '<|reserved_1|>' '<think>'")
    pairs = dict(zip(names[::2], names[1::2], strict=True))
    if 2 * len(pairs) < len(names):
        raise ValueError("a token is listed twice: give each one new name")
    old = open_tokenizer(tokenizer)
    flags = given(special=special, lstrip=lstrip, rstrip=rstrip)
    new = old.rename(pairs, **flags, **given(single_word=single_word, normalized=normalized))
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
