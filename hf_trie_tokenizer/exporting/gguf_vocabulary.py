"""Converts a vocabulary for llama.cpp's `rwkv` tokenizer, which does longest match over bytes.

A token's "name" is the string that the GGUF file stores for it. That tokenizer first splits the
text at the names of control and user-defined tokens, taking the longest names first. It then
matches the remaining text against all tokens, whatever their type, after decoding the backslash
escapes in their names.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

from ..core.config import Config, templates
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.plan import matched_ids
from ..core.vocabulary import AddedToken, quote
from ..formats.exactness import why_two_passes
from ..formats.schema import SUBCLASS
from ..tokenizer import build


class TokenType(IntEnum):
    """Lists the values of llama.cpp's token types that the export uses."""

    NORMAL = 1
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5


def check_ids(engine: Engine, inexact: bool) -> list[str]:
    """Checks that llama.cpp would give the tokenizer's ids, and returns a note for each difference.

    Raises:
        ValueError: If llama.cpp cannot run the tokenizer at all, or if there is a difference and
            `inexact` is not set.
    """
    config = engine.definition.config
    # llama.cpp's matcher can fail to advance unless each byte has a token. It also has no WordPiece
    # rule, without which hardly any word would get its ids. So `inexact` allows neither.
    if config.wordpiece or config.fallback == "unk":
        lacking = "WordPiece rule" if config.wordpiece else "unknown token for a whole character"
        raise ValueError(
            f"llama.cpp cannot run this tokenizer, because its longest match has no {lacking}. "
            "Export it to transformers instead"
        )
    reasons = list(_differences(engine))
    if reasons and not inexact:
        raise ValueError(
            f"llama.cpp would give other ids, because {', and '.join(reasons)}. To accept that, "
            "add --inexact (inexact=True in Python)"
        )
    return [f"llama.cpp gives other ids, because {reason}." for reason in reasons]


def _differences(engine: Engine) -> Iterator[str]:
    """Yields each reason for which llama.cpp gives other ids, as a clause to follow "because"."""
    definition = engine.definition
    config, tokens = definition.config, list(definition.vocabulary.added.values())
    if template_tokens := [text for text, _ in templates(config)[0] if text != "$A"]:
        yield (
            f"it does not add {_quote_some(template_tokens)} to a text, so each prompt or the "
            "chat template must do that"
        )
    if config.normalization != "none" or config.lowercase:
        yield "it has no normalizer, so each prompt must be normalized beforehand"
    elif reason := why_two_passes(definition):
        yield reason
    if config.add_prefix_space:
        yield "it adds no prefix space, so each prompt must start with its own"
    if subclass := definition.settings.get(SUBCLASS):
        yield f"it does not run the code of the subclass {subclass!r:.60}"
    if flagged := [token.text for token in tokens if _needs_flags(token, definition)]:
        yield f"it has no lstrip, rstrip or single_word for {_quote_some(flagged)}"
    if unnamable := [token.text for token in tokens if not _can_be_own_name(token)]:
        yield f"it cannot cut out an added token with a backslash or NUL: {_quote_some(unnamable)}"
    ordinary = [token for token in tokens if not token.special]
    if pair := _find_overlap(tokens, ordinary) or _find_overlap(ordinary, tokens):
        yield f"the added tokens {quote(pair[0])} and {quote(pair[1])} overlap"
    if with_nul := [piece for piece in matched_ids(engine.matchable) if _has_inner_nul(piece)]:
        yield f"it cannot match a piece with NUL after its first byte: {_quote_some(with_nul)}"


def _quote_some(texts: Sequence[str | bytes]) -> str:
    """Quotes up to three texts for a message, and says how many more there are."""
    shown = ", ".join(map(quote, texts[:3]))
    return f"{shown} and {len(texts) - 3:,} more" if len(texts) > 3 else shown


def _needs_flags(token: AddedToken, definition: Definition) -> bool:
    """Tells whether the token has flags that change the ids of ordinary text or of a chat."""
    if not (token.lstrip or token.rstrip or token.single_word):
        return False
    if not token.special:
        return True
    # A chat template can build a token from parts, so it may write any special token. Only the mask
    # token is assumed never to occur in a chat.
    return bool(definition.settings.get("chat_template")) and token.text != definition.config.mask


def _can_be_own_name(token: AddedToken) -> bool:
    """Tells whether an added token's text can serve as its name without escapes.

    llama.cpp searches the text for the name as it stands, but also reads a backslash in it as an
    escape, and a NUL as its end.
    """
    return "\\" not in token.text and "\0" not in token.text


def _has_inner_nul(piece: bytes) -> bool:
    """Tells whether a piece has a NUL after its first byte.

    llama.cpp could match such a piece against the NUL that terminates a text.
    """
    return b"\0" in piece[1:]


