"""Reads BERT's vocab.txt, and supplies the rules that such a file leaves to its tokenizer class."""

import dataclasses
import itertools
import re
import unicodedata
from pathlib import Path

from ..core.config import Config, bert_options
from ..core.vocabulary import as_text, quote
from .imported import Imported, SourceEncoder, stock_encoder
from .lines import read_one_piece_per_line

FORMAT = "WordPiece vocab.txt"
# This matches placeholders such as `[unused7]` and `<pad>`, which are no words.
BRACKETED = re.compile(rb"\[.+\]|<.+>")
# This matches a piece that joins a Chinese character to another character.
_CJK_WORD = re.compile("(?!##.$)(?=.*[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f]).{2,}")
_TRAILING_SPACES = re.compile(r"(?<=[^ \t\r\n])[ \t]+(?=[\r\n])")
# If a smaller share of the words have capitals or accents, they may be strays in an uncased file.
_STRAY_SHARE = 0.01


def read(path: Path, text: str) -> Imported:
    # Like the stock reader, drop the spaces after a piece, which would keep it from ever matching.
    text = _TRAILING_SPACES.sub("", text)
    lines = text.rstrip(" \t\r\n")
    imported = read_one_piece_per_line(path, lines, FORMAT)
    apply_bert_rules(imported)
    # To the stock reader, every blank line is the same empty name, also at the end of the file.
    names = [(piece or b"").decode().rstrip() for piece in imported.pieces]
    if text[len(lines) :].count("\n") > 1:
        names.append("")
    imported.stock_vocab = {name: id_ for id_, name in enumerate(names)}
    if missing := _missing_continuations(imported.pieces):
        imported.warn_of_truncation(
            f"It starts like Google's BERT files, but lacks their {quote(missing[-1])}"
        )
    return imported


def _missing_continuations(pieces: list[bytes | None]) -> list[str]:
    """Returns the `##` pieces that one of Google's BERT files lacks, which shows truncation.

    Those files start with about a hundred unused ids and a sorted alphabet, and end with a
    continuation for each letter of that alphabet. Any other file gives an empty list.
    """
    words = [piece.decode() for piece in pieces if piece and not BRACKETED.fullmatch(piece)]
    if pieces[99:100] not in ([b"[unused98]"], [b"[unused99]"]) or words[:2] != ["!", '"']:
        return []
    known = set(words)
    # Characters that someone appended to the file are no part of that alphabet.
    alphabet = itertools.takewhile(lambda word: len(word) == 1, words)
    return [f"##{letter}" for letter in alphabet if f"##{letter}" not in known]


def apply_bert_rules(imported: Imported) -> None:
    """Applies the defaults of BERT's tokenizer class, which a folder's config may later change."""
    imported.presume_special(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"])
    has_angle_brackets = imported.find("[UNK]") is None and imported.find("<unk>") is not None
    if imported.find("[CLS]") is None:
        imported.presume_special(["<s>", "</s>", "<pad>", "<mask>"])
    unk = "<unk>" if has_angle_brackets else "[UNK]"
    imported.config |= {"wordpiece": True, "normalization": "bert", "fallback": "unk", "unk": unk}
    imported.is_exact = True
    imported.load_encoder = lambda: _stock_encoder(imported)


def choose_casing(imported: Imported, given: bool | None) -> None:
    """Decides whether a WordPiece vocabulary is lowercased, if none of its files says.

    `given` is the user's choice, if any. Otherwise the casing is chosen so that the vocabulary's
    own words survive normalization, and a ValueError asks for it if they are unclear. Where no
    class is named, the words also decide whether to strip accents and to split Chinese characters.
    """
    if imported.config.get("wordpiece") is not True or "lowercase" in imported.config:
        return
    pieces = (piece for id_, piece in enumerate(imported.pieces) if id_ not in imported.added)
    words = [word for p in pieces if p and not BRACKETED.fullmatch(p) and (word := as_text(p))]
    capitals = [word for word in words if word != word.lower()]
    accented = [word for word in words if not word.isascii() and word != _without_accents(word)]
    enough_evidence = _STRAY_SHARE * len(words)
    evidence = capitals or accented
    # Without `do_lower_case`, a class would lowercase whatever the pieces show.
    if given is None and evidence and (imported.family or len(evidence) < enough_evidence):
        cause = f"{len(evidence):,} of its {len(words):,} words, such as {quote(evidence[0])}"
        raise ValueError(
            f"nothing says whether to lowercase, which would lose {cause}. Set lowercase "
            "(--lowercase or --no-lowercase), or do_lower_case in a tokenizer_config.json"
        )
    lowercase = (not capitals) if given is None else given
    imported.config["lowercase"] = lowercase
    if given is None:
        evidence_text = "some words have capitals" if capitals else "no word has capitals"
        imported.notes.append(
            f"No tokenizer_config.json says whether to lowercase, and {evidence_text}, "
            f"so lowercase is {lowercase}. Set it to say otherwise."
        )
    if imported.family:
        return  # The class's own defaults decide about accents and Chinese characters.
    rule = bert_options(Config(**imported.config))
    if lowercase and not capitals and rule.strip_accents is None and accented:
        rule = dataclasses.replace(rule, strip_accents=False)
        imported.notes.append(f"It has words such as {quote(accented[0])}, so accents stay.")
    if joined := list(filter(_CJK_WORD.match, words)):
        rule = dataclasses.replace(rule, split_cjk=False)
        imported.notes.append(
            f"It has words such as {quote(joined[0])}, so Chinese characters are not split."
        )
    imported.config["normalization"] = rule


def _without_accents(word: str) -> str:
    """Strips accents as BERT does, which also decomposes Hangul syllables."""
    decomposed = unicodedata.normalize("NFD", word)
    return "".join(char for char in decomposed if unicodedata.category(char) != "Mn")


def _stock_encoder(imported: Imported) -> SourceEncoder:
    """Builds the stock WordPiece tokenizer that has the pieces and rules of `imported`."""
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
