"""Expresses each Unicode normalizer as the three tables that a backend's `CodePointRules` takes."""

from collections.abc import Iterator
from typing import NamedTuple

from ..config import BertNormalization
from . import combining_classes, compositions, mapping, stock_set

# A stripped character leaves this code point behind if marks must not be reordered across it, and
# it is dropped after sorting. It is a surrogate, so no text can hold it.
BARRIER = 0xD800

Expansions = dict[int, tuple[int, ...]]


class Rules(NamedTuple):
    """The tables of one normalizer, which are applied in this order.

    Attributes:
        expansions: Each code point that is replaced, with the code points that replace it.
        classes: Each combining mark, with the class by which a run of marks is sorted.
        compositions: Each pair of code points that is joined, followed by the result.
    """

    expansions: list[tuple[int, tuple[int, ...]]]
    classes: list[tuple[int, int]]
    compositions: list[tuple[int, int, int]]


def unicode_form(form: str) -> Rules:
    """Returns the rules of "nfc", "nfd", "nfkc" or "nfkd"."""
    expansions = mapping("ucd", "canonical") | dict(_hangul())
    if form in ("nfkc", "nfkd"):
        expansions |= mapping("ucd", "compatible")
    pairs = [*compositions(), *_hangul_compositions()] if form in ("nfc", "nfkc") else []
    return Rules(list(expansions.items()), list(combining_classes("ucd").items()), pairs)


def lowercasing() -> Rules:
    """Returns rules that lowercase each code point without regard to its context."""
    return Rules(list(mapping("ucd", "lowercase").items()), [], [])


def bert(options: BertNormalization, lowercase: bool) -> Rules:
    """Returns the rules of BERT's normalizer, with all of its steps folded into one pass.

    The steps clean the text, pad CJK ideographs, decompose, sort marks, strip accents and
    lowercase.
    """
    space = ord(" ")
    steps: list[Expansions] = []
    classes: dict[int, int] = {}
    if options.clean_text:
        steps.append(dict.fromkeys(stock_set("cleaned_away"), ()))
        steps.append(dict.fromkeys(stock_set("cleaned_to_space"), (space,)))
    if options.split_cjk:
        steps.append({code: (space, code, space) for code in stock_set("cjk")})
    strips_accents = lowercase if options.strip_accents is None else options.strip_accents
    if strips_accents:
        classes = combining_classes("stock")
        steps.append(mapping("stock", "canonical") | dict(_hangul()))
        steps.append({code: () if code in classes else (BARRIER,) for code in stock_set("accents")})
    if lowercase:
        steps.append(mapping("stock", "lowercase"))
    # The steps are folded from the last to the first, so that `folded` always says what the later
    # steps make of the current step's output.
    folded: Expansions = {}
    for step in reversed(steps):
        folded |= {code: parts and _expand(parts, folded) for code, parts in step.items()}
    return Rules(list(folded.items()), list(classes.items()), [])


def _expand(codes: tuple[int, ...], table: Expansions) -> tuple[int, ...]:
    if table.keys().isdisjoint(codes):
        return codes
    return tuple(part for code in codes for part in table.get(code, (code,)))


def _hangul() -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yields each Hangul syllable with its jamo, by section 3.12 of the Unicode Standard.

    The jamo are a leading consonant, a vowel, and perhaps a trailing consonant.
    """
    for index in range(19 * 21 * 28):
        jamo = (0x1100 + index // (21 * 28), 0x1161 + index // 28 % 21, 0x11A7 + index % 28)
        yield 0xAC00 + index, jamo if index % 28 else jamo[:2]


def _hangul_compositions() -> Iterator[tuple[int, int, int]]:
    """Yields the composition that makes each Hangul syllable by adding its last jamo."""
    for syllable, jamo in _hangul():
        without_tail = syllable - (syllable - 0xAC00) % 28
        yield jamo[0] if len(jamo) == 2 else without_tail, jamo[-1], syllable
