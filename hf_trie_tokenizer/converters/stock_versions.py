"""A tokenizer.json from `tokenizers` 1.x, in the form that `tokenizers` 0.x and our reader know."""

from pathlib import Path
from typing import Any

from ..formats.schema import Json
from ..support.errors import FileError
from .stock_pipeline import steps

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}


def as_version_1(file: Json, path: Path) -> Json:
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
            # Its space stays a space, and comes only where there is none.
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
        "post_processor": _templates(file.get("post_processor"), model["vocab"], added),
        "decoder": _sequence(
            "decoders", [_BYTE_LEVEL | s if s["type"] == "ByteLevel" else s for s in decoders]
        ),
        "model": model,
    }


def _sequence(key: str, parts: list[Json]) -> Json | None:
    return {"type": "Sequence", key: parts} if parts else None


def _with_plain_pattern(step: Json) -> Json:
    match step:
        case {"pattern": {"Regex": {"pattern": str(pattern)}}}:
            return step | {"pattern": {"Regex": pattern}}
    return step


def _metaspace(mark: str, scheme: str, *, split: bool) -> Json:
    return {"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme, "split": split}


def _with_metaspace(step: Json, splitters: list[Json]) -> list[Json]:
    """It was one pre-tokenizer, which both spelled the spaces and split before them."""
    mark = step.get("replacement", "▁")
    own = {
        "type": "Split",
        "pattern": {"String": mark},
        "behavior": "MergedWithNext",
        "invert": False,
    }
    collapses = step.get("whitespace_match") == "any_unicode"
    return [
        *[{"type": "WhitespaceSplit"}] * collapses,
        _metaspace(mark, step.get("prepend", "always"), split=own in splitters),
        *(each for each in splitters if each != own),
    ]


def _templates(processor: Json | None, vocab: Any, added: list[Json]) -> Json | None:
    """They give ids now, and no longer the tokens' text."""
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
