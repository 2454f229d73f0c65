"""Finds the turn markers of a chat template: the tokens with which it opens and ends turns.

The template is rendered on sample chats. The samples contain no token, so every token in a
rendering was written by the template.
"""

import itertools
import json
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..core.definition import Definition
from .chat_literals import Literals, longest_match_pattern
from .chat_templates import ROLE_NAMES, without_generation_tags

Chat = list[dict[str, Any]]
# A `Render` function takes a chat and keyword variables for the template, and returns the text.
Render = Callable[..., str]

# These private-use characters are placeholders. The first is the text of each sample message. The
# second breaks a token that a literal spells in full. The third replaces the first or the last
# character of a literal, to trace where that character is rendered.
_MESSAGE, _TOKEN_BREAKER, _EDGE_TRACER = "\ue000", "\ue001", "\ue002"
_TOOL_NAME = "sample_function"
_TOOL_CALL = {
    "id": "call00000",
    "type": "function",
    "function": {"name": _TOOL_NAME, "arguments": {}},
}


class Joint(NamedTuple):
    """Describes a place where a template builds tokens from parts, as in `<|{{ role }}|>`.

    Attributes:
        literal: The index in `Literals.texts` of a literal that supplies a part of each token.
        place: The offset in that literal of a character that each token includes.
        tokens: Each token that is built there, with the offset of that character in the token.
    """

    literal: int
    place: int
    tokens: frozenset[tuple[str, int]]


class ChatTokens(NamedTuple):
    """Classifies a tokenizer's added tokens by how a chat template uses them.

    Attributes:
        control: The special tokens, and the other added tokens that the template writes or that the
            setting `chat_control_tokens` lists.
        markers: The control tokens that open or end a turn, and the `eos_token`.
        joints: The places where the template builds added tokens from parts.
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
    """Returns the control tokens, the turn markers and the joints of a chat template.

    Args:
        literals: The parsed template.
        definition: The tokenizer.
        variables: The special tokens by name, such as `eos_token`.
        listed: The added tokens that count as control tokens besides the special ones. With None,
            those that the template writes count.
    """
    special = set(definition.config.special_tokens)
    added = {token.text for token in definition.vocabulary.added.values() if token.text.strip()}
    joints = tuple(_find_joints(literals, special | added, variables))
    if listed is None:
        written = "\0".join(literals.texts)
        built = {token for joint in joints for token, _ in joint.tokens}
        listed = {text for text in added - special if text in written or text in built}
    control = special | added.intersection(listed)

    render = _renderer(literals.replaced(literals.texts), variables)
    # Some models' markers are added tokens that are not special. Such a token can be a marker only
    # if it is in brackets, so that an added word is never taken for one.
    possible = special | {text for text in control if re.fullmatch(r"<.+>|\[.+\]", text)}
    markers = {
        *_markers_in_plain_chats(render, possible),
        *_markers_of_tool_turns(render, special),
        *_markers_opening_turns(render, special, [*ROLE_NAMES, *literals.roles]),
    }
    if not any(_MESSAGE in render(chat) for chat in _plain_chats()):
        # The template rendered no sample message, because it needs more than messages. To be safe,
        # every special token that it could write counts as a marker.
        markers = set(
            longest_match_pattern(special).findall(
                "\0".join([*literals.texts, *variables.values()])
            )
        )
    markers |= control & {variables.get("eos_token")}
    return ChatTokens(frozenset(control), frozenset(markers), joints)


def _markers_in_plain_chats(render: Render, tokens: set[str]) -> Iterator[str]:
    """Yields the `tokens` that appear in chats without tools, except tags around no message."""
    for text in map(render, _plain_chats()):
        found = set(longest_match_pattern(tokens).findall(text))
        yield from (token for token in found if not _is_tag_without_message(token, text, tokens))


def _is_tag_without_message(token: str, text: str, tokens: set[str]) -> bool:
    """Tells whether a token is one of a pair of tags that encloses no message in `text`.

    An example is the empty `<think></think>` that some templates write, which marks no turn.
    """
    for opening, closing in _tag_pairs(token):
        if opening in tokens and closing in text:
            blocks = (part.rpartition(opening) for part in text.split(closing)[:-1])
            return not any(is_opened and _MESSAGE in inside for _, is_opened, inside in blocks)
    return False


def _tag_pairs(token: str) -> list[tuple[str, str]]:
    """Returns the pairs of an opening and a closing tag to which the token belongs by its form."""
    name = token.strip("</|>")
    pairs = (f"<{name}>", f"</{name}>"), (f"<|{name}>", f"<{name}|>")
    return [pair for pair in pairs if token in pair]


def _new_tokens(before: str, after: str, tokens: set[str]) -> list[str]:
    """Returns the tokens in the rendering `after`, from the first that differs from `before`."""
    old, new = map(longest_match_pattern(tokens).findall, (before, after))
    shared = 0
    while shared < min(len(old), len(new)) and old[shared] == new[shared]:
        shared += 1
    return new[shared:]


def _markers_opening_turns(render: Render, tokens: set[str], roles: list[str]) -> Iterator[str]:
    """Yields the first token of a turn of each role, and the first of the generation prompt."""
    for content in _sample_contents():
        chat = [{"role": "user", "content": content}]
        plain, prompt = render(chat), render(chat, add_generation_prompt=True)
        longer = [render([*chat, {"role": role, "content": content}]) for role in roles]
        # Some templates write the generation prompt before a turn of another role too.
        for before, after in itertools.product((plain, prompt), (prompt, *longer)):
            for token in _new_tokens(before, after, tokens)[:1]:
                # A tag such as `<think>` opens only a part of a turn.
                if not any(map(tokens.issuperset, _tag_pairs(token))):
                    yield token


def _markers_of_tool_turns(render: Render, tokens: set[str]) -> Iterator[str]:
    """Yields the token that ends a tool call, and the first and the last of the tool's turn."""
    # Llama's templates end a call in another token if the tool is one of their built-in ones.
    keywords: list[dict[str, Any]] = [{}, {"builtin_tools": []}]
    for chats, built_in in itertools.product(_tool_chats(), keywords):
        # The text up to the tool's name is ignored, because some templates render it differently
        # once the chat has more messages.
        called, answered = (render(chat, **built_in).split(_TOOL_NAME, 1)[-1] for chat in chats)
        before, new = (
            longest_match_pattern(tokens).findall(called),
            _new_tokens(called, answered, tokens),
        )
        # In a template whose turns have no end token, the last token may be a closing tag such as
        # `</tool_call>`, which ends only a part of a turn.
        ends = [token for token in (*before[-1:], *new[-1:]) if not token.startswith("</")]
        yield from (*new[:1], *ends)


