"""Rendering sample chats, to see what a chat template writes around the messages."""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# Text in this shape is taken for a marker, and all else for a label such as `### User:`. The shape
# only finds what to ask the user about: it never makes a token.
_IN_ANGLES = r"""<+[^\s<>](?:[^\n<>="]{0,60}[^\s<>="])?>+"""  # <start_of_turn>, <<SYS>>
_IN_BRACKETS = r"""\[[^\s\[\]"',]+\]"""  # [INST]
_SYMBOL = r"(?![<>(){}=`])[\p{S}\p{Ps}\p{Pe}@]"
_SYMBOLS = rf"(?:(?!{_IN_BRACKETS}){_SYMBOL})+"
_MARKER = rf"{_IN_ANGLES}|{_IN_BRACKETS}|{_SYMBOLS}/?\w+{_SYMBOLS}"  # The last finds @@user@@.

# A message is its role between backslashes. A template that expects a string and prints the list
# of parts doubles them, and so that form of content counts as not written. Only the other two roles
# may be quoted, since some templates write a tool's result as JSON.
_MESSAGE = "zq\\{}\\qz"
_WRITTEN_MESSAGE = re.compile(r"zq(?:\\|\\\\(?=system|tool))(system|user|assistant|tool)\\+qz")

_EXCHANGE = ("user", "assistant")


class Gap(NamedTuple):
    """What a template writes between two messages. A role is None at either end of the chat."""

    before: str | None
    text: str
    after: str | None


@dataclass(frozen=True)
class SampleChats:
    """The gaps of several chats, all with their content in the same form.

    Attributes:
        dialogue: The five gaps of two questions and their answers.
        question_end: What follows a question that is the last message.
        prompt: The same with the generation prompt.
        others: The gaps of chats with a system message and a tool's result, where those render.
    """

    dialogue: list[Gap]
    question_end: str
    prompt: str
    others: list[Gap]

    @property
    def gaps(self) -> list[Gap]:
        return [*self.dialogue, Gap("user", self.prompt, "assistant"), *self.others]


def sample_chats(template: str, **tokens: str) -> list[SampleChats]:
    """Gives the chats for each form of content that the template writes: a string, and parts."""
    found, problems = [], []
    for as_parts in (False, True):
        try:
            found.append(_sample_chats(template, as_parts, tokens))
        except ValueError as error:
            problems.append(error)
    if not found:
        raise problems[0]
    return found


def _sample_chats(template: str, as_parts: bool, tokens: dict[str, str]) -> SampleChats:
    def gaps(roles: Sequence[str], **options: bool) -> list[Gap]:
        messages = [_message(role, as_parts) for role in roles]
        parts = _WRITTEN_MESSAGE.split(_render(template, messages, {**tokens, **options}))
        texts, written = parts[::2], parts[1::2]
        return list(map(Gap, [None, *written], texts, [*written, None]))

    dialogue = gaps(2 * _EXCHANGE)
    if [gap.after for gap in dialogue] != [*_EXCHANGE, *_EXCHANGE, None]:
        raise ValueError("it must write the content of each question and answer, once and in order")
    others = []
    for roles in (("system", *_EXCHANGE), ("system", "user"), (*_EXCHANGE, "tool", "assistant")):
        try:
            others += gaps(roles)
        except ValueError:  # Many templates refuse these roles.
            continue
    question_end, prompt = (
        gaps(["user"], add_generation_prompt=wanted)[-1].text for wanted in (False, True)
    )
    return SampleChats(dialogue, question_end, prompt, others)


def _message(role: str, as_parts: bool) -> dict[str, Any]:
    text = _MESSAGE.format(role)
    return {"role": role, "content": [{"type": "text", "text": text}] if as_parts else text}


def _render(template: str, messages: list[Any], options: dict[str, Any]) -> str:
    from transformers.utils.chat_template_utils import render_jinja_template

    try:
        return render_jinja_template([messages], chat_template=template, **options)[0][0]
    except Exception as error:  # A template can raise any of Python's errors.
        raise ValueError(f"it fails on a question and its answer: {error}") from None


class Markers:
    """Finds the special tokens in a template's output, and the other text that is like a marker."""

    def __init__(self, special_tokens: Collection[str]) -> None:
        # The standard library lacks Unicode's categories. Only a chat template needs this import.
        import regex  # type: ignore[import-untyped]

        known = map(regex.escape, sorted(special_tokens, key=len, reverse=True))
        self._pattern: re.Pattern[str] = regex.compile("|".join([*known, _MARKER]))

    def within(self, text: str) -> list[str]:
        return self._pattern.findall(text)

    def removed_from(self, text: str) -> str:
        return self._pattern.sub(" ", text)

    def leading(self, text: str) -> list[str]:
        """Gives the markers at the start of a text, up to the first label or prose."""
        found, position = [], 0
        for marker in self._pattern.finditer(text):
            if text[position : marker.start()].strip():
                break
            found.append(marker[0])
            position = marker.end()
        return found

    def before_label(self, text: str) -> list[str]:
        """Gives the last marker of a text, unless more follows it than a label such as `user`."""
        *earlier, rest = self._pattern.split(text)
        return self.within(text)[-1:] if earlier and len(rest.split()) <= 1 else []

    def of_turns(self, chats: SampleChats) -> list[str]:
        """Gives the markers that open and end turns.

        Tags within a turn are left out, such as `<think>` or one that a default system prompt
        mentions.
        """
        found = self.leading(chats.question_end)[:1]
        for gap in chats.gaps:
            if gap.after not in ("assistant", "tool") and gap.before != "tool":
                found += self.leading(gap.text)
            if gap.after in ("system", "user"):
                found += self.before_label(gap.text)
        # In the other two roles, tags may follow the marker that opens the turn. So only the first
        # marker that says something new counts, and none that comes after a label.
        known = {"assistant": set(found), "tool": set(self.stop_candidates(chats)[0])}
        for before, text, after in chats.gaps:
            if after in known and before != "tool":
                found += [each for each in self.leading(text) if each not in known[after]][:1]
        return list(dict.fromkeys(found))

    def stop_candidates(self, chats: SampleChats) -> tuple[list[str], list[str]]:
        """Gives the markers that end an answer which a question follows, and the last answer."""
        start = chats.dialogue[0].text
        answer_start, between, _, end = (self.within(gap.text) for gap in chats.dialogue[1:])
        openers = {*self.leading(start), *self.before_label(start)}
        # Some templates always write the generation prompt, which opens another answer.
        openers |= set(answer_start).difference(between)

        def before_next_turn(markers: list[str]) -> list[str]:
            return list(itertools.takewhile(lambda text: text not in openers, markers))

        # Others end the last answer on purpose with the marker that opens a question.
        if end and end[:1] == between[:1] and end[0] in openers:
            return [], end[:1]
        return before_next_turn(between), before_next_turn(end)
