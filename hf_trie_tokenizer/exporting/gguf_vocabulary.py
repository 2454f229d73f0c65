"""Writes our vocabulary for llama.cpp's `rwkv` tokenizer, which is longest match over bytes.

That tokenizer first cuts out the control and user-defined tokens by their names, the longest first.
Then it matches the rest against every token, whatever its type, with the backslash escapes in each
name undone.
"""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum

from ..core.config import Config, templates
from ..core.definition import Definition
from ..core.engine import Engine
from ..core.plan import matched_ids
from ..core.vocabulary import AddedToken, brief
from ..formats.exactness import why_two_passes
from ..formats.schema import SUBCLASS
from ..tokenizer import build


class TokenType(IntEnum):
    NORMAL = 1
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5


def check_ids(engine: Engine, inexact: bool) -> list[str]:
    """Refuses a tokenizer whose ids llama.cpp would change. If `inexact`, says how they change."""
    config = engine.definition.config
    # Without a token for each byte, llama.cpp's matcher can fail to advance. Without the word rule,
    # hardly any word would get its ids.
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
    if around := [text for text, _ in templates(config)[0] if text != "$A"]:
        yield (
            f"it does not add {_listed(around)} to a text, so each prompt or the chat template "
            "must do that"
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
        yield f"it has no lstrip, rstrip or single_word for {_listed(flagged)}"
    if unspellable := [token.text for token in tokens if not _can_be_cut_out(token)]:
        yield f"it cannot cut out an added token with a backslash or NUL: {_listed(unspellable)}"
    ordinary = [token for token in tokens if not token.special]
    if pair := _find_overlap(tokens, ordinary) or _find_overlap(ordinary, tokens):
        yield f"the added tokens {brief(pair[0])} and {brief(pair[1])} overlap"
    if with_nul := [piece for piece in matched_ids(engine.matchable) if _has_inner_nul(piece)]:
        yield f"it cannot match a piece with NUL after its first byte: {_listed(with_nul)}"


def _listed(texts: Sequence[str | bytes]) -> str:
    shown = ", ".join(map(brief, texts[:3]))
    return f"{shown} and {len(texts) - 3:,} more" if len(texts) > 3 else shown


def _needs_flags(token: AddedToken, definition: Definition) -> bool:
    """Tells whether the token has flags that change the ids of ordinary text or of a chat."""
    if not (token.lstrip or token.rstrip or token.single_word):
        return False
    if not token.special:
        return True
    # A chat template can put a token together from parts, so it may write any but the mask.
    return bool(definition.settings.get("chat_template")) and token.text != definition.config.mask


def _can_be_cut_out(token: AddedToken) -> bool:
    """Tells whether the token's text can be its name, which is a C string with escapes."""
    return "\\" not in token.text and "\0" not in token.text


def _has_inner_nul(piece: bytes) -> bool:
    """Tells whether llama.cpp could match the piece with the NUL that terminates a text."""
    return b"\0" in piece[1:]


def _find_overlap(firsts: list[AddedToken], seconds: list[AddedToken]) -> tuple[str, str] | None:
    """Finds one of `firsts` whose end is the start of one of `seconds` that is at least as long.

    Where both occur in that way, we take the leftmost, and llama.cpp takes the longer.
    """
    # Each prefix keeps only its two longest tokens. The second serves where the first is the very
    # token that it is compared with.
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
    """Gives each id a type and a name. llama.cpp aborts if two ids have the same name."""
    added = engine.definition.vocabulary.added
    # No text has the byte 0xFF, so an id that we never emit is never matched there either. Every
    # other name with a backslash has its underscores escaped, and so differs from these.
    names = [rf"\xff_{id_}" for id_ in range(size)]
    types = [TokenType.UNUSED] * size
    pieces = matched_ids(engine.matchable)
    cut_out = {}
    for id_, token in added.items():
        if _can_be_cut_out(token):
            cut_out[token.text] = id_
        else:
            pieces[token.text.encode()] = id_
    for piece, id_ in pieces.items():
        if _has_inner_nul(piece):
            continue
        # With all else escaped, no piece has a name that llama.cpp takes for the end of a turn.
        name = re.sub(rb"[^A-Za-z0-9 ]", lambda found: b"\\x%02x" % found[0][0], piece).decode()
        if name in cut_out:
            name = rf"\x{piece[0]:02x}{name[1:]}"
        names[id_], types[id_] = name, TokenType.NORMAL
    for name, id_ in cut_out.items():
        names[id_] = name
        types[id_] = TokenType.CONTROL if added[id_].special else TokenType.USER_DEFINED
    return names, types


class LlamaCppTokenizer:
    """Follows llama.cpp's rules for a list of tokens, in time that is linear in the text."""

    def __init__(self, names: list[str], types: list[int]) -> None:
        escape = re.compile(rb"\\x(..)")
        pieces = [
            escape.sub(lambda found: bytes([int(found[1], 16)]), name.encode()) for name in names
        ]
        self._trie = build(pieces, Config(match="byte"))
        self._cut_out = {
            pieces[id_]: id_
            for id_, kind in enumerate(types)
            if kind in (TokenType.CONTROL, TokenType.USER_DEFINED)
        }
        # This has the lengths of the tokens that start with each byte.
        self._lengths: dict[bytes, set[int]] = {}
        for token in self._cut_out:
            self._lengths.setdefault(token[:1], set()).add(len(token))

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        ids: list[int] = []
        position = 0
        for start, end, id_ in self._partition(data):
            ids += self._trie.tokenize(data[position:start])
            ids.append(id_)
            position = end
        return ids + self._trie.tokenize(data[position:])

    def _partition(self, data: bytes) -> list[tuple[int, int, int]]:
        """Gives the start, the end and the id of each token that is cut out, from left to right."""
        occurrences = []
        for first_byte, lengths in self._lengths.items():
            for found in re.finditer(re.escape(first_byte), data):
                start = found.start()
                for length in lengths:
                    token = data[start : start + length]
                    if len(token) == length and token in self._cut_out:
                        occurrences.append((length, self._cut_out[token], start))
        occurrences.sort(key=lambda occurrence: (-occurrence[0], *occurrence[1:]))
        is_taken = bytearray(len(data))
        spans = []
        for length, id_, start in occurrences:
            end = start + length
            if not any(is_taken[start:end]):
                is_taken[start:end] = b"\1" * length
                spans.append((start, end, id_))
        return sorted(spans)
