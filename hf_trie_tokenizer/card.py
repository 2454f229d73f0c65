"""A Hub-style card for any tokenizer."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from .core.config import POLICIES, ROLES
from .core.definition import Definition
from .core.facts import describe
from .support.files import read_limited, write_atomically
from .tokenizer import Tokenizer, TokenizerLike, as_tokenizer, engine_of
from .training.measures import Measures, measure
from .training.texts import read_parts

__all__ = ["write_card"]

_FILE_NAMES = ("README.md", "TOKENIZER.md")
_FRONT_MATTER = """---
library_name: transformers
tags:
- tokenizer
- hf-trie-tokenizer
---
"""
_LISTED_TOKENS = 24
_LISTED_VERSIONS = 10


def write_card(
    tokenizer: TokenizerLike,
    folder: str | os.PathLike[str],
    *,
    corpora: Mapping[str, Iterable[str]] | None = None,
) -> Path:
    """Write a Hub-style card that describes a tokenizer, and return its path.

    The card is README.md, or TOKENIZER.md beside a README that is not an unedited card of ours.

    Args:
        tokenizer: A `Tokenizer`, a `TrieTokenizer` or a saved folder.
        folder: Where to write it.
        corpora: Texts by name, which are measured now. Without them the card has no figures.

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
    paths = [Path(folder, name) for name in _FILE_NAMES]
    if (path := next(filter(_may_replace, paths), None)) is None:
        raise FileExistsError(
            f"{folder} has a {' and a '.join(_FILE_NAMES)} that were written or edited by hand. "
            "To get a card, move one away."
        )
    name = path.resolve().parent.name
    card = f"{_FRONT_MATTER}\n# {_code(name)}\n\n{sections(core, corpora or {})}\n"
    card += _how_to_load(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _sealed(card.encode()))
    return path


def sections(tokenizer: Tokenizer, corpora: Mapping[str, Iterable[str]]) -> str:
    definition = engine_of(tokenizer).definition
    facts = describe(definition)
    lost = "; ".join(facts["losses"])
    lines = [
        f"Greedy longest-prefix matching on a trie, with {facts['size']:,} ids.",
        f"A round trip loses {lost}." if lost else "Every text comes back exactly.",
        "",
        "## Policies",
        "",
        *(f"- {name}: {_code(facts[name])}" for name in (*POLICIES, "template", "pair_template")),
        f"- Longest piece: {facts['longest_piece']:,} bytes",
        f"- Chat template: {'yes' if facts['chat_template'] else 'no'}",
        *_special_tokens(tokenizer, facts["special_tokens"]),
        *_lineage(definition),
        *_figures({n: measure(tokenizer, read_parts(texts, None)) for n, texts in corpora.items()}),
    ]
    return "\n".join(lines) + "\n"


def _special_tokens(tokenizer: Tokenizer, ids: dict[str, int]) -> list[str]:
    lines = ["", "## Special tokens", ""] if ids else []
    listed = 0
    for text, id_ in ids.items():
        roles = [role for role in ROLES if getattr(tokenizer.config, role) == text]
        if roles or (listed < _LISTED_TOKENS and not re.fullmatch(r"<\|reserved_\d+\|>", text)):
            lines.append(f"- {id_}: {_code(text)}" + (f" ({', '.join(roles)})" if roles else ""))
            listed += 1
    return lines + [f"- {len(ids) - listed:,} reserved or other ones"] * (listed < len(ids))


def _lineage(definition: Definition) -> list[str]:
    lines = ["", "## Lineage", "", "| Version | Ids | Fingerprint |", "|---|---|---|"]
    for version in range(definition.version, 0, -1)[:_LISTED_VERSIONS]:
        then = definition.at_version(version)
        lines.append(f"| {version} | {len(then.vocabulary):,} | `{then.fingerprint}` |")
    return lines


def _figures(measured: dict[str, Measures]) -> list[str]:
    lines = ["", "## Measured", ""]
    lines += [
        "| Text | Bytes | Tokens | Bytes a token | Word ends inside a token |",
        "|---" * 5 + "|",
    ]
    for name, found in measured.items():
        if not found.bytes:
            raise ValueError(f"the corpus {name!r} holds no text to measure")
        cell = _code(name).replace("|", r"\|")
        lines.append(
            f"| {cell} | {found.bytes:,} | {found.tokens:,} | {found.bytes_per_token:.2f} "
            f"| {found.share_inside_tokens:.1%} |"
        )
    return lines if measured else []


def _how_to_load(name: str) -> str:
    return f"""## How to load

With the `hf_trie_tokenizer` package installed, give this folder's path or its name on the Hub:

```python
import hf_trie_tokenizer
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({json.dumps(name)})
```
"""


def _code(value: object) -> str:
    """A code span, in which any text stays text."""
    is_plain = isinstance(value, str) and value and value.isprintable() and value == value.strip()
    text = str(value) if is_plain else json.dumps(value)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _sealed(card: bytes) -> bytes:
    checksum = hashlib.sha256(card).hexdigest()[:16]
    return card + f"\n<!-- Generated, and never replaced once edited: {checksum} -->\n".encode()


def _may_replace(path: Path) -> bool:
    # Readme.md and readme.md are the same file as ours on some systems.
    others = path.parent.glob("*") if path.parent.is_dir() else ()
    if any(o.name != path.name and o.name.lower() == path.name.lower() for o in others):
        return False
    if not os.path.lexists(path):
        return True
    found = read_limited(path).replace(b"\r\n", b"\n") if path.is_file() else b""
    return _sealed(found.rpartition(b"\n<!--")[0]) == found
