"""Writes a Hub-style card, in Markdown, that describes a tokenizer."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from .formats.cards import CARD_FILES, code_span, description, read_unedited_card, with_checksum
from .support.files import write_atomically
from .tokenizer import Tokenizer, TokenizerLike, as_tokenizer, engine_of
from .training.measures import Measures, measure
from .training.texts import read_parts

__all__ = ["write_card"]

_FRONT_MATTER = """---
library_name: transformers
tags:
- tokenizer
- hf-trie-tokenizer
---
"""


def write_card(
    tokenizer: TokenizerLike,
    folder: str | os.PathLike[str],
    *,
    corpora: Mapping[str, Iterable[str]] | None = None,
) -> Path:
    """Write a Hub-style card that describes a tokenizer, and return its path.

    The card is written to README.md. If that file exists and is not an unedited card from this
    function, the card is written to TOKENIZER.md instead.

    Args:
        tokenizer: A `Tokenizer`, a `TrieTokenizer` or a saved folder.
        folder: The folder to write the card into.
        corpora: A mapping from names to documents, on which the tokenizer is measured. Without
            it the card has no figures.

    Raises:
        FileExistsError: If both names are taken by files that someone wrote or edited.

    Example:
        >>> load().save("my-trie")
        >>> write_card("my-trie", "my-trie", corpora={"Greetings": ["Hello world"]}).name
        'README.md'
    """
    core = as_tokenizer(tokenizer)
    if not isinstance(corpora, Mapping | None):
        raise TypeError('corpora must give texts by name, such as {"news": texts}')
    paths = [Path(folder, name) for name in CARD_FILES]
    if (path := next(filter(_may_replace, paths), None)) is None:
        raise FileExistsError(
            f"{folder} has a {' and a '.join(CARD_FILES)} that were written or edited by hand. "
            "To get a card, move one away."
        )
    name = path.resolve().parent.name
    card = f"{_FRONT_MATTER}\n# {code_span(name)}\n\n{sections(core, corpora or {})}\n"
    card += _how_to_load(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, with_checksum(card.encode()))
    return path


def sections(tokenizer: Tokenizer, corpora: Mapping[str, Iterable[str]]) -> str:
    """Returns the body of a card: the description, and the figures for `corpora` if any."""
    measured = {
        name: measure(tokenizer, read_parts(texts, None)) for name, texts in corpora.items()
    }
    return description(engine_of(tokenizer).definition) + "".join(
        f"{line}\n" for line in _measured_section(measured)
    )


def _measured_section(measured: dict[str, Measures]) -> list[str]:
    """Returns the lines of the section with the figures, or no lines if nothing was measured."""
    if not measured:
        return []
    lines = [
        "",
        "## Measured",
        "",
        "| Text | Bytes | Tokens | Bytes a token | Word ends inside a token |",
        "|---|---|---|---|---|",
    ]
    for name, found in measured.items():
        if not found.bytes:
            raise ValueError(f"the corpus {name!r} holds no text to measure")
        cell = code_span(name).replace("|", r"\|")
        lines.append(
            f"| {cell} | {found.bytes:,} | {found.tokens:,} | {found.bytes_per_token:.2f} "
            f"| {found.share_inside_tokens:.1%} |"
        )
    return lines


def _how_to_load(name: str) -> str:
    return f"""## How to load

With the `hf_trie_tokenizer` package installed, give this folder's path or its name on the Hub:

```python
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({json.dumps(name)})
```
"""


def _may_replace(path: Path) -> bool:
    """Returns whether `path` is free, or holds a generated card that nobody has edited."""
    # On a file system that ignores case, writing README.md would overwrite a user's readme.md.
    others = path.parent.glob("*") if path.parent.is_dir() else ()
    if any(o.name != path.name and o.name.lower() == path.name.lower() for o in others):
        return False
    if not os.path.lexists(path):
        return True
    return read_unedited_card(path) is not None
