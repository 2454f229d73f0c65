"""BERT's vocab.txt."""

import re
from pathlib import Path

from ..core.config import Config, bert_options
from ..formats.schema import stock_token
from .imported import Imported, SourceEncoder, stock_encoder
from .lines import read_one_piece_a_line, warn_of_spaces

_BRACKETED = re.compile(rb"\[.+\]|<.+>")


def read(path: Path, text: str) -> Imported:
    imported = read_one_piece_a_line(path, text, "WordPiece vocab.txt")
    is_exact = imported.is_exact
    apply_bert_rules(imported)
    spaced = [number for number, piece in enumerate(imported.pieces, 1) if b" " in (piece or b"")]
    warn_of_spaces(imported, spaced, ", which then matches no word")
    imported.is_exact = is_exact and not spaced  # Some stock readers strip them.
    return imported


def apply_bert_rules(imported: Imported) -> None:
    """What BERT's tokenizer class does with a bare vocabulary. A model folder may say otherwise."""
    imported.presume_special(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    is_angled = imported.find("[UNK]") is None and imported.find("<unk>") is not None
    if imported.find("[CLS]") is None:
        imported.presume_special(["<s>", "</s>", "<pad>", "<mask>"])
    unk = "<unk>" if is_angled else "[UNK]"
    imported.config |= {"wordpiece": True, "normalization": "bert", "fallback": "unk", "unk": unk}
    imported.is_exact = True
    imported.load_encoder = lambda: _stock_encoder(imported)


def settle_casing(imported: Imported, given: bool | None) -> None:
    """A bare vocabulary does not say whether it was lowercased. The user can, or else it shows."""
    if imported.config.get("wordpiece") is not True or "lowercase" in imported.config:
        return
    words = (piece for piece in imported.pieces if piece and not _BRACKETED.fullmatch(piece))
    lowercase = not any(re.search(rb"[A-Z]", word) for word in words) if given is None else given
    imported.config["lowercase"] = lowercase
    if given is None:
        evidence = "no piece has capitals" if lowercase else "some pieces have capitals"
        # transformers' class would lowercase, whatever the pieces show.
        (imported.warnings if imported.family and not lowercase else imported.notes).append(
            f"No tokenizer_config.json says whether to lowercase, and {evidence}, "
            f"so lowercase is {lowercase}. Set it to say otherwise."
        )


def _stock_encoder(imported: Imported) -> SourceEncoder:
    import tokenizers

    config = Config(**imported.config)
    options = bert_options(config)
    vocab = {
        piece.decode(): id_ for id_, piece in enumerate(imported.vocabulary().contents()) if piece
    }
    vocab.setdefault(config.unk or "", len(imported.pieces))
    stock = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocab, unk_token=config.unk))
    stock.normalizer = tokenizers.normalizers.BertNormalizer(
        True, options.split_cjk, options.strip_accents, config.lowercase
    )
    stock.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    stock.add_tokens(
        [tokenizers.AddedToken(**stock_token(token, config)) for token in imported.added.values()]
    )
    return stock_encoder(stock)
