"""Reads and writes trie_vocab.json, which holds a whole tokenizer. See docs/formats.md."""

import dataclasses
import functools
import hashlib
import json
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..core.config import Config, config_from_json, config_to_json, fields_of
from ..core.definition import (
    VERSIONED_FIELDS,
    Ancestor,
    BeforeRenaming,
    Definition,
    check_agreement,
)
from ..core.unicode import UNICODE_VERSION, uses_database
from ..core.vocabulary import MAX_ID, AddedToken, Vocabulary, as_text
from ..support.errors import FileError, blame_file, checked_int
from ..support.files import parse_json, read_limited
from .schema import check_settings, without_credentials

FILE_NAME = "trie_vocab.json"
FORMAT = "hf-trie-tokenizer"
# Version 2 is written only after a renaming. Every other file has version 1, so that older releases
# can open it.
FORMAT_VERSION = 2
DAMAGED = (
    "is damaged or was edited: {}. Restore it from a copy; to change a tokenizer, use extend or "
    "convert."
)

_id_or_count = functools.partial(checked_int, name="an id or a count", least=0)
_to_json = json.JSONEncoder(ensure_ascii=False, sort_keys=True).encode


def dumps(definition: Definition) -> bytes:
    """Returns the bytes of the vocabulary file, which are the same for the same definition.

    Each piece and added token has a line of its own, so that `diff` can compare two versions.
    """
    vocabulary = definition.vocabulary
    added = sorted(vocabulary.added.items())
    sections = {
        "format": _to_json(FORMAT),
        "format_version": _to_json(FORMAT_VERSION if definition.former_names() else 1),
        "fingerprint": _to_json(definition.fingerprint),
        "unicode_version": _to_json(UNICODE_VERSION),
        "config": _to_json(config_to_json(definition.config)),
        "settings": _to_json(dict(definition.settings)),
        "ancestors": _json_array_by_line(map(_ancestor_to_json, definition.ancestors)),
        "ancestors_sha256": _to_json(_checksum(definition.ancestors)),
        "added_tokens": _json_array_by_line({"id": id_, **token.to_json()} for id_, token in added),
        "decode_only": _to_json(sorted(vocabulary.decode_only)),
        "pieces": _json_array_by_line(_pieces_to_json(vocabulary.pieces)),
    }
    return (
        "{\n" + ",\n".join(f'"{key}": {value}' for key, value in sections.items()) + "\n}\n"
    ).encode()


def read(path: Path) -> Definition:
    """Reads a tokenizer from a vocabulary file, or from the folder that holds that file."""
    file = path / FILE_NAME if path.is_dir() else path
    if not file.exists():
        problem = f"has no {FILE_NAME}" if path.is_dir() else "does not exist"
        raise FileNotFoundError(
            f"{path} {problem}. To import another kind of vocabulary, use convert."
        )
    return loads(read_limited(file), file)


def loads(data: bytes, name: object) -> Definition:
    """Returns the tokenizer in the bytes of a vocabulary file. `name` names the file in errors.

    A credential among the settings is dropped, with a warning.

    Raises:
        FileError: If the file is of another kind, has a newer format, or is damaged or was edited.
    """
    saved = parse_json(data, name)
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise FileError(name, "is not a saved trie tokenizer. To import it, use convert.")
    version = saved.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise FileError(
            name,
            f"has format version {version!r:.20}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade hf-trie-tokenizer.",
        )
    with blame_file(name, DAMAGED):
        if version not in (1, FORMAT_VERSION):
            raise ValueError(f"{version!r:.20} is no format version")
        definition = _definition_from_json(saved)
        if uses_database(definition.config) and saved["unicode_version"] != UNICODE_VERSION:
            raise ValueError(
                f"it needs Unicode {saved['unicode_version']!r:.20}, not {UNICODE_VERSION}"
            )
        if definition.fingerprint != saved["fingerprint"]:
            raise ValueError("its content does not match its fingerprint")
        if _checksum(definition.ancestors) != saved["ancestors_sha256"]:
            raise ValueError("its earlier versions do not match their checksum")
    settings = without_credentials(definition.settings)
    if leaked := definition.settings.keys() - settings.keys():
        warnings.warn(f"{name} holds a key as {min(leaked)}: revoke that key", stacklevel=2)
        return dataclasses.replace(definition, settings=settings)
    return definition


