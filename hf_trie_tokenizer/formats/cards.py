"""Writes the part of a tokenizer's card that describes the tokenizer, and keeps it up to date.

A generated card ends in a seal, which is an HTML comment with a checksum of the card. A save
updates a card only while its seal matches, so a card that someone has edited is never overwritten.
"""

import contextlib
import hashlib
import json
import re
from pathlib import Path

from ..core.config import POLICIES, ROLES
from ..core.definition import Definition
from ..core.facts import describe
from ..support.files import read_limited, write_atomically

CARD_FILES = ("README.md", "TOKENIZER.md")
_OPENING = "Greedy longest-prefix matching on a trie"
_SEAL = "<!-- Generated, and never replaced once edited: "
# In a generated card, group 1 matches the description, and group 2 matches the section of measured
# figures, if there is one.
_SECTIONS = re.compile(rf"^({_OPENING}.*?)(\n## Measured\n.*?)?(?=\n## How to load\n)", re.M | re.S)
_MAX_LISTED_TOKENS = 24
_MAX_LISTED_VERSIONS = 10


def description(definition: Definition) -> str:
    """Returns the Markdown that describes a tokenizer's size, policies, tokens and versions."""
    facts = describe(definition)
    lost = "; ".join(facts["losses"])
    lines = [
        f"{_OPENING}, with {facts['size']:,} ids.",
        f"A round trip loses {lost}." if lost else "Every text comes back exactly.",
        *_conversion_warning(facts["no_drop_in_for"]),
        "",
        "## Policies",
        "",
        *(
            f"- {name}: {code_span(facts[name])}"
            for name in (*POLICIES, "template", "pair_template")
        ),
        f"- Longest piece: {facts['longest_piece']:,} bytes",
        f"- Chat template: {'yes' if facts['chat_template'] else 'no'}",
        *_special_tokens_section(definition, facts["special_tokens"]),
        *_lineage_section(definition),
    ]
    return "\n".join(lines) + "\n"


def _special_tokens_section(definition: Definition, ids: dict[str, int]) -> list[str]:
    """Returns the lines that list the special tokens, given the id of each.

    Every token with a role is listed. Reserved tokens, and other tokens beyond a limit, are only
    counted.
    """
    lines = ["", "## Special tokens", ""] if ids else []
    listed = 0
    for text, id_ in ids.items():
        roles = [role for role in ROLES if getattr(definition.config, role) == text]
        if roles or (listed < _MAX_LISTED_TOKENS and not re.fullmatch(r"<\|reserved_\d+\|>", text)):
            lines.append(
                f"- {id_}: {code_span(text)}" + (f" ({', '.join(roles)})" if roles else "")
            )
            listed += 1
    if listed < len(ids):
        lines.append(f"- {len(ids) - listed:,} reserved or other ones")
    return lines


def _lineage_section(definition: Definition) -> list[str]:
    """Returns the lines of a table of the latest versions, with the newest first."""
    lines = ["", "## Lineage", "", "| Version | Ids | Fingerprint |", "|---|---|---|"]
    for version in range(definition.version, 0, -1)[:_MAX_LISTED_VERSIONS]:
        earlier = definition.at_version(version)
        lines.append(f"| {version} | {len(earlier.vocabulary):,} | `{earlier.fingerprint}` |")
    return lines


def _conversion_warning(source: str | None) -> list[str]:
    """Returns the lines that warn that the ids differ from those of `source`, if one is given."""
    warning = (
        f"It was converted from {code_span(source)}, and gives other ids than that. It is no "
        "drop-in for weights that were trained with the source."
    )
    return ["", warning] if source else []


def code_span(value: object) -> str:
    """Returns a Markdown code span that shows the value, whichever characters it has."""
    is_plain = isinstance(value, str) and value and value.isprintable() and value == value.strip()
    text = str(value) if is_plain else json.dumps(value)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def with_checksum(card: bytes) -> bytes:
    """Returns the card with its seal appended."""
    checksum = hashlib.sha256(card).hexdigest()[:16]
    return card + f"\n{_SEAL}{checksum} -->\n".encode()


def read_unedited_card(path: Path) -> str | None:
    """Returns the text of a generated card without its seal.

    Returns None if the file is missing, is no generated card, or was edited.
    """
    found = _read_card(path)
    card = found.rpartition(b"\n<!--")[0]
    return card.decode() if with_checksum(card) == found else None


def false_cards(folder: Path, definition: Definition) -> list[Path]:
    """Returns the generated cards in `folder` that describe another tokenizer than `definition`.

    A generated card that was edited afterwards counts as correct if it has the right fingerprint.
    """

    def is_outdated(path: Path) -> bool:
        if card := read_unedited_card(path):
            return description(definition) not in card
        content = _read_card(path)
        return _SEAL.encode() in content and definition.fingerprint.encode() not in content

    return [folder / name for name in CARD_FILES if is_outdated(folder / name)]


def refresh_cards(folder: Path, definition: Definition) -> None:
    """Updates the description in each generated card of `folder` that no one has edited.

    The measured figures of a card are kept only if its fingerprint is unchanged, since they depend
    on the ids.
    """
    for path in (folder / name for name in CARD_FILES):
        if (card := read_unedited_card(path)) and (sections := _SECTIONS.search(card)):
            # The first row of the lineage table has the fingerprint that the card was written for.
            fingerprints = re.findall("[0-9a-f]{64}(?=` [|])", sections[1])
            middle = description(definition)
            if sections[2] and fingerprints[:1] == [definition.fingerprint]:
                middle += sections[2]
            if middle != sections[0]:
                new = card[: sections.start()] + middle + card[sections.end() :]
                write_atomically(path, with_checksum(new.encode()))


def _read_card(path: Path) -> bytes:
    """Returns a file's bytes with Unix line endings, or no bytes if the file cannot be read."""
    with contextlib.suppress(OSError, ValueError):
        return read_limited(path).replace(b"\r\n", b"\n") if path.is_file() else b""
    return b""
