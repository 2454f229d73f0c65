"""Each normalizer as three tables: what expands, how marks sort, and what composes."""

from collections.abc import Iterator
from typing import NamedTuple

from ..config import BertNormalization
from . import combining_classes, compositions, mapping, stock_set

# Left by a stripped character that marks may not be reordered across. No text holds a surrogate.
BARRIER = 0xD800

Expansions = dict[int, tuple[int, ...]]


class Rules(NamedTuple):
    expansions: list[tuple[int, tuple[int, ...]]]
    classes: list[tuple[int, int]]
    compositions: list[tuple[int, int, int]]


def unicode_form(form: str) -> Rules:
    expansions = mapping("ucd", "canonical") | dict(_hangul())
    if form in ("nfkc", "nfkd"):
        expansions |= mapping("ucd", "compatible")
    pairs = [*compositions(), *_hangul_compositions()] if form in ("nfc", "nfkc") else []
    return Rules(list(expansions.items()), list(combining_classes("ucd").items()), pairs)


def lowercasing() -> Rules:
    return Rules(list(mapping("ucd", "lowercase").items()), [], [])


def bert(options: BertNormalization, lowercase: bool) -> Rules:
    """Clean, pad CJK, decompose, sort marks, strip accents and lowercase, folded into one pass."""
    space = ord(" ")
    steps: list[Expansions] = []
    classes: dict[int, int] = {}
    if options.clean_text:
        steps.append(dict.fromkeys(stock_set("cleaned_away"), ()))
        steps.append(dict.fromkeys(stock_set("cleaned_to_space"), (space,)))
    if options.split_cjk:
        steps.append({code: (space, code, space) for code in stock_set("cjk")})
    if lowercase if options.strip_accents is None else options.strip_accents:
        classes = combining_classes("stock")
        steps.append(mapping("stock", "canonical") | dict(_hangul()))
        steps.append({code: () if code in classes else (BARRIER,) for code in stock_set("accents")})
    if lowercase:
        steps.append(mapping("stock", "lowercase"))
    # Folding from the last step back, the table so far says what becomes of a step's output.
    folded: Expansions = {}
    for step in reversed(steps):
        folded |= {code: parts and _expand(parts, folded) for code, parts in step.items()}
    return Rules(list(folded.items()), list(classes.items()), [])


def _expand(codes: tuple[int, ...], table: Expansions) -> tuple[int, ...]:
    if table.keys().isdisjoint(codes):
        return codes
    return tuple(part for code in codes for part in table.get(code, (code,)))


def _hangul() -> Iterator[tuple[int, tuple[int, ...]]]:
    """Section 3.12 of the Unicode Standard: a lead, a vowel, and perhaps a tail."""
    for index in range(19 * 21 * 28):
        jamo = (0x1100 + index // (21 * 28), 0x1161 + index // 28 % 21, 0x11A7 + index % 28)
        yield 0xAC00 + index, jamo if index % 28 else jamo[:2]


def _hangul_compositions() -> Iterator[tuple[int, int, int]]:
    for syllable, jamo in _hangul():
        without_tail = syllable - (syllable - 0xAC00) % 28
        yield jamo[0] if len(jamo) == 2 else without_tail, jamo[-1], syllable
