"""Copies of a chat template that show which control tokens it writes itself.

In such a copy, one character of each token in the template's own text is replaced by an alias. A
token that a rendering of the copy still spells in full has come from the data, whatever its shape.
"""

import itertools
from collections.abc import Collection, Iterator

from .chat_literals import Literals, any_of
from .turn_markers import ChatTokens

# Symbols start here, which `repr` keeps as they are and which have no case. Data may hold them too.
_FIRST_ALIAS = 0x2801


class Aliases:
    """Has an alias for the first character of each token, and one for each joint.

    Attributes:
        originals: The character that each alias stands for.
        joints: The alias of each joint.
    """

    def __init__(self, literals: Literals, tokens: ChatTokens, wanted: Collection[str]) -> None:
        """Only the `wanted` tokens get aliases."""
        self._literals, self._wanted = literals, frozenset(wanted)
        unused = map(chr, itertools.count(_FIRST_ALIAS))

        # Tokens of one kind share an alias, so that thousands of tokens need only a few.
        def kind(token: str) -> tuple[str, int, bool]:
            return token[0], len(token), token in tokens.markers

        by_kind = dict(zip(sorted(set(map(kind, self._wanted))), unused, strict=False))
        self._by_token = {token: by_kind[kind(token)] for token in self._wanted}
        self._lengths = {alias: length for (_, length, _), alias in by_kind.items()}
        self.joints = dict(zip(tokens.joints, unused, strict=False))
        self._by_joint = {alias: joint for joint, alias in self.joints.items()}
        self.originals = {alias: first for (first, _, _), alias in by_kind.items()}
        for joint, alias in self.joints.items():
            self.originals[alias] = literals.texts[joint.literal][joint.place]
        self._pattern = any_of(self._wanted)

    def in_text(self, text: str, spared: Collection[str] = ()) -> str:
        """Gives the text with an alias in each wanted token, other than the `spared` ones."""
        return self._pattern.sub(
            lambda found: (
                found[0] if found[0] in spared else self._by_token[found[0]] + found[0][1:]
            ),
            text,
        )

    def template(self, in_patterns: Collection[str] = ()) -> str:
        """Gives the copy. It looks for tokens as they are, other than those `in_patterns`."""
        literals, spared = self._literals, self._wanted.difference(in_patterns)
        texts = [
            self.in_text(text, spared if number in literals.patterns else ())
            for number, text in enumerate(literals.texts)
        ]
        for (number, place, _), alias in self.joints.items():
            texts[number] = texts[number][:place] + alias + texts[number][place + 1 :]
        return literals.replaced(texts)

    def tokens_at(self, alias: str, place: int, text: str) -> Iterator[tuple[int, str]]:
        """Gives the start and the text of the token that an alias marks in a plain rendering."""
        if joint := self._by_joint.get(alias):
            for token, index in joint.tokens:
                if place >= index and text.startswith(token, place - index):
                    yield place - index, token
        elif self._by_token.get(token := text[place : place + self._lengths[alias]]) == alias:
            yield place, token
