"""SentencePiece's .model, read through its own library, and its .vocab listing."""

from pathlib import Path

from ..config import SentencePieceNormalization
from ..vocabulary import AddedToken, Piece, brief, place_at_ids
from .imported import Imported
from .lines import SCORED, place_lines, split_lines
from .spelling import BYTE_TOKEN, Spelling, import_names, prefer_ordinary_pieces


def read_model(path: Path, data: bytes) -> Imported:
    import sentencepiece
    from google.protobuf.message import DecodeError
    from sentencepiece import sentencepiece_model_pb2 as proto

    model = proto.ModelProto()
    try:
        model.ParseFromString(data)
        if not (model.HasField("trainer_spec") and model.HasField("normalizer_spec")):
            raise DecodeError("it ends before its settings")
        processor = sentencepiece.SentencePieceProcessor(model_proto=data)
    except (DecodeError, RuntimeError) as error:
        raise ValueError(
            f"{path} is not a whole SentencePiece model ({error}). Copy or download it again."
        ) from None

    kinds, trainer, rules = (
        proto.ModelProto.SentencePiece,
        model.trainer_spec,
        model.normalizer_spec,
    )
    spelling = Spelling(space="▁" if rules.escape_whitespaces else "")
    pieces = [
        bytes.fromhex(entry.piece[3:5]) if entry.type == kinds.BYTE else spelling.spell(entry.piece)
        for entry in model.pieces
    ]
    algorithm = proto.TrainerSpec.ModelType.Name(trainer.model_type)
    imported = Imported(
        f"SentencePiece {algorithm.title() if algorithm != 'BPE' else algorithm}",
        list(place_at_ids(zip(pieces, range(len(pieces)), strict=True))),
    )
    for id_, entry in enumerate(model.pieces):
        if entry.type in (kinds.CONTROL, kinds.UNKNOWN):
            imported.add_token(AddedToken(entry.piece), id_)
        elif entry.type == kinds.USER_DEFINED and "▁" not in entry.piece:
            imported.add_token(AddedToken(entry.piece, special=False), id_)
        elif entry.type == kinds.UNUSED:
            imported.decode_only.add(id_)
    prefer_ordinary_pieces(
        imported, {id_ for id_, entry in enumerate(model.pieces) if entry.type == kinds.BYTE}
    )
    for role in ("unk", "bos", "eos", "pad"):
        if (id_ := getattr(processor, f"{role}_id")()) >= 0:
            imported.config[role] = model.pieces[id_].piece
    imported.config["fallback"] = "bytes" if trainer.byte_fallback else "unk"
    imported.config["add_prefix_space"] = (
        rules.add_dummy_prefix and not trainer.treat_whitespace_as_suffix
    )
    if rules.precompiled_charsmap or rules.remove_extra_whitespaces:
        imported.config["normalization"] = SentencePieceNormalization(
            character_map=rules.precompiled_charsmap, collapse_spaces=rules.remove_extra_whitespaces
        )
    if rules.add_dummy_prefix and trainer.treat_whitespace_as_suffix:
        imported.cannot_honour("the space added at the end of a text")
    if model.denormalizer_spec.precompiled_charsmap:
        imported.cannot_honour("the denormalizer")
    imported.load_encoder = lambda: lambda texts: [processor.encode(text) for text in texts]
    return imported


def read_vocab(path: Path, text: str) -> Imported:
    def parse(line: str, index: int) -> tuple[Piece, int]:
        if not (found := SCORED.fullmatch(line)):
            raise ValueError(
                f"{brief(line)} has no score. If a piece holds a line break, convert the .model file"
            )
        return found[1], index

    lines = split_lines(text)
    # A blank line is part of a piece, so it may not be skipped.
    names = [
        (piece or b"").decode()
        for piece in place_lines(path, [line or "\n" for line in lines], parse)
    ]
    has_bytes = sum(bool(BYTE_TOKEN.fullmatch(name)) for name in names) == 256
    entries = zip(names, range(len(names)), strict=True)
    imported = import_names(
        "SentencePiece .vocab", entries, Spelling(space="▁", has_byte_tokens=has_bytes)
    )
    imported.mark_special(["<unk>", "<s>", "</s>", "<pad>"])
    imported.config["add_prefix_space"] = True
    if not has_bytes and imported.find("<unk>") is not None:
        imported.config |= {"fallback": "unk", "unk": "<unk>"}
    imported.cannot_honour(
        "the normalizer and the types of pieces, which only the .model file holds"
    )
    return imported
