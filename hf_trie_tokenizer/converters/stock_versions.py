"""Rewrites a tokenizer.json of format 2.0 in format 1.0.

`tokenizers` 1.x writes format 2.0, while `tokenizers` 0.x and our reader know only 1.0.
"""

from pathlib import Path
from typing import Any

from ..formats.schema import Json
from ..support.errors import FileError
from .stock_pipeline import steps

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}


def as_version_1(file: Json, path: Path) -> Json:
    """Returns the parsed `file` in format 1.0, and refuses an unknown version by name."""
    version = file.get("version", "1.0")
    if version == "1.0":
        return file
    if version != "2.0":
        raise FileError(
            path,
            f"has the version {version!r:.20}, and this release reads 1.0 and 2.0. Upgrade "
            "hf-trie-tokenizer.",
        )
    model = dict(file["model"])
    is_byte_level = model.pop("byte_level", False)
    normalizers, splitters, decoders = (
        [_with_plain_pattern(step) for step in steps(file.get(part))]
        for part in ("normalizer", "pre_tokenizer", "decoder")
    )
    splitters = [
        {"behavior": "Isolated", "invert": False} | s if s["type"] == "Split" else s
        for s in splitters
    ]
    match file.get("piece_normalizer"):
        case {"type": "Metaspace"}:
            splitters = _with_metaspace(file["piece_normalizer"], splitters)
        case {"type": "PrefixSpace"}:
            # PrefixSpace adds a real space unless the text starts with one, as this step does.
            splitters.insert(0, _metaspace(" ", "always", split=False))
        case {"type": kind}:
            raise ValueError(f"its piece_normalizer, {kind!r:.40}, is not one that can be imported")
    if is_byte_level:
        splitters.append(_BYTE_LEVEL | {"use_regex": False})
    added = [
        {k: v for k, v in token.items() if k != "control"}
        for token in file.get("added_tokens") or ()
    ]
    return {
        "version": "1.0",
        **{name: file.get(name) for name in ("truncation", "padding")},
        "added_tokens": added,
        "normalizer": _sequence("normalizers", normalizers),
        "pre_tokenizer": _sequence("pretokenizers", splitters),
        "post_processor": _with_named_tokens(file.get("post_processor"), model["vocab"], added),
        "decoder": _sequence(
            "decoders", [_BYTE_LEVEL | s if s["type"] == "ByteLevel" else s for s in decoders]
        ),
        "model": model,
    }


def _sequence(key: str, parts: list[Json]) -> Json | None:
    return {"type": "Sequence", key: parts} if parts else None


def _with_plain_pattern(step: Json) -> Json:
    """Unwraps a step's regular expression, which format 2.0 nests in an object."""
    match step:
        case {"pattern": {"Regex": {"pattern": str(pattern)}}}:
            return step | {"pattern": {"Regex": pattern}}
    return step


def _metaspace(mark: str, scheme: str, *, split: bool) -> Json:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme, "split": split}


def _with_metaspace(step: Json, splitters: list[Json]) -> list[Json]:
    """Returns the pre-tokenizers with format 2.0's Metaspace `step` merged into them.

    Format 2.0 replaces spaces in one step and splits before them in another. In format 1.0, one
    pre-tokenizer does both.
    """
    mark = step.get("replacement", "▁")
    split_at_mark = {
        "type": "Split",
        "pattern": {"String": mark},
        "behavior": "MergedWithNext",
        "invert": False,
    }
    converted: list[Json] = []
    if step.get("whitespace_match") == "any_unicode":
        converted.append({"type": "WhitespaceSplit"})
    scheme = step.get("prepend", "always")
    converted.append(_metaspace(mark, scheme, split=split_at_mark in splitters))
    return converted + [each for each in splitters if each != split_at_mark]


def _with_named_tokens(processor: Json | None, vocab: Any, added: list[Json]) -> Json | None:
    """Rewrites a post-processor's templates, which hold ids in format 2.0 and names in 1.0."""
    if processor is None or processor["type"] != "TemplateProcessing":
        return processor
    names = (
        {id_: name for name, id_ in vocab.items()}
        if isinstance(vocab, dict)
        else {id_: name for id_, (name, _) in enumerate(vocab)}
    )
    names |= {token["id"]: token["content"] for token in added}
    special: Json = {}

    def items(template: list[Json]) -> list[Json]:
        converted = []
        for item in template:
            token_type = item.get("type_id", 0)
            if "seq" in item:
                converted.append({"Sequence": {"id": item["seq"], "type_id": token_type}})
            for id_ in item.get("ids", ()):
                special[names[id_]] = {"id": names[id_], "ids": [id_], "tokens": [names[id_]]}
                converted.append({"SpecialToken": {"id": names[id_], "type_id": token_type}})
        return converted

    templates = {name: items(processor[name]) for name in ("single", "pair")}
    return {"type": "TemplateProcessing", **templates, "special_tokens": special}
