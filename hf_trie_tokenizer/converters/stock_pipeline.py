"""Translates the steps around a tokenizer.json's model into `Config` fields.

A step that has no equivalent is named, so that the report can list it.
"""

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..core.config import UNICODE_FORMS, BertNormalization, SentencePieceNormalization, WordRule
from ..core.vocabulary import as_text
from ..formats.byte_level import from_byte_level
from ..formats.schema import (
    DECODE_ONLY_PATTERN,
    WORD_SPLITS,
    Json,
    respelling_step,
)
from ..formats.stock_normalizer import COLLAPSING_STEP
from .spelling import Spelling

# A report starts with these words where a normalizer differs from ours only on rare characters.
OTHER_UNICODE_TABLES = "the tables of its"
_WORD_SPLITS = {step: split for split, step in WORD_SPLITS.items()}
# These decoders only turn names back into text, which our pieces are already.
_PLAIN_DECODERS = {"ByteLevel", "Metaspace", "ByteFallback", "Fuse", "BPEDecoder", "WordPiece"}


class Pipeline:
    """A tokenizer.json's normalizer, pre-tokenizer and decoder, translated into our terms.

    Attributes:
        config: The `Config` fields that reproduce those steps.
        not_honoured: A description of each step that has no equivalent here.
        spelling: How the model's names stand for bytes.
        is_greedy: Whether the file takes the longest match, as we do.
        has_unknowns: Whether unmatched text should become the unknown token.
        exported_trie: The regular expression that holds the trie, if the file is our own export.
    """

    def __init__(self, file: dict[str, Any], kind: str) -> None:
        self.config: dict[str, Any] = {}
        self.not_honoured: list[str] = []
        self.spelling = Spelling()
        self.is_greedy = False
        self.has_unknowns = True
        self._collapses_spaces = False
        self._has_spaced_tokens = any(" " in t["content"] for t in file.get("added_tokens") or [])

        model, splitters = file["model"], list(steps(file.get("pre_tokenizer")))
        normalizers = list(steps(file.get("normalizer")))
        decoders = list(steps(file.get("decoder")))
        self.exported_trie = _exported_trie(normalizers, splitters, kind)
        if self.exported_trie:
            self.spelling.is_byte_level = self.is_greedy = True
            self._collapses_spaces = COLLAPSING_STEP in normalizers
            if any(step["type"] == "Strip" for step in decoders):
                self.config["add_prefix_space"] = True
            # The lines above have accounted for these steps of the export.
            normalizers = [
                step
                for step in normalizers
                if step["type"] not in ("Prepend", "ByteLevel") and step != COLLAPSING_STEP
            ]
        elif rule := self._word_rule(model, kind, splitters, decoders):
            self.config["wordpiece"], self.is_greedy = rule, True
        else:
            self._read_spelling(model, splitters, decoders)
            if kind in ("WordPiece", "WordLevel"):
                self.not_honoured.append(f"{kind}'s rule for whole words, as this file has it")
        self._read_normalizers(normalizers)
        self.not_honoured += [
            f"the decoder {step['type']}" for step in decoders if not _is_plain_decoder(step)
        ]

    def _word_rule(
        self, model: Json, kind: str, splitters: list[Json], decoders: list[Json]
    ) -> WordRule | None:
        """Returns the word rule that reproduces a WordPiece or WordLevel model, if there is one."""
        splits: list[Any] = [_WORD_SPLITS.get(step["type"]) for step in splitters]
        if kind not in ("WordPiece", "WordLevel") or not splits or not all(splits):
            return None
        # A WordLevel model acts as WordPiece with an unused prefix and no limit on word length.
        prefix, limit = " ", 2**31
        if kind == "WordPiece":
            prefix = model.get("continuing_subword_prefix", "##")
            limit = model.get("max_input_chars_per_word", 100)
        if not prefix:
            return None
        # Every split also cuts at whitespace, so a whitespace split adds nothing to another.
        finer = [split for split in splits if split != "whitespace"]
        if len(set(finer)) > 1:
            self.not_honoured.append("all but the first of its word splits")
        tidy = any(step["type"] == "WordPiece" and step.get("cleanup") for step in decoders)
        return WordRule(prefix=prefix, max_word_length=limit, split=(finer or splits)[0], tidy=tidy)

    def _read_spelling(self, model: Json, splitters: list[Json], decoders: list[Json]) -> None:
        """Works out how a model without a word rule spells its pieces and treats spaces.

        The trie has no word split, so any split is recorded as left out.
        """
        spelling = self.spelling = Spelling(
            is_byte_level=any(step["type"] == "ByteLevel" for step in splitters + decoders),
            has_byte_tokens=bool(model.get("byte_fallback")),
            word_end=model.get("end_of_word_suffix") or "",
            continuation=model.get("continuing_subword_prefix") or "",
        )
        for step in splitters:
            if step["type"] == "Metaspace":
                spelling.space = step.get("replacement", "▁")
        if spelling.continuation or any(map(_adds_space, splitters)):
            self.config["add_prefix_space"] = True
        splits = [step["type"] for step in splitters if _splits_text(step)]
        self._collapses_spaces = bool(spelling.space) and "WhitespaceSplit" in splits
        # If the source drops spaces, no piece holds one, and each would become an unknown token.
        lacks_spaces = not spelling.space and not _WORD_SPLITS.keys().isdisjoint(splits)
        has_bytes = spelling.is_byte_level or spelling.has_byte_tokens
        self.has_unknowns = not (has_bytes or lacks_spaces or spelling.continuation)
        if splits:
            self.not_honoured.append(f"the word split ({', '.join(splits)})")
        if spelling.continuation:
            self.not_honoured.append(
                f"the prefix {spelling.continuation}: pieces without it start with a space instead"
            )
        if spelling.word_end:
            self.not_honoured.append(
                f"the end-of-word mark {spelling.word_end}, which becomes a space"
            )

    def _read_normalizers(self, normalizers: list[Json]) -> None:
        """Adopts each normalizer step that has an equivalent, and records the others."""
        unhandled = []
        for step in normalizers:
            if not self._adopt_character_step(step) and not self._adopt_space_step(step):
                unhandled.append(step)
        current = self.config.get("normalization", SentencePieceNormalization())
        if self._collapses_spaces and isinstance(current, SentencePieceNormalization):
            character_map = current.character_map
            self.config["normalization"] = SentencePieceNormalization(character_map=character_map)
            unhandled = [step for step in unhandled if step["type"] != "Strip"]
        elif self._collapses_spaces:
            self.not_honoured.append("the collapsing of spaces, on top of another normalizer")
        for step in unhandled:
            pattern = f" of {step['pattern']!r:.60}" if "pattern" in step else ""
            self.not_honoured.append(f"the normalizer {step['type']}{pattern}")

    def _adopt_character_step(self, step: Json) -> bool:
        """Adopts a step that rewrites characters, and returns whether it could.

        A `Config` has room for one such step, and for lowercasing after it.
        """
        kind, config = step["type"], self.config
        current = config.get("normalization")
        if kind == "Lowercase":
            # BERT's normalizer strips accents if it lowercases, but a separate step does not.
            if isinstance(current, BertNormalization) and current.strip_accents is None:
                config["normalization"] = replace(current, strip_accents=config["lowercase"])
            config["lowercase"] = True
        elif kind == "StripAccents" and current == "nfd":
            config["normalization"] = BertNormalization(
                clean_text=False, split_cjk=False, strip_accents=True
            )
            self.not_honoured.append("the stripping of spacing and enclosing marks, as in Hindi")
            return True
        elif "normalization" in config:
            return False
        elif kind == "BertNormalizer":
            config["lowercase"] = config.get("lowercase") or step.get("lowercase", True)
            strips = step.get("strip_accents")
            if strips is None and config["lowercase"] != step.get("lowercase", True):
                strips = False
            config["normalization"] = BertNormalization(
                clean_text=step.get("clean_text", True),
                split_cjk=step.get("handle_chinese_chars", True),
                strip_accents=strips,
            )
            return True
        elif kind in map(str.upper, UNICODE_FORMS):
            config["normalization"] = kind.lower()
        elif kind == "Precompiled":
            character_map = base64.b64decode(step["precompiled_charsmap"] or "", validate=True)
            config["normalization"] = SentencePieceNormalization(
                character_map=character_map, collapse_spaces=False
            )
        else:
            return False
        if kind != "Lowercase" and config.get("lowercase"):
            self.not_honoured.append(f"lowercasing before {kind}: it comes after")
        if self.is_greedy:
            self.not_honoured.append(
                f"{OTHER_UNICODE_TABLES} {kind} step: ours differ on rare characters"
            )
        return True

    def _adopt_space_step(self, step: Json) -> bool:
        """Adopts a step that adds, respells or drops spaces, and returns whether it could."""
        kind, pattern = step["type"], step.get("pattern")
        collapses = pattern == {"Regex": " {2,}"} and kind == "Replace"
        if "wordpiece" in self.config:
            # The word split drops spaces anyway, but only after added tokens are found.
            return not self._has_spaced_tokens and (
                kind == "Strip" or (collapses and step["content"] == " ")
            )
        if kind == "Prepend" and step["prepend"] in ("▁", " "):
            self.config["add_prefix_space"] = True
        elif kind == "Replace" and pattern == {"String": " "} and step["content"] == "▁":
            self.spelling.space = "▁"
        elif collapses and step["content"] in (" ", "▁"):
            self._collapses_spaces = True
        else:
            return False
        return True


