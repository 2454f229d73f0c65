"""Finds the added tokens in a text, by the rules of Hugging Face's `tokenizers` library."""

from collections.abc import Iterator, Sequence

from ..plan import Recognize, TokenFields
from ..unicode import CharClass
from .traced import char_at, char_before, encode
from .trie import Match, Trie
from .wordpiece import CharClasses


class AddedTokens:
    """Searches for one set of added tokens. `classes` tells spaces and word characters apart."""

    def __init__(self, tokens: Sequence[TokenFields], classes: CharClasses | None) -> None:
        self.tokens = tokens
        self.trie = Trie([token.text for token in tokens])
        self.classes = classes or CharClasses([])
        self.has_flags = any(token.single_word or token.lstrip or token.rstrip for token in tokens)

    def find(self, data: bytes, recognize: int) -> Iterator[Match]:
        """Yields the leftmost-longest matches, each widened by the whitespace that it strips.

        If a match is rejected, no shorter token is tried in its bytes.
        """
        if not self.tokens or recognize == Recognize.NONE:
            return
        taken = 0  # The previous match ended at this offset.
        for index, begin, end in self.trie.match(data):
            if index is None:
                continue
            token = self.tokens[index]
            if token.special and recognize != Recognize.ALL:
                continue
            neighbours = [self.classes[char_before(data, begin)], self.classes[char_at(data, end)]]
            if token.single_word and CharClass.WORD in neighbours:
                continue
            while (
                token.lstrip and begin > taken and self._is_space(char := char_before(data, begin))
            ):
                begin -= len(encode(char))
            if token.rstrip:
                end = max(end, taken)
            while token.rstrip and self._is_space(char := char_at(data, end)):
                end += len(encode(char))
            if token.lstrip and end <= taken:
                continue  # This match lies wholly in whitespace that the previous token stripped.
            yield Match(token.id, begin, end)
            taken = end

    def _is_space(self, char: str) -> bool:
        return self.classes[char] == CharClass.SPACE
