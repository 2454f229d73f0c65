"""Handles the tokenizer name in a `.ds.metadata` file, which nanotron uses to load it."""

import os
from pathlib import Path

from ...core.growth import compatibility
from ...formats import trie_vocab
from ...support.naming import is_url
from ...tokenizer import Tokenizer, engine_of


def name_in_metadata(tokenizer: Tokenizer, name: str | None) -> str:
    """Returns the user's name for the tokenizer, or else a name made from its fingerprint."""
    return name or f"hf-trie:{tokenizer.fingerprint}"


def checked_name(tokenizer: Tokenizer, given: str | os.PathLike[str] | None) -> str | None:
    """Validates the option `tokenizer_name`, and returns it as a string, or None.

    If the name is a folder with a saved tokenizer, the shards must be valid under that tokenizer. A
    name that does not exist is accepted, because it may be uploaded later or be on another machine.
    """
    if given is None:
        return None
    name = os.fspath(given)
    # Readers of the metadata strip the line, and split it at `|`.
    is_readable = name and name == name.strip() and name.isprintable() and "|" not in name
    if not is_readable or is_url(name) or Path(name).is_file():
        raise ValueError(
            "the tokenizer's name must be a folder or a Hub name for AutoTokenizer, such as "
            "my-shards/tokenizer. It cannot be a file or a URL, or hold a | or a line break."
        )
    if (saved := Path(name, trie_vocab.FILE_NAME)).is_file():
        verdict = compatibility(engine_of(tokenizer).definition, trie_vocab.read(saved))
        if not verdict.is_valid:
            raise ValueError(
                f"the shards would not be valid under {name}: {verdict.reason}. Name the "
                "tokenizer that makes them, or a later version."
            )
    return name
