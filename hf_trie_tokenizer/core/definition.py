"""Defines the data that a tokenizer is saved as, including the record of its earlier versions."""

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

# These fields of `Config` may differ between the versions of one tokenizer.
VERSIONED_FIELDS = (*ROLES, "template", "pair_template")


@dataclass(frozen=True)
class BeforeRenaming:
    """The parts of an earlier version that a renaming overwrites, and that growth never does.

    Attributes:
        special_tokens: The version's whole `Config.special_tokens`.
        pieces: The renamed ids that were pieces as well as added tokens.
        settings: The earlier value of each setting that the renaming changed.
    """

    special_tokens: tuple[str, ...]
    pieces: tuple[int, ...]
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Ancestor:
    """The data with which an earlier version is rebuilt from the version after it.

    Attributes:
        size: How many ids the earlier version had.
        special_tokens: How many items its `Config.special_tokens` had. A count is enough, because
            only a renaming does anything to that list but append.
        config: Its values of the `VERSIONED_FIELDS`.
        added: For each of its ids that the next version changed, the added token that the id was,
            or None if it was not one.
        before_renaming: The further data that is needed if the next version is a renaming.
    """

    size: int
    special_tokens: int
    config: Mapping[str, Any]
    added: Mapping[int, AddedToken | None]
    before_renaming: BeforeRenaming | None = None


@dataclass(frozen=True)
class Definition:
    """All the data of a tokenizer. It is immutable, and an `Engine` compiles it.

    Attributes:
        vocabulary: What each id stands for.
        config: The policies, special tokens and templates.
        ancestors: A record for each earlier version, oldest first.
        settings: Defaults for `TrieTokenizer`, such as the chat template, as JSON values. They
            never decide ids.
    """

    vocabulary: Vocabulary
    config: Config
    ancestors: tuple[Ancestor, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def create(cls, vocabulary: Vocabulary, config: Config, settings: Mapping[str, Any]) -> Self:
        """Makes a first version, with any missing bytes and special tokens appended.

        In the result, the vocabulary and the config list the same special tokens.
        """
        vocabulary = vocabulary.with_tokens_at(given_ids(config)).completed(config)
        return cls(vocabulary, _with_special_tokens_of(config, vocabulary), (), settings)

    @property
    def version(self) -> int:
        return len(self.ancestors) + 1

    @functools.cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of everything that decides ids.

        Released fingerprints must not change, so leave a new field out while it has its default.
        """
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
        """Returns the definition with a grown vocabulary, or other values of `VERSIONED_FIELDS`.

        The result is the next version if the vocabulary or a template differs. A change of roles
        alone cannot change ids, and so keeps the version.
        """
        old = self.vocabulary
        config = _with_special_tokens_of(self.config, vocabulary).replace(**fields)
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
        """Returns the id and the earlier text of each token that a renaming has changed."""
        renamings = (each.added for each in self.ancestors if each.before_renaming)
        return {(id_, token.text) for each in renamings for id_, token in each.items() if token}

    def reconfigured(self, **fields: Any) -> Self:
        """Returns the definition with other policies.

        No earlier version had those policies, so a changed result starts again at version 1.
        """
        config = self.config.replace(**fields)
        if config == self.config:
            return self
        return self.create(self.vocabulary, config, self.settings)

    def at_version(self, version: int) -> Self:
        """Rebuilds an earlier version, by undoing each later one from the newest back."""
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
        # An earlier version is only validated here, since building every version would slow `load`.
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
    """Raises if a vocabulary and a config disagree, as those of a damaged file may.

    `Definition.create` ensures the same two conditions for a new tokenizer.
    """
    special = {token.text for token in vocabulary.added.values() if token.special}
    if set(config.special_tokens) != special:
        raise ValueError("the config and the added tokens list different special tokens")
    if config.fallback == "bytes" and vocabulary.missing_bytes():
        raise ValueError("some bytes have no id")


def _with_special_tokens_of(config: Config, vocabulary: Vocabulary) -> Config:
    """Returns the config with any special tokens that only the vocabulary has appended."""
    special = sorted((id_, token.text) for id_, token in vocabulary.added.items() if token.special)
    return config.replace(special_tokens=[*config.special_tokens, *(text for _, text in special)])
