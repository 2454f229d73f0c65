"""The steps around a tokenizer.json's model, as `Config` fields. What has none is named."""

import base64
from collections.abc import Iterator
from typing import Any

from ..config import BertNormalization, SentencePieceNormalization, WordRule
from .spelling import Spelling

Step = dict[str, Any]

_WORD_SPLITS: dict[str, Any] = {
    "BertPreTokenizer": "bert",
    "WhitespaceSplit": "whitespace",
    "Whitespace": "word-characters",
}
_PLAIN_DECODERS = {
    "ByteLevel",
    "Metaspace",
    "ByteFallback",
    "Fuse",
    "Strip",
    "Replace",
    "BPEDecoder",
    "WordPiece",
}


class Pipeline:
    def __init__(self, file: dict[str, Any], kind: str) -> None:
        self.config: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        self.not_honoured: list[str] = []
        self._model, self._kind = file["model"], kind
        self._splitters = list(_steps(file.get("pre_tokenizer")))
        self._decoders = {step["type"]: step for step in _steps(file.get("decoder"))}
        self._collapses_spaces = False
        self._is_our_export = (
            kind == "WordLevel"
            and any(
                step["type"] == "Split" and step["pattern"].get("Regex", "").startswith("(?:")
                for step in self._splitters
            )
            and any(
                step["type"] == "ByteLevel" and step.get("use_regex") is False
                for step in self._splitters
            )
        )
        self.spelling = Spelling(
            is_byte_level="ByteLevel" in self._decoders,
            has_byte_tokens=bool(self._model.get("byte_fallback")),
            word_end=self._model.get("end_of_word_suffix") or "",
        )
        self.is_greedy = self._is_our_export
        self._keeps_whitespace = True
        if not self._read_word_rule():
            self._read_splitters()
        for step in _steps(file.get("normalizer")):
            self._read_normalizer(step)
        self._apply_space_rule()
        for step in _steps(file.get("post_processor")):
            self._read_post_processor(step)
        self.not_honoured += [
            f"the decoder {name}" for name in self._decoders if name not in _PLAIN_DECODERS
        ]
        for name in ("truncation", "padding"):
            if file.get(name):
                self.settings[f"{name}_side"] = str(file[name].get("direction", "right")).lower()
        if self._model.get("dropout"):
            self.not_honoured.append("BPE dropout (see the dropout option of tokenize)")

    @property
    def has_unknowns(self) -> bool:
        """Whether unmatched text should become the unknown token, as it does in the source."""
        if self._is_our_export or "wordpiece" in self.config:
            return True
        return self._keeps_whitespace and not (
            self.spelling.is_byte_level or self.spelling.has_byte_tokens
        )

    def _read_word_rule(self) -> bool:
        """A WordLevel model is WordPiece without continuations."""
        splits = [_WORD_SPLITS.get(step["type"]) for step in self._splitters]
        if self._kind not in ("WordPiece", "WordLevel") or not splits or not all(splits):
            return False
        if len(set(splits) - {"whitespace"}) > 1:
            self.not_honoured.append("all but the first of its word splits")
        self.config["wordpiece"] = WordRule(
            prefix=self._model.get("continuing_subword_prefix", "##")
            if self._kind == "WordPiece"
            else " ",
            max_word_length=self._model.get(
                "max_input_chars_per_word", 100 if self._kind == "WordPiece" else 2**31
            ),
            split=next((split for split in splits if split != "whitespace"), splits[0]),
            tidy=bool(self._decoders.get("WordPiece", {}).get("cleanup", False)),
        )
        if not self.config["wordpiece"].prefix:
            self.not_honoured.append(
                "WordPiece with an empty prefix, whose words are not kept apart"
            )
            del self.config["wordpiece"]
            return False
        self.spelling, self.is_greedy = Spelling(), True
        return True

    def _read_splitters(self) -> None:
        """A trie has no word split. What matters is how these steps spell and treat spaces."""
        dropped = []
        for step in self._splitters:
            if step["type"] == "ByteLevel":
                self.spelling.is_byte_level = True
                self._set_prefix_space(step.get("add_prefix_space", True))
            elif step["type"] == "Metaspace":
                self.spelling.space = step.get("replacement", "▁")
                self._set_prefix_space(
                    step.get("prepend_scheme", "always") != "never"
                    and step.get("add_prefix_space", True)
                )
            elif not self._is_our_export:
                dropped.append(step["type"])
        if self.spelling.space and "WhitespaceSplit" in dropped:
            dropped.remove("WhitespaceSplit")
            self._collapses_spaces = True
        self._keeps_whitespace = bool(self.spelling.space) or not set(dropped) & set(_WORD_SPLITS)
        if dropped:
            self.not_honoured.append(
                f"the word split ({', '.join(dropped)}), since a trie has none"
            )
        if prefix := self._model.get("continuing_subword_prefix"):
            self.spelling.continuation, self._keeps_whitespace = prefix, False
            self._set_prefix_space(True)
            self.not_honoured.append(
                f"the prefix {prefix}: pieces without it start with a space instead"
            )
        if self.spelling.word_end:
            self.not_honoured.append(
                f"the end-of-word mark {self.spelling.word_end}, which becomes a space"
            )

    def _set_prefix_space(self, wanted: bool) -> None:
        if wanted:
            self.config["add_prefix_space"] = True

    def _read_normalizer(self, step: Step) -> None:
        kind, pattern = step["type"], step.get("pattern", {})
        is_first = "normalization" not in self.config
        has_words = "wordpiece" in self.config
        if kind in ("NFC", "NFKC", "NFD", "NFKD", "Lowercase"):
            # Ours are pinned to one Unicode version, and the stock tables are of other ages.
            self.is_greedy = False
        if kind == "Lowercase":
            self.config["lowercase"] = True
        elif kind in ("NFC", "NFKC", "NFD", "NFKD") and is_first:
            self.config["normalization"] = kind.lower()
        elif kind == "BertNormalizer" and is_first:
            self.config["lowercase"] = step.get("lowercase", True)
            self.config["normalization"] = BertNormalization(
                clean_text=step.get("clean_text", True),
                split_cjk=step.get("handle_chinese_chars", True),
                strip_accents=step.get("strip_accents"),
            )
        elif kind == "Precompiled" and is_first:
            character_map = base64.b64decode(step["precompiled_charsmap"] or "", validate=True)
            self.config["normalization"] = SentencePieceNormalization(
                character_map=character_map, collapse_spaces=False
            )
            self.is_greedy = False
        elif (
            kind == "Prepend"
            and step["prepend"] in ("▁", " ", "X " if self._is_our_export else " ")
            and not has_words
        ):
            self._set_prefix_space(True)
        elif (
            kind == "Replace"
            and pattern == {"String": " "}
            and step["content"] == "▁"
            and not has_words
        ):
            self.spelling.space = "▁"
        elif kind == "Replace" and pattern == {"Regex": " {2,}"} and step["content"] in (" ", "▁"):
            self._collapses_spaces = not has_words
        elif not (kind == "Strip" and has_words):
            self.not_honoured.append(
                f"the normalizer {kind}" + (f" of {pattern!r:.60}" if pattern else "")
            )

    def _apply_space_rule(self) -> None:
        if not self._collapses_spaces:
            return
        current = self.config.get("normalization", SentencePieceNormalization())
        if isinstance(current, SentencePieceNormalization):
            self.config["normalization"] = SentencePieceNormalization(
                character_map=current.character_map
            )
            self.not_honoured = [
                part for part in self.not_honoured if part != "the normalizer Strip"
            ]
        else:
            self.not_honoured.append("the collapsing of spaces, on top of another normalizer")

    def _read_post_processor(self, step: Step) -> None:
        kind = step["type"]
        if kind == "TemplateProcessing":
            self.config["template"] = list(_template(step["single"], step["special_tokens"]))
            pair = list(_template(step["pair"], step["special_tokens"]))
            if sorted(text for text, _ in pair if text in ("$A", "$B")) == ["$A", "$B"]:
                self.config["pair_template"] = pair
        elif kind in ("BertProcessing", "RobertaProcessing"):
            first, last = (step["cls"][0], 0), (step["sep"][0], 0)
            second = (
                [("$B", 1), (last[0], 1)] if kind == "BertProcessing" else [last, ("$B", 0), last]
            )
            self.config["template"] = [first, ("$A", 0), last]
            self.config["pair_template"] = [first, ("$A", 0), last, *second]
        elif kind != "ByteLevel":
            self.not_honoured.append(f"the post-processor {kind}")
        if "trim_offsets" in step:
            self.settings["trim_offsets"] = bool(step["trim_offsets"])


def _steps(step: Step | None) -> Iterator[Step]:
    if step and step["type"] == "Sequence":
        (inner,) = (value for value in step.values() if isinstance(value, list))
        for each in inner:
            yield from _steps(each)
    elif step:
        yield step


def _template(items: list[Step], special: dict[str, Step]) -> Iterator[tuple[str, int]]:
    for item in items:
        ((kind, fields),) = item.items()
        texts = [f"${fields['id']}"] if kind == "Sequence" else special[fields["id"]]["tokens"]
        yield from ((text, fields["type_id"]) for text in texts)