def _find_overlap(firsts: list[AddedToken], seconds: list[AddedToken]) -> tuple[str, str] | None:
    """Returns two overlapping tokens between which llama.cpp would choose differently, or None.

    In such a pair, a suffix of a token of `firsts` is a prefix of a token of `seconds` that is at
    least as long. Where the two overlap in a text, our tokenizer takes the leftmost, and llama.cpp
    the longer.
    """
    # For each prefix, it is enough to keep the two longest tokens that start with it. The second
    # one is needed when the longest is the very token that is being compared.
    longest: dict[str, list[str]] = {}
    for second in sorted((token.text for token in seconds), key=lambda text: -len(text.encode())):
        for end in range(1, len(second)):
            found = longest.setdefault(second[:end], [])
            if len(found) < 2:
                found.append(second)
    for first in (token.text for token in firsts):
        for start in range(1, len(first)):
            for second in longest.get(first[start:], ()):
                if second != first and len(second.encode()) >= len(first.encode()):
                    return first, second
    return None


def token_list(engine: Engine, size: int) -> tuple[list[str], list[TokenType]]:
    """Returns the name and the type of each id below `size`, which may exceed the tokenizer's size.

    All names differ, because llama.cpp aborts if two ids have the same name.
    """
    added = engine.definition.vocabulary.added
    # An id that our tokenizer never emits gets a name with the byte 0xFF, which no UTF-8 text
    # contains, so llama.cpp never emits it either. No other name can equal such a placeholder,
    # because the name of a piece has its underscores escaped, and that of an added token has no
    # backslash.
    names = [rf"\xff_{id_}" for id_ in range(size)]
    types = [TokenType.UNUSED] * size
    pieces = matched_ids(engine.matchable)
    named_tokens = {}
    for id_, token in added.items():
        if _can_be_own_name(token):
            named_tokens[token.text] = id_
        else:
            pieces[token.text.encode()] = id_
    for piece, id_ in pieces.items():
        if _has_inner_nul(piece):
            continue
        # Everything but letters, digits and spaces is escaped, so that no ordinary piece has a
        # name, such as `</s>`, that llama.cpp takes for the end of a turn.
        name = re.sub(rb"[^A-Za-z0-9 ]", lambda found: b"\\x%02x" % found[0][0], piece).decode()
        if name in named_tokens:
            # An added token has this name, so the first byte is escaped to make the two differ.
            name = rf"\x{piece[0]:02x}{name[1:]}"
        names[id_], types[id_] = name, TokenType.NORMAL
    for name, id_ in named_tokens.items():
        names[id_] = name
        types[id_] = TokenType.CONTROL if added[id_].special else TokenType.USER_DEFINED
    return names, types


class LlamaCppTokenizer:
    """Imitates llama.cpp's `rwkv` tokenizer, so that an export can be checked without llama.cpp.

    It takes the names and types that `token_list` returns. Its time is linear in the length of the
    text.
    """

    def __init__(self, names: list[str], types: list[int]) -> None:
        escape = re.compile(rb"\\x(..)")
        pieces = [
            escape.sub(lambda found: bytes([int(found[1], 16)]), name.encode()) for name in names
        ]
        self._trie = build(pieces, Config(match="byte"))
        self._special_ids = {
            pieces[id_]: id_
            for id_, kind in enumerate(types)
            if kind in (TokenType.CONTROL, TokenType.USER_DEFINED)
        }
        # These lengths let a search try a few slices at each position, and not every token.
        self._lengths_by_first_byte: dict[bytes, set[int]] = {}
        for token in self._special_ids:
            self._lengths_by_first_byte.setdefault(token[:1], set()).add(len(token))

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        ids: list[int] = []
        position = 0
        for start, end, id_ in self._find_special_tokens(data):
            ids += self._trie.tokenize(data[position:start])
            ids.append(id_)
            position = end
        return ids + self._trie.tokenize(data[position:])

    def _find_special_tokens(self, data: bytes) -> list[tuple[int, int, int]]:
        """Returns the start, end and id of each control or user-defined token, from left to right.

        Where occurrences overlap, the longest wins, then the lowest id, and then the leftmost.
        """
        occurrences = []
        for first_byte, lengths in self._lengths_by_first_byte.items():
            for found in re.finditer(re.escape(first_byte), data):
                start = found.start()
                for length in lengths:
                    token = data[start : start + length]
                    if len(token) == length and token in self._special_ids:
                        occurrences.append((length, self._special_ids[token], start))
        occurrences.sort(key=lambda occurrence: (-occurrence[0], *occurrence[1:]))
        is_taken = bytearray(len(data))
        spans = []
        for length, id_, start in occurrences:
            end = start + length
            if not any(is_taken[start:end]):
                is_taken[start:end] = b"\1" * length
                spans.append((start, end, id_))
        return sorted(spans)
