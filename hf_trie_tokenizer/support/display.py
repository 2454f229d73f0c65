"""What the command and the reports show in the same way."""

import unicodedata

TOKEN_COLOURS = ("light_sky_blue1", "navajo_white1", "dark_sea_green2", "thistle1", "light_yellow3")
_REORDERING = "\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def visible(text: str, keep: str = "") -> str:
    """With control characters spelled out, apart from those in `keep`."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if char not in keep and (unicodedata.category(char) in ("Cc", "Cs") or char in _REORDERING)
        else char
        for char in text
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
