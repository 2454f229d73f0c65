"""Formats text and numbers in the same way for the command and for the reports."""

import unicodedata

TOKEN_COLOURS = ("light_sky_blue1", "navajo_white1", "dark_sea_green2", "thistle1", "light_yellow3")
# These bidirectional controls would make a terminal reorder the text around them.
_BIDI_CONTROLS = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def escape_controls(text: str, keep: str = "") -> str:
    """Returns `text` with escapes for its control characters and lone surrogates.

    The characters in `keep` are left as they are.
    """
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if char not in keep
        and (unicodedata.category(char) in ("Cc", "Cs") or char in _BIDI_CONTROLS)
        else char
        for char in text
    )


def count_with_noun(number: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 file" or "1,200 files"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {noun}s"
