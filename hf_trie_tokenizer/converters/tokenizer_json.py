"""Reads a tokenizer.json with a WordPiece, BPE, Unigram or WordLevel model, or our own export."""

import json
from typing import Any

from ..core.vocabulary import quote
from ..formats.byte_level import to_byte_level
from ..formats.byte_level_bpe import as_word_level
from ..formats.schema import ANY_CHARACTER, DECODE_ONLY_MARK, token_from_stock
from ..support.errors import blame_library
from .imported import FUSED_UNKNOWNS, Imported, SourceEncoder, stock_encoder
from .spelling import import_names
from .stock_pipeline import Pipeline
from .stock_templates import read_post_processor

_ALGORITHMS = {"BPE": "the BPE merges", "Unigram": "the Unigram scores"}


def read(original: dict[str, Any]) -> Imported:
    """Imports a parsed tokenizer.json of format 1.0.

    Our byte-level export poses as a BPE model, so it is first rewritten as the equivalent WordLevel
    file. Ids are still compared with the original.
    """
    file = as_word_level(original)
    model = file["model"]
    kind = _model_kind(model)
    pipeline = Pipeline(file, kind)
    vocab = model["vocab"]
    entries = (
        vocab.items()
        if isinstance(vocab, dict)
        else [(name, id_) for id_, (name, _) in enumerate(vocab)]
    )
    label = f"tokenizer.json ({_model_kind(original['model'])})"
    imported = import_names(label, entries, pipeline.spelling)
    imported.kind, imported.config = "pipeline", pipeline.config
    imported.is_exact = pipeline.is_greedy
    if pipeline.is_greedy:
        imported.stock_vocab = dict(entries)
    if kind in _ALGORITHMS:
        imported.cannot_honour(_ALGORITHMS[kind] + (" and dropout" if model.get("dropout") else ""))
    for part in pipeline.not_honoured:
        imported.cannot_honour(part)

    space = pipeline.spelling.space
    for entry in file.get("added_tokens") or []:
        token = token_from_stock(entry)
        piece = imported.content(entry["id"])
        if (
            pipeline.spelling.is_byte_level
            and not (pipeline.exported_trie or token.special)
            and piece not in (None, token.text.encode())
        ):
            # The stock library took the token's text for the byte-level name of this piece.
            imported.cannot_honour(
                f"the added token {quote(token.text)}, "
                f"whose id {entry['id']} is {quote(piece or b'')}"
            )
            continue
        # Some files list runs of `▁` as added tokens. Those stay pieces, which hold real spaces.
        if token.special or not space or space not in token.text or entry["id"] >= len(vocab):
            imported.add_token(token, entry["id"])

    if pipeline.exported_trie:
        _find_added_pieces(imported, pipeline.exported_trie)
    _read_unknown(imported, model, pipeline.has_unknowns)
    read_post_processor(imported, file.get("post_processor"))
    for name in ("truncation", "padding"):
        if file.get(name):
            imported.settings[f"{name}_side"] = str(file[name].get("direction", "right")).lower()
            imported.notes.append(f"Of its {name}, only the side is kept: ask for it in each call.")

    def load_encoder() -> SourceEncoder:
        import tokenizers

        return stock_encoder(tokenizers.Tokenizer.from_str(json.dumps(original)))

    imported.load_encoder = load_encoder
    return imported


def _find_added_pieces(imported: Imported, pattern: str) -> None:
    """Works out which ordinary added tokens of our export are pieces too.

    The export lists every added token in its model, but only those that its trie, `pattern`,
    matches are pieces.
    """
    ordinary = {
        id_: token.text.encode() for id_, token in imported.added.items() if not token.special
    }
    if not ordinary:
        return
    import tokenizers

    names = {id_: to_byte_level(data) for id_, data in ordinary.items()}
    with blame_library("the pattern of its pre-tokenizer"):
        trie = tokenizers.Regex(pattern.replace(ANY_CHARACTER, ""))
        matcher = tokenizers.pre_tokenizers.Split(trie, "removed", invert=True)
        found = {id_: matcher.pre_tokenize_str(name) for id_, name in names.items()}
    others = {piece for id_, piece in enumerate(imported.pieces) if id_ not in imported.added}
    for id_, data in ordinary.items():
        is_in_trie = [match for match, _ in found[id_]] == [names[id_]]
        imported.pieces[id_] = data if is_in_trie and data not in others else None


def _read_unknown(imported: Imported, model: dict[str, Any], is_emitted: bool) -> None:
    """Sets the model's unknown token, and makes it the fallback if `is_emitted` is true."""
    unk = model.get("unk_token")
    if model.get("unk_id") is not None:
        unk = model["vocab"][model["unk_id"]][0]
    if unk and DECODE_ONLY_MARK not in unk and imported.find(unk) is not None:
        imported.config["unk"] = unk
        if is_emitted:
            imported.config["fallback"] = "unk"
        if is_emitted and (model.get("fuse_unk") or "unk_id" in model):
            imported.cannot_honour(FUSED_UNKNOWNS)
    elif "wordpiece" in imported.config:
        imported.config |= {"fallback": "unk", "unk": unk or "[UNK]"}
        imported.cannot_honour(f"failing on an unknown word, for want of {unk!r:.60}")


def _model_kind(model: dict[str, Any]) -> str:
    """Returns the model's type, which is inferred from its keys in older files that give none.

    A continuation prefix is no sign of WordPiece, because GPT-2's file has that key too.
    """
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
