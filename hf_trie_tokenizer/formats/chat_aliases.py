"""Makes copies of a chat template that reveal which control tokens the template writes itself.

In such a copy, one character of each token in the template's own text is replaced by another
character, its alias. So if a rendering of the copy still spells a token in full, that token has
come from the chat's data.
"""

import itertools
from collections.abc import Collection, Iterator

from .chat_literals import Literals, longest_match_pattern
from .turn_markers import ChatTokens

# Aliases are taken from the symbols that start at the Braille block, because `repr` does not escape
# those and no change of case alters them. A chat may contain the same symbols.
_FIRST_ALIAS = 0x2801


class Aliases:
    """Assigns an alias to the first character of each token, and to each `Joint` of a template.

    Attributes:
        originals: Maps each alias to the character that it replaces.
        joints: Maps each joint to its alias.
    """

    def __init__(self, literals: Literals, tokens: ChatTokens, wanted: Collection[str]) -> None:
        """Assigns aliases to the `wanted` tokens, and to all joints that `tokens` lists."""
        self._literals, self._wanted = literals, frozenset(wanted)
        unused = map(chr, itertools.count(_FIRST_ALIAS))

        # Tokens share an alias if they have the same first character and length, and are both turn
        # markers or both not. Thousands of tokens then need only a few aliases.
        def kind(token: str) -> tuple[str, int, bool]:
            return token[0], len(token), token in tokens.markers

        alias_by_kind = dict(zip(sorted(set(map(kind, self._wanted))), unused, strict=False))
        self._alias_by_token = {token: alias_by_kind[kind(token)] for token in self._wanted}
        self._token_lengths = {alias: length for (_, length, _), alias in alias_by_kind.items()}
        self.joints = dict(zip(tokens.joints, unused, strict=False))
        self._joint_by_alias = {alias: joint for joint, alias in self.joints.items()}
        self.originals = {alias: first for (first, _, _), alias in alias_by_kind.items()}
        for joint, alias in self.joints.items():
            self.originals[alias] = literals.texts[joint.literal][joint.place]
        self._pattern = longest_match_pattern(self._wanted)

    def in_text(self, text: str, spared: Collection[str] = ()) -> str:
        """Returns the text with an alias in each wanted token, except the tokens in `spared`."""
        return self._pattern.sub(
            lambda found: (
                found[0] if found[0] in spared else self._alias_by_token[found[0]] + found[0][1:]
            ),
            text,
        )

    def template(self, in_patterns: Collection[str] = ()) -> str:
        """Returns the copy of the template that writes its tokens with aliases.

        In a literal that the template searches for or compares with, a token keeps its spelling, so
        that it still matches the data. The tokens in `in_patterns` get their aliases there too,
        which suits a template that searches text that it has built itself.
        """
        literals, spared = self._literals, self._wanted.difference(in_patterns)
        texts = [
            self.in_text(text, spared if number in literals.patterns else ())
            for number, text in enumerate(literals.texts)
        ]
        for (number, place, _), alias in self.joints.items():
            texts[number] = texts[number][:place] + alias + texts[number][place + 1 :]
        return literals.replaced(texts)

    def tokens_at(self, alias: str, place: int, text: str) -> Iterator[tuple[int, str]]:
        """Yields the offset and the text of each token that an alias stands for.

        `text` is the rendering of the original template, and `place` is the offset at which the
        rendering of the copy has `alias`.
        """
        if joint := self._joint_by_alias.get(alias):
            for token, index in joint.tokens:
                if place >= index and text.startswith(token, place - index):
                    yield place - index, token
        elif (
            self._alias_by_token.get(token := text[place : place + self._token_lengths[alias]])
            == alias
        ):
            yield place, token
