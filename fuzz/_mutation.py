"""Mutations that keep JSON valid and lines whole, to get past the first stage of a parser."""

import copy
import json
import random
from collections.abc import Iterator
from typing import Any

# Between the parts of an input, such as the files of a folder.
SEPARATOR = b"\n~~~~\n"

_ODD_VALUES: list[Any] = [
    *(None, True, False, 0, 1, -1, 2, 255, 256, 10_000, 2**31, 2**63, 10**30),
    *(0.0, 1.0, 1.5, 1e300, float("inf"), float("nan"), [], {}, [[]], [None], [{}], ["x"]),
    *("", " ", "x", "0", "\0", "\n", "\ud800", "é", "▁", "Ġ", "##", "$A", "$B", "a:1", "<0x41>"),
    *("İ" * 500, "a" * 1024, "a" * 1025, "9" * 5000, "a/b", "."),
]
# What `json.dumps` cannot write.
_ODD_SOURCES = ["9" * 5000, "1e999", "[" * 400 + "]" * 400, "[" * 3000 + "]" * 3000]
_PLACEHOLDER = "\0placeholder"


class Mutator:
    def __init__(self, seeds: list[bytes]) -> None:
        parts = [part for seed in seeds for part in seed.split(SEPARATOR)]
        self._lines = [line for part in parts for line in part.split(b"\n")]
        # Values by the key that they stand under, so that a swap often still makes sense.
        self._donors: dict[str, list[Any]] = {}
        for source in dict.fromkeys([*parts, *self._lines]):
            for owner, key in _slots(_parsed(source)):
                if isinstance(key, str):
                    self._donors.setdefault(key, []).append(owner[key])
        self._keys = list(self._donors) or ["x"]

    def by_structure(self, data: bytes, rng: random.Random) -> bytes | None:
        """None where the part that is drawn has neither JSON nor lines."""
        parts = data.split(SEPARATOR)
        (at,) = rng.choices(range(len(parts)), [min(len(part), 300) + 1 for part in parts])
        changed = self._json(parts[at], rng) or self._by_line(parts[at], rng)
        return changed and SEPARATOR.join([*parts[:at], changed, *parts[at + 1 :]])

    def by_bytes(self, data: bytes, rng: random.Random) -> bytes:
        """For runs without libFuzzer, which has better ones."""
        at = rng.randrange(len(data) + 1)
        return data[:at] + rng.randbytes(rng.randrange(3)) + data[at + rng.randrange(3) :]

    def _by_line(self, part: bytes, rng: random.Random) -> bytes | None:
        lines = part.split(b"\n")
        if len(lines) < 2:
            return None
        at = rng.randrange(len(lines))
        if changed := self._json(lines[at], rng):
            lines[at] = changed
        elif rng.random() < 0.5:
            return None
        else:
            source = rng.choice([lines, self._lines])
            lines[at : at + rng.randrange(2)] = rng.choices(source, k=rng.randrange(2))
        return b"\n".join(lines)

    def _json(self, source: bytes, rng: random.Random) -> bytes | None:
        if (tree := _parsed(source)) is None:
            return None
        owner, key = _draw_slot(tree, rng)
        action = rng.randrange(8)
        if key is None or action == 0:
            self._insert(owner, rng)
        elif action == 1:
            del owner[key]
        elif action == 2 and isinstance(owner, dict):
            owner[rng.choice([*self._keys, "", "\ud800", "-1", "7", key + " "])] = owner.pop(key)
        else:
            owner[key] = self._value(key, owner[key], rng)
        try:
            text = json.dumps(tree)
        except RecursionError:
            return None
        return text.replace(json.dumps(_PLACEHOLDER), rng.choice(_ODD_SOURCES)).encode()

    def _insert(self, owner: Any, rng: random.Random) -> None:
        key = rng.choice(self._keys)
        if isinstance(owner, dict):
            owner[key] = self._value(key, None, rng)
        else:
            like = rng.choice(owner or [None])
            owner.insert(
                rng.randrange(len(owner) + 1), rng.choice([like, self._value(0, like, rng)])
            )

    def _value(self, key: Any, old: Any, rng: random.Random) -> Any:
        choice = rng.random()
        if choice < 0.3:
            donors = self._donors.get(key) or self._donors.get(rng.choice(self._keys), [key])
            return copy.deepcopy(rng.choice(donors))
        if choice < 0.6 and isinstance(old, int):
            return not old if isinstance(old, bool) else old + rng.choice([-2, -1, 1, 2, 100])
        if choice < 0.6 and isinstance(old, str):
            at, word = rng.randrange(len(old) + 1), rng.choice([*self._keys, *" ▁Ġ#A/é()[\\"])
            return rng.choice([word, old[:at], old[:at] + word[:1] + old[at + rng.randrange(2) :]])
        return _PLACEHOLDER if choice > 0.98 else copy.deepcopy(rng.choice(_ODD_VALUES))


def _parsed(source: bytes) -> Any:
    """An object or a list, or else None."""
    try:
        return json.loads(source) if source.startswith((b"{", b"[")) else None
    except (ValueError, RecursionError):
        return None


def _slots(node: Any) -> Iterator[tuple[Any, Any]]:
    """Of a long vocabulary only the start, or its names would crowd out all other keys."""
    for key in _keys_of(node)[:30]:
        yield node, key
        yield from _slots(node[key])


def _keys_of(node: Any) -> list[Any]:
    if isinstance(node, list):
        return list(range(len(node)))
    return list(node) if isinstance(node, dict) else []


def _draw_slot(node: Any, rng: random.Random) -> tuple[Any, Any]:
    """A walk from the root, so that a long list is drawn no more often than a short one."""
    while keys := _keys_of(node):
        weights = [3 if isinstance(node[key], dict | list) else 1 for key in keys]
        (key,) = rng.choices(keys, weights)
        if not isinstance(node[key], dict | list) or rng.random() < 0.15:
            return node, key
        node = node[key]
    return node, None
