"""tokenizer.json: WordPiece, BPE, Unigram and WordLevel models, and our own export."""

import json
from typing import Any

from ..notation import DECODE_ONLY_MARK
from ..vocabulary import AddedToken
from .imported import Imported, SourceEncoder, stock_encoder
from .spelling import import_names
from .stock_pipeline import Pipeline


def read(file: dict[str, Any]) -> Imported:
    model = file["model"]
    kind = _model_kind(model)
    pipeline = Pipeline(file, kind)
    vocab = model["vocab"]
    entries = (
        vocab.items()
        if isinstance(vocab, dict)
        else [(name, id_) for id_, (name, _) in enumerate(vocab)]
    )
    imported = import_names(f"tokenizer.json ({kind})", entries, pipeline.spelling)
    imported.config, imported.settings = pipeline.config, pipeline.settings
    imported.is_exact = pipeline.is_greedy
    for part in pipeline.not_honoured:
        imported.cannot_honour(part)

    space = pipeline.spelling.space
    for entry in file.get("added_tokens") or []:
        token = token_from_json(entry)
        # Runs of the space mark are listed as added tokens, but stand for spaces.
        if token.special or not space or space not in token.text or entry["id"] >= len(vocab):
            imported.add_token(token, entry["id"])

    unk = model.get("unk_token")
    if model.get("unk_id") is not None:
        unk = vocab[model["unk_id"]][0]
    if unk and DECODE_ONLY_MARK not in unk and imported.find(unk) is not None:
        imported.config["unk"] = unk
        if pipeline.has_unknowns:
            imported.config["fallback"] = "unk"
    elif "wordpiece" in imported.config:
        raise ValueError(f"its unknown token, {unk!r}, is not in its vocabulary")

    def load_encoder() -> SourceEncoder:
        import tokenizers

        return stock_encoder(tokenizers.Tokenizer.from_str(json.dumps(file)))

    imported.load_encoder = load_encoder
    return imported


def token_from_json(entry: dict[str, Any]) -> AddedToken:
    special = bool(entry.get("special", False))
    flags = {flag: bool(entry.get(flag, False)) for flag in ("single_word", "lstrip", "rstrip")}
    return AddedToken(
        entry["content"], special, **flags, normalized=bool(entry.get("normalized", not special))
    )


def _model_kind(model: dict[str, Any]) -> str:
    """Older files do not say. GPT-2's has a continuation prefix too, so that proves nothing."""
    if "type" in model:
        if model["type"] not in ("BPE", "Unigram", "WordPiece", "WordLevel"):
            raise ValueError(
                f"its model type, {model['type']!r:.40}, is not one that can be imported"
            )
        return str(model["type"])
    if "merges" in model:
        return "BPE"
    if isinstance(model["vocab"], list):
        return "Unigram"
    return "WordPiece" if "max_input_chars_per_word" in model else "WordLevel"
