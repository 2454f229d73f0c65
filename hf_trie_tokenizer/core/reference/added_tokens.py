"""Finds the added tokens in a text, by the rules of Hugging Face's Rust backend."""

from collections.abc import Iterator, Sequence

from ..plan import Recognize, TokenFields
from ..unicode import CharClass
from .traced import char_at, char_before, encode
from .trie import Match, Trie
from .wordpiece import CharClasses


class AddedTokens:
    def __init__(self, tokens: Sequence[TokenFields], classes: CharClasses | None) -> None:
        self.tokens = tokens
        self.trie = Trie([token.text for token in tokens])
        self.classes = classes or CharClasses([])
        self.has_flags = any(token.single_word or token.lstrip or token.rstrip for token in tokens)

    def find(self, data: bytes, recognize: int) -> Iterator[Match]:
        """The leftmost-longest matches. One that is turned down is not tried again shorter."""
        if not self.tokens or recognize == Recognize.NONE:
            return
        taken = 0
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
                continue  # The last token stripped all of it.
            yield Match(token.id, begin, end)
            taken = end

    def _is_space(self, char: str) -> bool:
        return self.classes[char] == CharClass.SPACE