def steps(step: Json | None) -> Iterator[Json]:
    """Yields the single steps of one part of the pipeline, flattening any nested sequences."""
    if step and not isinstance(step["type"], str):
        raise ValueError(f"the type of a step must be a name, not {step['type']!r:.40}")
    if step and step["type"] == "Sequence":
        (inner,) = (value for value in step.values() if isinstance(value, list))
        for each in inner:
            yield from steps(each)
    elif step:
        yield step


def _exported_trie(normalizers: list[Json], splitters: list[Json], kind: str) -> str | None:
    """Returns the trie's regular expression if the steps are those of our export, or else None.

    The export spells the text as bytes, and splits it with the trie written as a regular
    expression.
    """
    match kind, normalizers, splitters:
        case ("WordLevel", [*_, {"type": "ByteLevel"}], [*_, {"pattern": {"Regex": str(trie)}}]) | (
            "WordLevel",
            _,
            [*_, {"type": "ByteLevel", "use_regex": False}, {"pattern": {"Regex": str(trie)}}],
        ):
            return trie if trie.startswith("(?:") else None
    return None


def _adds_space(step: Json) -> bool:
    """Tells whether a pre-tokenizer adds a space before the text.

    Metaspace says so with `add_prefix_space` in older files, and with `prepend_scheme` in newer
    ones.
    """
    return bool(
        step["type"] in ("ByteLevel", "Metaspace")
        and step.get("add_prefix_space", True)
        and step.get("prepend_scheme") != "never"
    )


def _splits_text(step: Json) -> bool:
    """Tells whether a pre-tokenizer splits text. ByteLevel and Metaspace can be set not to."""
    return bool(step.get("use_regex", True) and step.get("split", True))


def _is_plain_decoder(step: Json) -> bool:
    """Tells whether a decoder step only undoes the spelling of pieces or the prefix space."""
    match step:
        case {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}:
            return True
        case {"type": "Replace", "pattern": {"Regex": str(pattern)}, "content": ""}:
            return pattern == DECODE_ONLY_PATTERN
        case {"type": "Replace", "content": str(content)}:
            return step == respelling_step(as_text(from_byte_level(content) or b"") or "")
        case {"type": "Strip", "content": " ", "start": 0 | 1, "stop": 0}:
            return True
    return step["type"] in _PLAIN_DECODERS