def _find_joints(
    literals: Literals, tokens: set[str], variables: Mapping[str, str]
) -> Iterator[Joint]:
    """Yields each place where the template builds one of the `tokens` from parts.

    First, every token that a literal or a variable spells in full is broken, so that any token left
    in a rendering must have been built. Then the last or first character of one literal at a time
    is replaced by a tracer, to see which of the built tokens contain that character.
    """
    pattern = longest_match_pattern(tokens)

    def break_tokens(text: str) -> str:
        return pattern.sub(lambda found: _TOKEN_BREAKER + found[0][1:], text)

    texts = list(map(break_tokens, literals.texts))
    variables = {name: break_tokens(text) for name, text in variables.items()}
    chats = list(_all_chats([*ROLE_NAMES, *literals.roles]))
    plain = list(map(_renderer(literals.replaced(texts), variables), chats))
    # Each built token is recorded as the index of its chat, and its start and end in the rendering.
    built = {(n, *found.span()) for n, text in enumerate(plain) for found in pattern.finditer(text)}

    for find_place in (_joint_at_end, _joint_at_start):
        for number, text in enumerate(texts):
            wanted = {plain[n][start:end] for n, start, end in built}
            if number in literals.patterns or (place := find_place(text, wanted)) is None:
                continue
            changed = text[:place] + _EDGE_TRACER + text[place + 1 :]
            template = literals.replaced([*texts[:number], changed, *texts[number + 1 :]])
            renderings = list(map(_renderer(template, variables), chats))
            found = {
                (n, start, end): renderings[n].index(_EDGE_TRACER, start) - start
                for n, start, end in built
                if renderings[n].replace(_EDGE_TRACER, text[place]) == plain[n]
                and _EDGE_TRACER in renderings[n][start:end]
            }
            if found:
                built -= found.keys()
                made = {(plain[n][start:end], at) for (n, start, end), at in found.items()}
                yield Joint(number, place, frozenset(made))


def _joint_at_end(literal: str, tokens: set[str]) -> int | None:
    """Returns the literal's last offset if it ends with a proper prefix of a token, or None."""
    starts = (token[:size] for token in tokens for size in range(1, len(token)))
    return len(literal) - 1 if literal.endswith(tuple(starts)) else None


def _joint_at_start(literal: str, tokens: set[str]) -> int | None:
    """Returns the offset 0 if the literal starts with a proper suffix of a token, or None."""
    ends = (token[size:] for token in tokens for size in range(1, len(token)))
    return 0 if literal.startswith(tuple(ends)) else None


def _sample_contents() -> list[Any]:
    """Returns a message's content in both forms that templates take: a string, and typed parts."""
    return [_MESSAGE, [{"type": "text", "text": _MESSAGE}]]


def _plain_chats() -> Iterator[Chat]:
    """Yields sample chats that have only text messages."""
    for content in _sample_contents():
        # Some templates end a turn in another way if the next one has the same role.
        for first in ([], ["system"], ["developer"], ["user", "assistant", "assistant"]):
            roles = [*first, "user", "assistant", "user", "assistant"]
            yield [{"role": role, "content": content} for role in roles]


def _tool_chats() -> Iterator[tuple[Chat, Chat]]:
    """Yields pairs of a chat that ends in a tool call, and the same chat with the tool's answer."""
    for content in _sample_contents():
        for call in (
            _TOOL_CALL,
            _TOOL_CALL | {"function": {"name": _TOOL_NAME, "arguments": "{}"}},
        ):
            chat = [{"role": "user", "content": content}]
            chat.append({"role": "assistant", "content": "", "tool_calls": [call]})
            answer = {"role": "tool", "content": content, "tool_call_id": call["id"]}
            yield chat, [*chat, answer | {"name": _TOOL_NAME}]


def _all_chats(roles: list[str]) -> Iterator[Chat]:
    """Yields the plain and the tool chats, and chats with text or media in each of the `roles`."""
    yield from _plain_chats()
    yield from (answered for _, answered in _tool_chats())
    media = [{"type": kind} for kind in ("image", "video", "audio")]
    for content in [*_sample_contents(), media]:
        for role in dict.fromkeys(roles):
            yield [{"role": "user", "content": content}, {"role": role, "content": content}]


def _renderer(template: str, variables: Mapping[str, str]) -> Render:
    """Returns a function that renders the template as transformers does, but never raises.

    The function ignores the template's calls of `raise_exception` and treats missing values as
    empty. After any other error, it returns an empty string.
    """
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
