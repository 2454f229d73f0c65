"""Applies the WordPiece word rule around the ordinary trie matcher.

Each word gets one space before it, as does each key that may start a word. No key has a space
anywhere else, so greedy matching never crosses from one word into the next.
"""

from collections.abc import Sequence

from ..unicode import CharClass, CharRanges
from .traced import Traced, decode, encode
from .trie import Match


class CharClasses:
    """Maps a character to its `CharClass`. A character in none of the ranges is `OTHER`."""

    def __init__(self, ranges: CharRanges) -> None:
        self.classes = {
            chr(code): kind for first, last, kind in ranges for code in range(first, last + 1)
        }

    def __getitem__(self, char: str) -> int:
        return self.classes.get(char, CharClass.OTHER)


class WordPiece:
    """Prepares text for the trie and corrects its matches, given `plan.wordpiece_keys`."""

    def __init__(
        self,
        keys: Sequence[bytes | None],
        aliases: Sequence[int],
        classes: CharClasses,
        max_word_length: int,
    ) -> None:
        self.keys, self.classes, self.max_word_length = keys, classes, max_word_length
        self.aliases = dict(enumerate(aliases, len(keys) - len(aliases)))

    def mark_words(self, text: Traced) -> Traced:
        """Returns the text with one space before each word, and no other whitespace."""
        data, origins = bytearray(), []
        before, at = int(CharClass.SPACE), 0
        for char in decode(text.data):
            kind, end = self.classes[char], at + len(encode(char))
            if kind != CharClass.SPACE:
                if kind != before or kind == CharClass.ALONE:
                    data += b" "
                    origins.append(text.origins[at])
                data += text.data[at:end]
                origins += text.origins[at:end]
            before, at = kind, end
        return Traced(bytes(data), origins)

    def replace_unknown_words(self, marked: bytes, matches: list[Match]) -> list[Match]:
        """Returns the final matches of a marked text, with each alias replaced by its id.

        A word that is too long, or not wholly matched, becomes one match without an id.
        """
        words: list[list[Match]] = []
        for match in matches:
            if marked[match.begin] == ord(" "):
                words.append([])
            words[-1].append(match)
        final = []
        for word in words:
            begin, end = word[0].begin, word[-1].end
            ids = [m.id for m in word if m.id is not None and self.keys[m.id] != b" "]
            if len(ids) < len(word) or len(decode(marked[begin + 1 : end])) > self.max_word_length:
                final.append(Match(None, begin, end))
            else:
                final += [
                    match._replace(id=self.aliases.get(id_, id_))
                    for match, id_ in zip(word, ids, strict=True)
                ]
        return final
