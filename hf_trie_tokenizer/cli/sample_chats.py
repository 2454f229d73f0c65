"""Renders sample chats, to find out what a chat template writes around the messages.

A *gap* is the text that the template writes between two messages. A *marker* is text in a gap that
is a special token or looks like one, such as `<start_of_turn>`. A *label* is other text that names
a role, such as `### User:`.
"""

import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

# These patterns say what looks like a marker. They only find text to ask the user about, and never
# make a token themselves.
_IN_ANGLES = r"""<+[^\s<>](?:[^\n<>="]{0,60}[^\s<>="])?>+"""  # <start_of_turn>, <<SYS>>
_IN_BRACKETS = r"""\[[^\s\[\]"',]+\]"""  # [INST]
_SYMBOL = r"(?![<>(){}=`])[\p{S}\p{Ps}\p{Pe}@]"
_SYMBOLS = rf"(?:(?!{_IN_BRACKETS}){_SYMBOL})+"
# The third alternative matches a word between symbols, such as @@user@@.
_MARKER = rf"{_IN_ANGLES}|{_IN_BRACKETS}|{_SYMBOLS}/?\w+{_SYMBOLS}"

# The content of a sample message is its role between backslashes and rare letters, which makes it
# easy to find in the output. If a template expects a string and prints the whole list of parts, the
# backslashes are doubled. The message is then not found, so that form of content counts as
# unsupported. System and tool messages may have doubled backslashes, since some templates write a
# tool's result as JSON.
_MESSAGE = "zq\\{}\\qz"
_WRITTEN_MESSAGE = re.compile(r"zq(?:\\|\\\\(?=system|tool))(system|user|assistant|tool)\\+qz")

_EXCHANGE = ("user", "assistant")


class Gap(NamedTuple):
    """The text that a template writes between two messages, with the roles of those messages.

    `before` is None at the start of the chat, and `after` is None at its end.
    """

    before: str | None
    text: str
    after: str | None


@dataclass(frozen=True)
class SampleChats:
    """The gaps of several chats, all with their content in the same form.

    Attributes:
        dialogue: The five gaps of a chat with two questions and their answers. Gap 0 starts the
            chat, 1 and 3 come before an answer, 2 follows the first answer, and 4 ends the chat.
        question_end: The text after a question that is the last message.
        prompt: The text after such a question when the generation prompt is added.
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
    """Returns the sample chats for each form of content that the template supports.

    The two forms are a string and a list of parts. `tokens` are variables for the template, such as
    `eos_token`. If neither form works, the error for a string is raised.
    """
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
    """Finds markers in a template's output: the special tokens, and text that looks like one."""

    def __init__(self, special_tokens: Collection[str]) -> None:
        # `re` lacks Unicode categories. `regex` is imported here, since only chat templates need
        # it.
        import regex  # type: ignore[import-untyped]

        known = map(regex.escape, sorted(special_tokens, key=len, reverse=True))
        self._pattern: re.Pattern[str] = regex.compile("|".join([*known, _MARKER]))

    def within(self, text: str) -> list[str]:
        return self._pattern.findall(text)

    def removed_from(self, text: str) -> str:
        return self._pattern.sub(" ", text)

    def leading(self, text: str) -> list[str]:
        """Returns the markers at the start of a text, up to the first label or prose."""
        found, position = [], 0
        for marker in self._pattern.finditer(text):
            if text[position : marker.start()].strip():
                break
            found.append(marker[0])
            position = marker.end()
        return found

    def before_label(self, text: str) -> list[str]:
        """Returns a list of the text's last marker, or an empty one if over one word follows it."""
        *earlier, rest = self._pattern.split(text)
        return self.within(text)[-1:] if earlier and len(rest.split()) <= 1 else []

    def of_turns(self, chats: SampleChats) -> list[str]:
        """Returns the markers that open and end turns.

        Tags within a turn are left out, such as `<think>` or one that a default system prompt
        mentions.
        """
        found = self.leading(chats.question_end)[:1]
        for gap in chats.gaps:
            if gap.after not in ("assistant", "tool") and gap.before != "tool":
                found += self.leading(gap.text)
            if gap.after in ("system", "user"):
                found += self.before_label(gap.text)
        # In a turn of the assistant or a tool, tags such as `<think>` may follow the opening
        # marker. So only the first marker that is not known yet counts, and none that comes after a
        # label.
        known = {"assistant": set(found), "tool": set(self.stop_candidates(chats)[0])}
        for before, text, after in chats.gaps:
            if after in known and before != "tool":
                found += [each for each in self.leading(text) if each not in known[after]][:1]
        return list(dict.fromkeys(found))

    def stop_candidates(self, chats: SampleChats) -> tuple[list[str], list[str]]:
        """Returns two lists of markers at which a model could stop.

        The first list ends an answer that another question follows, and the second ends the last
        answer. Markers that open the next turn are left out.
        """
        start = chats.dialogue[0].text
        answer_start, between, _, end = (self.within(gap.text) for gap in chats.dialogue[1:])
        openers = {*self.leading(start), *self.before_label(start)}
        # Some templates always write the generation prompt, which opens another answer.
        openers |= set(answer_start).difference(between)

        def before_next_turn(markers: list[str]) -> list[str]:
            return list(itertools.takewhile(lambda text: text not in openers, markers))

        # Some templates end the last answer on purpose with the marker that opens a question.
        if end and end[:1] == between[:1] and end[0] in openers:
            return [], end[:1]
        return before_next_turn(between), before_next_turn(end)
