"""Reads SentencePiece's binary .model files and its .vocab listings."""

from pathlib import Path
from typing import Any

from ..core.config import SentencePieceNormalization
from ..core.vocabulary import AddedToken, Piece, place_pieces, quote
from ..support.errors import FileError
from .imported import FUSED_UNKNOWNS, Imported
from .lines import SCORED, place_lines, split_lines
from .spelling import BYTE_TOKEN, Spelling, import_names, prefer_ordinary_pieces

# The keys are the values of SentencePiece's `ModelType`.
_ALGORITHMS = {1: "Unigram", 2: "BPE", 3: "Word", 4: "Char"}


def read_model(path: Path, data: bytes) -> Imported:
    """Imports a .model file's pieces, special tokens and normalizer."""
    model, processor = load_model(path, data)
    algorithm = _ALGORITHMS[model.trainer_spec.model_type]
    imported = _read_pieces(f"SentencePiece {algorithm}", model)
    imported.cannot_honour(f"the {algorithm} algorithm")
    for role in ("unk", "bos", "eos", "pad"):
        if (id_ := getattr(processor, f"{role}_id")()) >= 0:
            imported.config[role] = model.pieces[id_].piece
    _read_rules(imported, model)

    def encode(texts: list[str]) -> list[list[int]]:
        return [processor.encode(text) for text in texts]

    imported.load_encoder = lambda: encode
    return imported


def load_model(path: Path, data: bytes) -> tuple[Any, Any]:
    """Returns the parsed protobuf message of a .model file, and a `SentencePieceProcessor` for it.

    Raises FileError if the file is truncated or damaged.
    """
    import sentencepiece
    from google.protobuf.message import DecodeError

    from ..formats.sentencepiece_model import Model

    model = Model()
    try:
        model.ParseFromString(data)
        if not (model.HasField("trainer_spec") and model.HasField("normalizer_spec")):
            raise DecodeError("it ends before its settings")
        return model, sentencepiece.SentencePieceProcessor(model_proto=data)
    except (DecodeError, RuntimeError) as error:
        raise FileError(
            path, f"is not a whole SentencePiece model ({error}). Copy or download it again."
        ) from None


def _read_pieces(format: str, model: Any) -> Imported:
    """Imports each piece according to its type: ordinary, byte, control, user-defined or unused."""
    spelling = Spelling(space="▁" if model.normalizer_spec.escape_whitespaces else "")
    pieces = [
        bytes.fromhex(entry.piece[3:5]) if entry.type == entry.BYTE else spelling.spell(entry.piece)
        for entry in model.pieces
    ]
    imported = Imported(format, list(place_pieces(pieces)), kind="sentencepiece")
    byte_ids = set()
    for id_, entry in enumerate(model.pieces):
        if entry.type in (entry.CONTROL, entry.UNKNOWN):
            imported.add_token(AddedToken(entry.piece), id_)
        elif entry.type == entry.USER_DEFINED and "▁" not in entry.piece:
            imported.add_token(AddedToken(entry.piece, special=False), id_)
        elif entry.type == entry.UNUSED:
            imported.decode_only.add(id_)
        elif entry.type == entry.BYTE:
            byte_ids.add(id_)
    prefer_ordinary_pieces(imported, byte_ids)
    return imported


def _read_rules(imported: Imported, model: Any) -> None:
    """Carries over the normalizer, prefix space and fallback, and records what is left out."""
    trainer, rules, config = model.trainer_spec, model.normalizer_spec, imported.config
    config["add_prefix_space"] = rules.add_dummy_prefix and not trainer.treat_whitespace_as_suffix
    if rules.precompiled_charsmap or rules.remove_extra_whitespaces:
        config["normalization"] = SentencePieceNormalization(
            character_map=rules.precompiled_charsmap, collapse_spaces=rules.remove_extra_whitespaces
        )
    if not trainer.byte_fallback:
        config["fallback"] = "unk"
        imported.cannot_honour(FUSED_UNKNOWNS)
    if rules.add_dummy_prefix and trainer.treat_whitespace_as_suffix:
        imported.cannot_honour("the space added at the end of a text")
    if model.denormalizer_spec.precompiled_charsmap:
        imported.has_denormalizer = True
        imported.cannot_honour("the denormalizer")


def read_vocab(path: Path, text: str) -> Imported:
    """Imports a .vocab file, in which each line has a piece, a tab and a score.

    The file holds no types or rules, so special tokens and byte tokens are recognized by their
    names.
    """

    def parse(line: str, index: int) -> tuple[Piece, int]:
        if not (found := SCORED.fullmatch(line)):
            raise ValueError(
                f"{quote(line)} has no score (for pieces with line breaks, convert the .model file)"
            )
        return found[1], index

    lines = split_lines(text.rstrip(" \r\n"))
    # A blank line comes from a line break inside a piece. Skipping it would shift the later ids, so
    # it is passed to `parse`, which refuses it.
    names = [
        (piece or b"").decode()
        for piece in place_lines(path, [line or "\n" for line in lines], parse)
    ]
    has_bytes = sum(bool(BYTE_TOKEN.fullmatch(name)) for name in names) == 256
    entries = [(name, id_) for id_, name in enumerate(names)]
    imported = import_names(
        "SentencePiece .vocab", entries, Spelling(space="▁", has_byte_tokens=has_bytes)
    )
    imported.presume_special(["<unk>", "<s>", "</s>", "<pad>"])
    imported.presume_special(["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"])
    imported.config["add_prefix_space"] = True
    if not has_bytes and imported.find("<unk>") is not None:
        imported.config |= {"fallback": "unk", "unk": "<unk>"}
    imported.cannot_honour(
        "the normalizer and the types of pieces, which only the .model file holds"
    )
    return imported
