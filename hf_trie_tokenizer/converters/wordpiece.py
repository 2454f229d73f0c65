"""BERT's vocab.txt."""

import re
from pathlib import Path

from ..config import Config, bert_options
from ..folder import stock_token
from .imported import Imported, SourceEncoder, stock_encoder
from .lines import read_one_piece_a_line


def read(path: Path, text: str) -> Imported:
    imported = read_one_piece_a_line(path, text, "WordPiece vocab.txt")
    apply_bert_rules(imported)
    return imported


def apply_bert_rules(imported: Imported) -> None:
    """What BERT's tokenizer class does with a bare vocabulary. A model folder may say otherwise."""
    imported.mark_special(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    unk = (
        "<unk>"
        if imported.find("[UNK]") is None and imported.find("<unk>") is not None
        else "[UNK]"
    )
    imported.config |= {"wordpiece": True, "normalization": "bert", "fallback": "unk", "unk": unk}
    if imported.find("[CLS]") is not None and imported.find("[SEP]") is not None:
        imported.config["template"] = "[CLS] $A [SEP]"
        imported.config["pair_template"] = "[CLS] $A [SEP] $B:1 [SEP]:1"
    imported.is_exact = True
    imported.load_encoder = lambda: _stock_encoder(imported)


def guess_casing(imported: Imported) -> None:
    words = (
        piece for piece in imported.pieces if piece and not re.fullmatch(rb"\[.+\]|<.+>", piece)
    )
    lowercase = imported.config["lowercase"] = not any(re.search(rb"[A-Z]", word) for word in words)
    imported.notes.append(
        f"No tokenizer_config.json says whether to lowercase, and {'no piece has' if lowercase else 'some pieces have'} "
        f"capitals, so lowercase is {lowercase}. Set it to say otherwise."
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
