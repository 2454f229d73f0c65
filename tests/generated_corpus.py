"""Small stand-ins for the three corpora, made from a seed and from text that every Python has."""

import random

from .training.support import code, prose

# The first and last letter of each script, and what parts its words.
SCRIPTS = {
    "Latin": ("à", "ž", " "),
    "Greek": ("ά", "ώ", " "),
    "Cyrillic": ("А", "я", " "),
    "Arabic": ("\u0621", "\u0652", " "),
    "Devanagari": ("\u0901", "\u094d", " "),
    "Thai": ("\u0e01", "\u0e3a", ""),
    "Kana": ("ぁ", "ゖ", ""),
    "Han": ("一", "龥", ""),
    "Hangul": ("가", "힣", " "),
}
# What normalizers and word splits treat specially.
ODDITIES = [
    *(". ", ", ", "。", "؟ ", "\n", "\n\n", "\r\n", "\t", "  ", "\u00a0", "\u200c", "\u3000"),
    *("e\u0301", "ﬁ", "Ｗ", "½", "İ", "ß", "“", "—", " 2024 ", " the ", "🥝", "👨‍👩‍👧", "❤️"),
]


def multilingual():
    chance, documents = random.Random(0), []
    for first, last, space in SCRIPTS.values():
        letters = [chr(chance.randint(ord(first), ord(last))) for _ in range(60)]
        words = ["".join(chance.choices(letters, k=chance.randint(1, 7))) for _ in range(300)]
        parts = [word + space for word in words] + ODDITIES * 2
        documents += ["".join(chance.choices(parts, k=chance.randint(5, 300))) for _ in range(12)]
    chance.shuffle(documents)
    return documents


def generate(name):
    return {
        "english": lambda: prose()[:100],
        "code": lambda: code()[:8],
        "multilingual": multilingual,
    }[name]()
