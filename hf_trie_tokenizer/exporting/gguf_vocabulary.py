"""Our vocabulary for llama.cpp's `rwkv` tokenizer, which is longest match over bytes.

It first cuts out the control and user-defined tokens, the longest first. Then it matches the rest
against every token, whatever its type, with the backslash escapes of each undone.
"""

import re
from collections.abc import Callable
from enum import IntEnum

from ..core.config import Config, templates
from ..core.engine import Engine
from ..core.plan import matched_ids
from ..core.vocabulary import AddedToken, brief
from ..formats.exactness import why_two_passes
from ..tokenizer import build


class TokenType(IntEnum):
    NORMAL = 1
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5


def check_policies(engine: Engine) -> None:
    config = engine.definition.config
    lacking = {
        "WordPiece rule": config.wordpiece,
        "normalizer": config.normalization != "none" or config.lowercase,
        "prefix space": config.add_prefix_space,
        "unknown token for a whole character": config.fallback == "unk",
    }
    if names := [name for name, is_needed in lacking.items() if is_needed]:
        raise _other_ids(f"its longest-match tokenizer has no {' and no '.join(names)}")
    tokens = list(engine.definition.vocabulary.added.values())
    for token in tokens:
        if "\\" in token.text or "\0" in token.text:
            raise _other_ids(f"it cannot spell the added token {brief(token.text)}")
        if not token.special and _has_flags(token):
            raise _other_ids(f"it has no lstrip, rstrip or single_word for {brief(token.text)}")
    if reason := _why_other_order(tokens) or why_two_passes(engine.definition):
        raise _other_ids(reason)


def _other_ids(reason: str) -> ValueError:
    return ValueError(f"llama.cpp would give other ids, because {reason}")


def _has_flags(token: AddedToken) -> bool:
    return token.lstrip or token.rstrip or token.single_word


def _why_other_order(tokens: list[AddedToken]) -> str | None:
    """We take the leftmost of two tokens that overlap, and llama.cpp the longer."""
    starts: dict[str, list[AddedToken]] = {}
    for token in tokens:
        for end in range(1, len(token.text)):
            starts.setdefault(token.text[:end], []).append(token)
    for first in tokens:
        for at in range(1, len(first.text)):
            for second in starts.get(first.text[at:], ()):
                is_ordinary = not (first.special and second.special)
                is_longer = len(second.text.encode()) >= len(first.text.encode())
                if is_ordinary and is_longer and second is not first:
                    return f"the added tokens {brief(first.text)} and {brief(second.text)} overlap"
    return None


def token_list(engine: Engine, size: int) -> tuple[list[str], list[TokenType]]:
    added = engine.definition.vocabulary.added
    emitted = matched_ids(engine.matchable)
    # No text has the byte 0xFF, so an id that we never emit is never matched there either.
    texts, types = [rf"\xff{id_}" for id_ in range(size)], [TokenType.UNUSED] * size
    for piece, id_ in emitted.items():
        # With all else escaped, no piece has a name that llama.cpp takes for the end of a turn.
        texts[id_] = re.sub(rb"[^A-Za-z0-9 ]", lambda m: b"\\x%02x" % m[0][0], piece).decode()
        types[id_] = TokenType.NORMAL
    for id_, token in added.items():
        texts[id_] = token.text
        types[id_] = TokenType.CONTROL if token.special else TokenType.USER_DEFINED
    return texts, types


def limits(engine: Engine) -> list[str]:
    definition = engine.definition
    notes = ["llama.cpp always reads the text of a control token as that token, even a user's."]
    if around := [text for text, _ in templates(definition.config)[0] if text != "$A"]:
        notes.append(
            f"llama.cpp will not add {', '.join(map(brief, around))} to a text. Write it in the "
            "prompt, or in the chat template."
        )
    if flagged := [t.text for t in definition.vocabulary.added.values() if _has_flags(t)]:
        notes.append(f"llama.cpp ignores the flags of {', '.join(map(brief, flagged))}.")
    return notes


def encoder(texts: list[str], types: list[int]) -> Callable[[str], list[int]]:
    """What llama.cpp makes of such a list."""
    escape = re.compile(rb"\\x(..)")
    pieces = [escape.sub(lambda m: bytes([int(m[1], 16)]), text.encode()) for text in texts]
    trie = build(pieces, Config(match="byte"))
    cut_out = [
        i for i, kind in enumerate(types) if kind not in (TokenType.NORMAL, TokenType.UNUSED)
    ]
    cut_out.sort(key=lambda id_: -len(pieces[id_]))

    def encode(text: str) -> list[int]:
        parts: list[str | int] = [text]
        for id_ in (id_ for id_ in cut_out if texts[id_] in text):
            parts = [each for part in parts for each in _cut(part, texts[id_], id_)]
        return [i for p in parts for i in (trie.tokenize(p) if isinstance(p, str) else [p])]

    return encode


def _cut(part: str | int, token: str, id_: int) -> list[str | int]:
    if isinstance(part, int):
        return [part]
    return [each for between in part.split(token) for each in (id_, between)][1:]
