"""Which tokens a chat template opens and ends turns with, found by rendering sample chats.

The samples hold no token, so whatever token a rendering has is the template's own.
"""

import itertools
import json
import operator
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..core.definition import Definition
from .chat_literals import Literals, any_of
from .chat_templates import ROLE_NAMES, without_generation_tags

Chat = list[dict[str, Any]]
Render = Callable[..., str]  # This takes a chat, and keywords for the template.

# These private-use characters stand for a message's text, and for two kinds of changed character.
_TEXT, _IN_LITERAL, _AT_EDGE = "\ue000", "\ue001", "\ue002"
_FUNCTION = "sample_function"
_CALL = {"id": "call00000", "type": "function", "function": {"name": _FUNCTION, "arguments": {}}}


class Joint(NamedTuple):
    """A place where a template builds tokens from a literal and a role, as in `<|{{ role }}|>`."""

    literal: int  # This is its number among `Literals.texts`.
    place: int  # This is the index of one of the literal's characters, which each token includes.
    tokens: frozenset[tuple[str, int]]  # Each comes with the index of that character in it.


class ChatTokens(NamedTuple):
    """What a template makes of a tokenizer's added tokens.

    Attributes:
        control: The special tokens, and the added ones that the template writes or that are listed.
        markers: Those of them that open or end a turn, and the `eos_token`.
        joints: Where it builds control tokens.
    """

    control: frozenset[str]
    markers: frozenset[str]
    joints: tuple[Joint, ...]


def chat_tokens(
    literals: Literals,
    definition: Definition,
    variables: Mapping[str, str],
    listed: Collection[str] | None,
) -> ChatTokens:
    """Finds out what a template makes of a tokenizer's added tokens.

    Args:
        literals: The template.
        definition: The tokenizer.
        variables: The special tokens by name, such as `eos_token`.
        listed: The added tokens that count as control tokens, in place of those that it writes.
    """
    special = set(definition.config.special_tokens)
    added = {token.text for token in definition.vocabulary.added.values() if token.text.strip()}
    joints = tuple(_joints(literals, special | added, variables))
    if listed is None:
        written = "\0".join(literals.texts)
        built = {token for joint in joints for token, _ in joint.tokens}
        listed = {text for text in added - special if text in written or text in built}
    control = special | added.intersection(listed)

    render = _renderer(literals.replaced(literals.texts), variables)
    # Some models' markers are added tokens that are not special. An added word is never a marker.
    possible = special | {text for text in control if re.fullmatch(r"<.+>|\[.+\]", text)}
    markers = {
        *_in_plain_chats(render, possible),
        *_around_tool_turns(render, special),
        *_opening_other_turns(render, special, [*ROLE_NAMES, *literals.roles]),
    }
    if not any(_TEXT in render(chat) for chat in _plain_chats()):
        # Nothing can be learned about a template that needs more than messages.
        markers = set(any_of(special).findall("\0".join([*literals.texts, *variables.values()])))
    markers |= control & {variables.get("eos_token")}
    return ChatTokens(frozenset(control), frozenset(markers), joints)


def _in_plain_chats(render: Render, tokens: set[str]) -> Iterator[str]:
    for text in map(render, _plain_chats()):
        found = set(any_of(tokens).findall(text))
        yield from (token for token in found if not _is_idle_tag(token, text, tokens))


def _is_idle_tag(token: str, text: str, tokens: set[str]) -> bool:
    """Whether a token is one of two tags that hold no message, as in an empty `<think></think>`."""
    for opening, closing in _tag_pairs(token):
        if opening in tokens and closing in text:
            blocks = (part.rpartition(opening) for part in text.split(closing)[:-1])
            return not any(is_opened and _TEXT in inside for _, is_opened, inside in blocks)
    return False


def _tag_pairs(token: str) -> list[tuple[str, str]]:
    """Gives the pairs of an opening and a closing tag that a token would belong to."""
    name = token.strip("</|>")
    pairs = (f"<{name}>", f"</{name}>"), (f"<|{name}>", f"<{name}|>")
    return [pair for pair in pairs if token in pair]


def _new_tokens(before: str, after: str, tokens: set[str]) -> list[str]:
    """Gives the tokens of a longer chat, from the first one that the shorter chat lacks."""
    old, new = map(any_of(tokens).findall, (before, after))
    return new[sum(itertools.takewhile(bool, map(operator.eq, old, new))) :]


def _opening_other_turns(render: Render, tokens: set[str], roles: list[str]) -> Iterator[str]:
    """Gives the first token of a turn of each role, and that of the generation prompt."""
    for content in _contents():
        chat = [{"role": "user", "content": content}]
        plain, prompt = render(chat), render(chat, add_generation_prompt=True)
        longer = [render([*chat, {"role": role, "content": content}]) for role in roles]
        # Some templates write the generation prompt before a turn of another role too.
        for before, after in itertools.product((plain, prompt), (prompt, *longer)):
            for token in _new_tokens(before, after, tokens)[:1]:
                # A tag such as `<think>` opens only a part of a turn.
                if not any(map(tokens.issuperset, _tag_pairs(token))):
                    yield token