def _json_array_by_line(entries: Iterable[object]) -> str:
    body = ",\n".join(map(_to_json, entries))
    return f"[\n{body}\n]" if body else "[]"


def _pieces_to_json(pieces: tuple[bytes | None, ...]) -> Iterator[object]:
    """Yields an entry for each piece, and one `skip` entry for each run of ids without a piece."""
    skipped = 0
    for piece in pieces:
        if piece is None:
            skipped += 1
            continue
        if skipped:
            yield {"skip": skipped}
        skipped = 0
        yield as_text(piece) or {"hex": piece.hex()}
    if skipped:
        yield {"skip": skipped}


def _pieces_from_json(entries: list[Any]) -> tuple[bytes | None, ...]:
    pieces: list[bytes | None] = []
    for entry in entries:
        match entry:
            case str():
                pieces.append(entry.encode())
            case {"hex": str(digits)}:
                pieces.append(bytes.fromhex(digits))
            case {"skip": int(count)} if 0 < count <= MAX_ID + 1 - len(pieces):
                pieces += [None] * count
            case _:
                raise ValueError(f"{entry!r:.60}, at the id {len(pieces)}, is not a piece")
    return tuple(pieces)


def _ancestor_to_json(ancestor: Ancestor) -> dict[str, Any]:
    added = [[id_, token and token.to_json()] for id_, token in sorted(ancestor.added.items())]
    entry = {**fields_of(ancestor, "size", "special_tokens", "config"), "added": added}
    if ancestor.before_renaming:
        entry["before_renaming"] = dataclasses.asdict(ancestor.before_renaming)
    return entry


def _checksum(ancestors: Iterable[Ancestor]) -> str:
    return hashlib.sha256(
        _json_array_by_line(map(_ancestor_to_json, ancestors)).encode()
    ).hexdigest()


def _definition_from_json(saved: dict[str, Any]) -> Definition:
    config = config_from_json(saved["config"])
    added = {
        _id_or_count(entry.pop("id")): _token_from_json(entry) for entry in saved["added_tokens"]
    }
    vocabulary = Vocabulary(
        _pieces_from_json(saved["pieces"]),
        added,
        frozenset(map(_id_or_count, saved["decode_only"])),
    )
    check_agreement(vocabulary, config)
    ancestors = []
    without_tokens = config.replace(special_tokens=())
    for entry in saved["ancestors"]:
        if set(entry["config"]) != set(VERSIONED_FIELDS):
            raise ValueError(
                f"an earlier version's config must have just {', '.join(VERSIONED_FIELDS)}"
            )
        earlier = without_tokens.replace(**entry["config"])
        ancestors.append(
            Ancestor(
                size=_id_or_count(entry["size"]),
                special_tokens=_id_or_count(entry["special_tokens"]),
                config=fields_of(earlier, *VERSIONED_FIELDS),
                added={
                    _id_or_count(id_): None if token is None else _token_from_json(token)
                    for id_, token in entry["added"]
                },
                before_renaming=_renaming_from_json(entry.get("before_renaming"), without_tokens),
            )
        )
    check_settings(saved["settings"])
    return Definition(vocabulary, config, tuple(ancestors), saved["settings"])


def _renaming_from_json(entry: dict[str, Any] | None, config: Config) -> BeforeRenaming | None:
    if entry is None:
        return None
    # The result is not needed. The call raises if the special tokens are invalid.
    config.replace(special_tokens=entry["special_tokens"])
    check_settings(entry["settings"])
    return BeforeRenaming(
        tuple(entry["special_tokens"]), tuple(map(_id_or_count, entry["pieces"])), entry["settings"]
    )


def _token_from_json(fields: dict[str, Any]) -> AddedToken:
    for name, value in fields.items():
        if not isinstance(value, str if name == "text" else bool):
            raise ValueError(f"an added token cannot have {value!r:.60} as its {name:.60}")
    return AddedToken(**fields)
