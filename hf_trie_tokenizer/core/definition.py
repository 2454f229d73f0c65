"""Everything that a tokenizer is saved as, and how one version of it leads to the next."""

import functools
import hashlib
import itertools
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .config import POLICIES, ROLES, Config, config_to_json, fields_of, given_ids, templates
from .unicode import UNICODE_VERSION, uses_database
from .vocabulary import AddedToken, Vocabulary

VERSIONED_FIELDS = (*ROLES, "template", "pair_template")


@dataclass(frozen=True)
class BeforeRenaming:
    """What only a renaming takes away."""

    special_tokens: tuple[str, ...]
    pieces: tuple[int, ...]  # The ids whose token was a piece too.
    settings: Mapping[str, Any]  # Those that named a renamed token.


@dataclass(frozen=True)
class Ancestor:
    """What it takes to step back to an earlier version from the one after it."""

    size: int
    special_tokens: (
        int  # How many of `Config.special_tokens` it had: otherwise the list only grows.
    )
    config: Mapping[str, Any]  # Its `VERSIONED_FIELDS`.
    added: Mapping[int, AddedToken | None]  # Its state of each id that was changed afterwards.
    before_renaming: BeforeRenaming | None = None


@dataclass(frozen=True)
class Definition:
    vocabulary: Vocabulary
    config: Config
    ancestors: tuple[Ancestor, ...] = ()
    # Defaults for `TrieTokenizer`, such as the chat template, as JSON. They never decide ids.
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def create(cls, vocabulary: Vocabulary, config: Config, settings: Mapping[str, Any]) -> Self:
        """A first version, in which the vocabulary and the config list the same special tokens."""
        vocabulary = vocabulary.with_tokens_at(given_ids(config)).completed(config)
        return cls(vocabulary, _listing_specials(config, vocabulary), (), settings)

    @property
    def version(self) -> int:
        return len(self.ancestors) + 1

    @functools.cached_property
    def fingerprint(self) -> str:
        """Released fingerprints must not change: leave out a new field at its default."""
        vocabulary, config = self.vocabulary, config_to_json(self.config)
        rules = {
            **{name: config[name] for name in POLICIES},
            "unicode": UNICODE_VERSION if uses_database(self.config) else None,
            "unk": self.config.unk if self.config.fallback == "unk" else None,
            "templates": templates(self.config),
            "added": [[id_, token.to_json()] for id_, token in sorted(vocabulary.added.items())],
            "decode_only": sorted(vocabulary.decode_only),
            "size": len(vocabulary),
        }
        pieces = [piece or b"" for piece in vocabulary.pieces]
        digest = hashlib.sha256(json.dumps(rules, sort_keys=True).encode())
        digest.update(np.fromiter(map(len, pieces), "<u2", len(pieces)).tobytes())
        digest.update(b"".join(pieces))
        return digest.hexdigest()

    def parent_fingerprint(self) -> str | None:
        return self.at_version(self.version - 1).fingerprint if self.ancestors else None

    def changed(self, vocabulary: Vocabulary, **fields: Any) -> Self:
        """After growth or a change of `VERSIONED_FIELDS`: the next version, if ids can differ."""
        old, config = self.vocabulary, _listing_specials(self.config, vocabulary).replace(**fields)
        is_same = len(vocabulary) == len(old) and vocabulary == old
        if is_same and templates(config) == templates(self.config):
            return replace(self, config=config)
        changes = itertools.filterfalse(old.added.items().__contains__, vocabulary.added.items())
        ancestor = Ancestor(
            size=len(old),
            special_tokens=len(self.config.special_tokens),
            config=fields_of(self.config, *VERSIONED_FIELDS),
            added={id_: old.added.get(id_) for id_, _ in changes if id_ < len(old)},
        )
        return replace(
            self, vocabulary=vocabulary, config=config, ancestors=(*self.ancestors, ancestor)
        )

    def former_names(self) -> set[tuple[int, str]]:
        """The ids and texts of the tokens that were renamed, or got other flags that way."""
        renamings = (each.added for each in self.ancestors if each.before_renaming)
        return {(id_, token.text) for each in renamings for id_, token in each.items() if token}

    def reconfigured(self, **fields: Any) -> Self:
        """With other policies. No earlier version had them, so the result starts a lineage."""
        config = self.config.replace(**fields)
        return (
            self if config == self.config else self.create(self.vocabulary, config, self.settings)
        )

    def at_version(self, version: int) -> Self:
        if isinstance(version, bool) or version not in range(1, self.version + 1):
            raise ValueError(
                f"there is no version {version!r}: this tokenizer has 1 to {self.version}"
            )
        if version == self.version:
            return self
        later = self.ancestors[int(version) - 1 :]
        target = later[0]
        states: dict[int, AddedToken | None] = dict(self.vocabulary.added)
        special_tokens, settings = tuple(self.config.special_tokens), dict(self.settings)
        restored: dict[int, bytes] = {}
        for ancestor in reversed(later):
            states |= ancestor.added
            special_tokens = special_tokens[: ancestor.special_tokens]
            if before := ancestor.before_renaming:
                special_tokens, settings = before.special_tokens, {**settings, **before.settings}
                restored |= {i: t.text.encode() for i in before.pieces if (t := states.get(i))}
        config = self.config.replace(special_tokens=special_tokens, **target.config)
        pieces = self.vocabulary.pieces[: target.size]
        # Checked here, because to build every version would make loading slow.
        try:
            vocabulary = Vocabulary(
                tuple(map(restored.get, range(len(pieces)), pieces)),
                {id_: token for id_, token in states.items() if token and id_ < target.size},
                self.vocabulary.decode_only,
            )
            check_agreement(vocabulary, config)
        except ValueError as error:
            raise ValueError(
                f"the record of version {version} is damaged: {error}. Restore the saved "
                "tokenizer from a copy."
            ) from None
        return type(self)(vocabulary, config, self.ancestors[: -len(later)], settings)


def check_agreement(vocabulary: Vocabulary, config: Config) -> None:
    """What `Definition.create` ensures, and a file may not."""
    special = {token.text for token in vocabulary.added.values() if token.special}
    if set(config.special_tokens) != special:
        raise ValueError("the config and the added tokens list different special tokens")
    if config.fallback == "bytes" and vocabulary.missing_bytes():
        raise ValueError("some bytes have no id")


def _listing_specials(config: Config, vocabulary: Vocabulary) -> Config:
    special = sorted((id_, token.text) for id_, token in vocabulary.added.items() if token.special)
    return config.replace(special_tokens=[*config.special_tokens, *(text for _, text in special)])
