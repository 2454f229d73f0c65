"""BERT's vocab.txt."""

import dataclasses
import itertools
import re
import unicodedata
from pathlib import Path

from ..core.config import Config, bert_options
from ..core.vocabulary import as_text, brief
from .imported import Imported, SourceEncoder, stock_encoder
from .lines import read_one_piece_a_line

FORMAT = "WordPiece vocab.txt"
BRACKETED = re.compile(rb"\[.+\]|<.+>")
_CJK_WORD = re.compile("(?!##.$)(?=.*[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f]).{2,}")
_TRAILING_SPACES = re.compile(r"(?<=[^ \t\r\n])[ \t]+(?=[\r\n])")
# A trait that so small a share of the words have may be that of a few strays.
_STRAYS = 0.01


def read(path: Path, text: str) -> Imported:
    # The stock reader drops the spaces after a piece too, with which it could match no word.
    text = _TRAILING_SPACES.sub("", text)
    lines = text.rstrip(" \t\r\n")
    imported = read_one_piece_a_line(path, lines, FORMAT)
    apply_bert_rules(imported)
    # To the stock reader, every blank line is the same empty name, also at the end of the file.
    names = [(piece or b"").decode().rstrip() for piece in imported.pieces]
    if text[len(lines) :].count("\n") > 1:
        names.append("")
    imported.stock_vocab = {name: id_ for id_, name in enumerate(names)}
    if missing := _missing_continuations(imported.pieces):
        imported.may_be_cut(
            f"It starts like Google's BERT files, but lacks their {brief(missing[-1])}"
        )
    return imported


def _missing_continuations(pieces: list[bytes | None]) -> list[str]:
    """Those files start with 99 spare ids and a sorted alphabet, and end with its continuations."""
    words = [piece.decode() for piece in pieces if piece and not BRACKETED.fullmatch(piece)]
    if pieces[99:100] not in ([b"[unused98]"], [b"[unused99]"]) or words[:2] != ["!", '"']:
        return []
    known = set(words)
    # Characters that someone appended to the file are no part of that alphabet.
    alphabet = itertools.takewhile(lambda word: len(word) == 1, words)
    return [f"##{letter}" for letter in alphabet if f"##{letter}" not in known]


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
    """A bare vocabulary does not say how text was normalized, but its words must survive that."""
    if imported.config.get("wordpiece") is not True or "lowercase" in imported.config:
        return
    pieces = (piece for id_, piece in enumerate(imported.pieces) if id_ not in imported.added)
    words = [word for p in pieces if p and not BRACKETED.fullmatch(p) and (word := as_text(p))]
    capitals = [word for word in words if word != word.lower()]
    accented = [word for word in words if not word.isascii() and word != _stripped(word)]
    few = _STRAYS * len(words)
    evidence = capitals or accented
    # Without `do_lower_case`, a class would lowercase whatever the pieces show.
    if given is None and evidence and (imported.family or len(evidence) < few):
        cause = f"{len(evidence):,} of its {len(words):,} words, such as {brief(evidence[0])}"
        raise ValueError(
            f"nothing says whether to lowercase, which would lose {cause}. Set lowercase "
            "(--lowercase or --no-lowercase), or do_lower_case in a tokenizer_config.json"
        )
    lowercase = imported.config["lowercase"] = not capitals if given is None else given
    if given is None:
        evidence_text = "some words have capitals" if capitals else "no word has capitals"
        imported.notes.append(
            f"No tokenizer_config.json says whether to lowercase, and {evidence_text}, "
            f"so lowercase is {lowercase}. Set it to say otherwise."
        )
    if imported.family:
        return
    rule = bert_options(Config(**imported.config))
    if lowercase and not capitals and rule.strip_accents is None and accented:
        rule = dataclasses.replace(rule, strip_accents=False)
        imported.notes.append(f"It has words such as {brief(accented[0])}, so accents stay.")
    if joined := list(filter(_CJK_WORD.match, words)):
        rule = dataclasses.replace(rule, split_cjk=False)
        imported.notes.append(
            f"It has words such as {brief(joined[0])}, so Chinese characters are not split."
        )
    imported.config["normalization"] = rule


def _stripped(word: str) -> str:
    """As BERT strips accents, which also takes Hangul syllables apart."""
    decomposed = unicodedata.normalize("NFD", word)
    return "".join(char for char in decomposed if unicodedata.category(char) != "Mn")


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
        [tokenizers.AddedToken(token.text, **token.flags()) for token in imported.added.values()]
    )
    return stock_encoder(stock)
