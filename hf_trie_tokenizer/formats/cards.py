"""The part of a card that follows from the tokenizer, and that every save keeps true."""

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
# The description, and then any measured figures.
_PARTS = re.compile(rf"^({_OPENING}.*?)(\n## Measured\n.*?)?(?=\n## How to load\n)", re.M | re.S)
_LISTED_TOKENS = 24
_LISTED_VERSIONS = 10


def description(definition: Definition) -> str:
    facts = describe(definition)
    lost = "; ".join(facts["losses"])
    lines = [
        f"{_OPENING}, with {facts['size']:,} ids.",
        f"A round trip loses {lost}." if lost else "Every text comes back exactly.",
        *_origin(facts["no_drop_in_for"]),
        "",
        "## Policies",
        "",
        *(
            f"- {name}: {code_span(facts[name])}"
            for name in (*POLICIES, "template", "pair_template")
        ),
        f"- Longest piece: {facts['longest_piece']:,} bytes",
        f"- Chat template: {'yes' if facts['chat_template'] else 'no'}",
        *_special_tokens(definition, facts["special_tokens"]),
        *_lineage(definition),
    ]
    return "\n".join(lines) + "\n"


def _special_tokens(definition: Definition, ids: dict[str, int]) -> list[str]:
    lines = ["", "## Special tokens", ""] if ids else []
    listed = 0
    for text, id_ in ids.items():
        roles = [role for role in ROLES if getattr(definition.config, role) == text]
        if roles or (listed < _LISTED_TOKENS and not re.fullmatch(r"<\|reserved_\d+\|>", text)):
            lines.append(
                f"- {id_}: {code_span(text)}" + (f" ({', '.join(roles)})" if roles else "")
            )
            listed += 1
    return lines + [f"- {len(ids) - listed:,} reserved or other ones"] * (listed < len(ids))


def _lineage(definition: Definition) -> list[str]:
    lines = ["", "## Lineage", "", "| Version | Ids | Fingerprint |", "|---|---|---|"]
    for version in range(definition.version, 0, -1)[:_LISTED_VERSIONS]:
        then = definition.at_version(version)
        lines.append(f"| {version} | {len(then.vocabulary):,} | `{then.fingerprint}` |")
    return lines


def _origin(source: str | None) -> list[str]:
    warning = (
        f"It was converted from {code_span(source)}, and gives other ids than that. It is no "
        "drop-in for weights that were trained with the source."
    )
    return ["", warning] if source else []


def code_span(value: object) -> str:
    """A code span, in which any text stays text."""
    is_plain = isinstance(value, str) and value and value.isprintable() and value == value.strip()
    text = str(value) if is_plain else json.dumps(value)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def sealed(card: bytes) -> bytes:
    checksum = hashlib.sha256(card).hexdigest()[:16]
    return card + f"\n{_SEAL}{checksum} -->\n".encode()


def generated_text(path: Path) -> str | None:
    """The card without its seal, if we wrote it and no one has edited it."""
    found = _read(path)
    card = found.rpartition(b"\n<!--")[0]
    return card.decode() if sealed(card) == found else None


def false_cards(folder: Path, definition: Definition) -> list[Path]:
    """Those that we wrote for another tokenizer. Of an edited one, only the fingerprint is read."""

    def is_false(path: Path) -> bool:
        if card := generated_text(path):
            return description(definition) not in card
        return (
            _SEAL.encode() in (found := _read(path))
            and definition.fingerprint.encode() not in found
        )

    return [folder / name for name in CARD_FILES if is_false(folder / name)]


def refresh_cards(folder: Path, definition: Definition) -> None:
    """Measured figures stay only if the ids are the same."""
    for path in (folder / name for name in CARD_FILES):
        if (card := generated_text(path)) and (parts := _PARTS.search(card)):
            is_same = re.findall("[0-9a-f]{64}(?=` [|])", parts[1])[:1] == [definition.fingerprint]
            middle = description(definition) + (parts[2] or "") * is_same
            if middle != parts[0]:
                new = card[: parts.start()] + middle + card[parts.end() :]
                write_atomically(path, sealed(new.encode()))


def _read(path: Path) -> bytes:
    with contextlib.suppress(OSError, ValueError):  # Whatever it is, it is no card of ours.
        return read_limited(path).replace(b"\r\n", b"\n") if path.is_file() else b""
    return b""
