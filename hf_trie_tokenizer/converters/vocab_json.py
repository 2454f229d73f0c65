"""Reads a vocab.json, which maps names to ids.

The file does not say how its names are spelled, so that is inferred from the names.
"""

from pathlib import Path
from typing import Any

from ..formats.byte_level import ALPHABET
from ..support.files import read_limited
from ..support.text import decode_text
from .imported import Imported, SourceEncoder, stock_encoder
from .lines import split_lines
from .source import Source
from .spelling import BYTE_TOKEN, Spelling, import_names
from .wordpiece import apply_bert_rules

_USUAL_SPECIALS = ("<|endoftext|>", "<|startoftext|>", "<s>", "</s>", "<unk>", "<pad>", "<mask>")


def read(vocab: dict[str, Any], source: Source) -> Imported:
    """Imports a parsed vocab.json. A merges.txt in `source` serves only to compare ids."""
    spelling = _guess_spelling(vocab)
    if _is_wordpiece(vocab, spelling):
        imported = import_names("vocab.json", vocab.items(), Spelling())
        imported.notes.append("Its names are WordPiece's, so BERT's rules apply.")
        apply_bert_rules(imported)
        imported.stock_vocab = vocab
        return imported
    imported = import_names("vocab.json", vocab.items(), spelling)
    imported.presume_special(_USUAL_SPECIALS)
    if spelling.space:
        imported.config["add_prefix_space"] = True
        imported.notes.append(
            "Its names are SentencePiece's: ▁ is a space, and a text starts with one."
        )
    if spelling.word_end:
        imported.cannot_honour("the end-of-word mark </w>, which becomes a space")
    if merges := source.find("merges.txt"):
        imported.cannot_honour("the BPE merges")
        if spelling.is_byte_level:
            imported.load_encoder = lambda: _stock_encoder(imported, vocab, merges)
    return imported


def _is_wordpiece(vocab: dict[str, Any], spelling: Spelling) -> bool:
    if spelling.is_byte_level or spelling.space or spelling.word_end:
        return False
    return "[UNK]" in vocab and any(name.startswith("##") for name in vocab)


def _guess_spelling(vocab: dict[str, Any]) -> Spelling:
    """Infers the spelling from the marks that the names have, such as `Ġ`, `▁` and `</w>`."""
    letters, spelling = set("".join(vocab)), Spelling()
    if "Ġ" in letters and sum(map(set(ALPHABET).issuperset, vocab)) > 0.9 * len(vocab):
        spelling.is_byte_level = True
    elif " " not in letters and any(name.startswith("▁") for name in vocab):
        spelling.space = "▁"
    if not spelling.is_byte_level:
        spelling.has_byte_tokens = sum(bool(BYTE_TOKEN.fullmatch(name)) for name in vocab) == 256
    if sum(name.endswith("</w>") for name in vocab) > len(vocab) // 10 + 1:
        spelling.word_end = "</w>"
    return spelling


def _stock_encoder(imported: Imported, vocab: dict[str, Any], merges: Path) -> SourceEncoder:
    """Builds the byte-level BPE tokenizer that the vocabulary and its merges describe."""
    import tokenizers

    lines = split_lines(decode_text(read_limited(merges), merges))
    pairs: Any = [tuple(line.split(" ")) for line in lines if not line.startswith("#version")]
    stock = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, pairs))
    adds_space = imported.config.get("add_prefix_space", False)
    stock.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=adds_space)
    return stock_encoder(stock)