def _around_tool_turns(render: Render, tokens: set[str]) -> Iterator[str]:
    """Gives the token that ends a call of a tool, and the first and the last of the tool's turn."""
    # Llama's templates end a call in another token if the tool is one of their built-in ones.
    keywords: list[dict[str, Any]] = [{}, {"builtin_tools": []}]
    for chats, built_in in itertools.product(_tool_chats(), keywords):
        # The part up to the call is left out, since some templates write it anew in a longer chat.
        called, answered = (render(chat, **built_in).split(_FUNCTION, 1)[-1] for chat in chats)
        before, new = any_of(tokens).findall(called), _new_tokens(called, answered, tokens)
        # A closing tag ends a part of a turn, as `</tool_call>` does, where turns have no end.
        ends = [token for token in (*before[-1:], *new[-1:]) if not token.startswith("</")]
        yield from (*new[:1], *ends)


def _joints(literals: Literals, tokens: set[str], variables: Mapping[str, str]) -> Iterator[Joint]:
    """Changes the literals' edges one at a time, to see which of them the built tokens contain."""
    pattern = any_of(tokens)

    def broken(text: str) -> str:
        return pattern.sub(lambda found: _IN_LITERAL + found[0][1:], text)

    texts = list(map(broken, literals.texts))
    variables = {name: broken(text) for name, text in variables.items()}
    chats = list(_all_chats([*ROLE_NAMES, *literals.roles]))
    plain = list(map(_renderer(literals.replaced(texts), variables), chats))
    built = {(n, *found.span()) for n, text in enumerate(plain) for found in pattern.finditer(text)}

    for place_of in (_place_at_end, _place_at_start):
        for number, text in enumerate(texts):
            wanted = {plain[n][start:end] for n, start, end in built}
            if number in literals.patterns or (place := place_of(text, wanted)) is None:
                continue
            changed = text[:place] + _AT_EDGE + text[place + 1 :]
            template = literals.replaced([*texts[:number], changed, *texts[number + 1 :]])
            renderings = list(map(_renderer(template, variables), chats))
            found = {
                (n, start, end): renderings[n].index(_AT_EDGE, start) - start
                for n, start, end in built
                if renderings[n].replace(_AT_EDGE, text[place]) == plain[n]
                and _AT_EDGE in renderings[n][start:end]
            }
            if found:
                built -= found.keys()
                made = {(plain[n][start:end], at) for (n, start, end), at in found.items()}
                yield Joint(number, place, frozenset(made))


def _place_at_end(literal: str, tokens: set[str]) -> int | None:
    starts = (token[:size] for token in tokens for size in range(1, len(token)))
    return len(literal) - 1 if literal.endswith(tuple(starts)) else None


def _place_at_start(literal: str, tokens: set[str]) -> int | None:
    ends = (token[size:] for token in tokens for size in range(1, len(token)))
    return 0 if literal.startswith(tuple(ends)) else None


def _contents() -> list[Any]:
    return [_TEXT, [{"type": "text", "text": _TEXT}]]


def _plain_chats() -> Iterator[Chat]:
    for content in _contents():
        # Some templates end a turn in another way if the next one has the same role.
        for first in ([], ["system"], ["developer"], ["user", "assistant", "assistant"]):
            roles = [*first, "user", "assistant", "user", "assistant"]
            yield [{"role": role, "content": content} for role in roles]


def _tool_chats() -> Iterator[tuple[Chat, Chat]]:
    """Gives chats that end in the call of a tool, each also with the tool's answer."""
    for content in _contents():
        for call in (_CALL, _CALL | {"function": {"name": _FUNCTION, "arguments": "{}"}}):
            chat = [{"role": "user", "content": content}]
            chat.append({"role": "assistant", "content": "", "tool_calls": [call]})
            answer = {"role": "tool", "content": content, "tool_call_id": call["id"]}
            yield chat, [*chat, answer | {"name": _FUNCTION}]


def _all_chats(roles: list[str]) -> Iterator[Chat]:
    yield from _plain_chats()
    yield from (answered for _, answered in _tool_chats())
    media = [{"type": kind} for kind in ("image", "video", "audio")]
    for content in [*_contents(), media]:
        for role in dict.fromkeys(roles):
            yield [{"role": "user", "content": content}, {"role": role, "content": content}]


def _renderer(template: str, variables: Mapping[str, str]) -> Render:
    """Renders as transformers does, but goes on if the template objects or lacks a value."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.loopcontrols"],
        undefined=jinja2.ChainableUndefined,
    )
    environment.filters["tojson"] = lambda value, *_, **__: json.dumps(
        value, ensure_ascii=False, default=str
    )
    environment.globals["raise_exception"] = lambda message: ""
    environment.globals["strftime_now"] = lambda layout: time.strftime(layout, time.gmtime(0))
    compiled = environment.from_string(without_generation_tags(template))
    given = {"tools": None, "documents": None, "add_generation_prompt": False, **variables}

    def render(chat: Chat, **keywords: Any) -> str:
        try:
            return compiled.render(given | keywords, messages=chat)
        except Exception:  # A template can fail in any way on a kind of chat that it is not for.
            return ""

    return render
