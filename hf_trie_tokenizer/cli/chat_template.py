"""Reads the template of `--chat-template`, and checks that the tokenizer fits it.

The checks work on rendered sample chats. `sample_chats.py` defines their gaps and markers. The
*ready template* is `chatml.jinja`, which comes with the package.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from ..core.config import Config, template_start
from ..core.vocabulary import quote
from ..support.errors import blame_file
from ..support.files import read_limited
from ..support.text import decode_text
from ..tokenizer import Tokenizer, engine_of
from .output import write_stderr
from .sample_chats import Markers, SampleChats, sample_chats

_READY_NAME = "chatml"
_READY_FILE = Path(__file__).with_name("chatml.jinja")
_READY_TAGS = (
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    "<tool_response>",
    "</tool_response>",
)

_CONTROL_TOKEN = re.compile(r"<\|[^\s<>|]+\|>")
# Sample chats are rendered with these placeholders for `bos_token` and `eos_token`.
_BOS, _EOS = "\0bos\0", "\0eos\0"
_UNUSABLE = "cannot be used: {}"
# A file that starts like this holds the template inside JSON, YAML, quotes or a Markdown fence.
_WRAPPER = re.compile(r"""\s*(?:["']|\[?\s*\{?\s*"|```|~~~|chat_template\s*[:=])""")
_UNWRAP_ADVICE = (
    "it must be a Jinja template that reads `messages`, and nothing else. Take it out of any JSON, "
    "quotes or Markdown, as `jq -r .chat_template tokenizer_config.json` does"
)


@dataclass(frozen=True)
class ChatTemplate:
    """Holds a chat template that is known to render, and the tokens that it needs.

    Attributes:
        name: The name of the file or of the ready template, which messages show.
        text: The Jinja source.
        samples: Its sample chats, for each form of content that it takes.
        special_tokens: Every text of the form `<|name|>` that the template can write.
        is_ready: Whether it is the ready template.
    """

    name: str
    text: str
    samples: list[SampleChats]
    special_tokens: tuple[str, ...]
    is_ready: bool

    @property
    def ordinary_tokens(self) -> tuple[str, ...]:
        """Returns the tags that become added tokens, which only the ready template has."""
        return _READY_TAGS if self.is_ready else ()

    def text_for(self, config: Config) -> str:
        """Returns the Jinja source to save with a tokenizer that has this config.

        The ready template starts a chat with `bos` if the config starts every other text with it.
        """
        if self.is_ready and config.bos and template_start(config) == config.bos:
            return "{{- bos_token -}}\n" + self.text
        return self.text

    def checked_stop(self, config: Config, *, may_set_eos: bool) -> tuple[str, bool]:
        """Returns the token that `eos` must be, and whether the template spells that token out.

        A template that writes `{{ eos_token }}` does not spell it out. `may_set_eos` says that the
        result may differ from `config.eos`.

        Raises:
            ValueError: If a model would not stop, or a turn marker is not a special token. The
                message lists all the flags that are missing.
        """
        markers = Markers([*config.special_tokens, _BOS, _EOS])
        with blame_file(self.name, _UNUSABLE):
            stops = {_stop_marker(markers, each, config.eos, may_set_eos) for each in self.samples}
            if len(stops) > 1:
                raise ValueError(
                    "it ends an answer in one way where content is a string, and in another where "
                    "it is a list of parts. Make it write the same token after both"
                )
            [stop] = stops
            self._refuse_missing_tokens(config, markers, stop, may_set_eos)
        eos = (config.eos if stop == _EOS else stop) or ""
        return eos, any(eos in markers.within(gap.text) for gap in self.samples[0].dialogue)

    def _refuse_missing_tokens(
        self, config: Config, markers: Markers, stop: str | None, may_set_eos: bool
    ) -> None:
        """Raises one error that names every token the config lacks, and the flags to add them."""
        problems, flags = [], []
        known = {*config.special_tokens, _BOS, _EOS}
        needed = dict.fromkeys([*self._turn_markers(markers), stop])
        if missing := [text for text in needed if text is not None and text not in known]:
            problems.append(
                f"it marks turns with text that is no special token: {', '.join(missing)}"
            )
            flags += [f"--special-token {shlex.quote(text)}" for text in missing]
        if stop is None:
            problem, advice = _explain_missing_stop(markers, self.samples[0])
            problems.append(problem)
            flags += advice
        elif stop == _EOS and config.eos is None:
            problems.append("it ends the assistant's turn with eos_token, and there is none")
            flags.append("--eos '</s>'")
        elif stop not in (_EOS, config.eos) and not may_set_eos:
            problems.append(
                f"it ends the assistant's turn with {stop}, so a model would not stop at the "
                "--eos that you gave"
            )
            flags.append(f"--eos {shlex.quote(stop)}")
            if config.eos is not None:
                flags.append(f"--end-token {shlex.quote(config.eos)}")
        if config.bos is None and self._needs_bos():
            problems.append("it needs bos_token, and there is none")
            flags.append("--bos '<s>'")
        if problems:
            message = "; ".join(problems)
            raise ValueError(f"{message}. Pass {' '.join(flags)}" if flags else message)

    def _needs_bos(self) -> bool:
        """Returns whether the template fails to render without `bos_token`.

        Jinja prints an undefined variable as nothing, but raises if text is added to it.
        """
        try:
            return len(sample_chats(self.text, eos_token=_EOS)) < len(self.samples)
        except ValueError:
            return True

    def _turn_markers(self, markers: Markers) -> list[str]:
        return list(dict.fromkeys(text for each in self.samples for text in markers.of_turns(each)))

    def check_ids(self, tokenizer: Tokenizer) -> None:
        """Refuses a turn marker that does not become one token in the text around it.

        It also prints a note for the other tags, such as `<think>`, that are not tokens.
        """
        config, ids = tokenizer.config, engine_of(tokenizer).added_ids
        markers = Markers([*config.special_tokens, _BOS, _EOS])
        tags: dict[str, None] = {}
        turn_markers = {*self._turn_markers(markers), config.eos}
        for gap in dict.fromkeys(gap.text for each in self.samples for gap in each.gaps):
            tags |= dict.fromkeys(t for t in markers.within(gap) if t not in (_BOS, _EOS))
            text = gap.replace(_BOS, config.bos or "").replace(_EOS, config.eos or "")
            # The letter on each side stands for a message. A token that matches only as a whole
            # word is not found next to a letter.
            found = tokenizer.tokenize(f"a{text}a", allow_special=True)
            for marker in filter(turn_markers.__contains__, markers.within(text)):
                if ids[marker] not in found:
                    raise ValueError(
                        f"{self.name} cannot be used: {marker} is not one token in {quote(text)}, "
                        "because it matches only as a whole word, or another token overlaps it. "
                        "`hf-trie rename` changes a token's flags or its name"
                    )
        if plain := [text for text in tags if text not in ids]:
            flags = " ".join(f"--added-token {shlex.quote(text)}" for text in plain)
            write_stderr(
                f"note: the chat template has tags that are text. To make each one token: {flags}"
            )


def _stop_marker(
    markers: Markers, chats: SampleChats, eos: str | None, may_set_eos: bool
) -> str | None:
    """Returns the marker at which a model's answer is over, or None if there is none.

    The result is `_EOS` if the template ends an answer with `eos_token`.
    """
    between, last = markers.stop_candidates(chats)
    if not last:
        # Nothing follows the last answer, but a model can stop at an `eos` that opens the next
        # turn.
        return eos if markers.leading(chats.dialogue[2].text)[:1] == [eos] else None
    # A token that ends every answer is better than one that ends only the last.
    stops = [text for text in last if text in between] or last
    if stops == [_EOS] and may_set_eos:
        # Only `eos_token` ends the last answer. If `eos` becomes the marker that ends the other
        # turns, then that marker ends every turn.
        stops = [text for text in between if text in markers.within(chats.question_end)] or stops
    allowed = stops if may_set_eos else last
    if _EOS in allowed:
        return _EOS
    return eos if eos is not None and eos in allowed else stops[-1]


def _explain_missing_stop(markers: Markers, chats: SampleChats) -> tuple[str, list[str]]:
    """Describes a template with no marker after its last answer, and lists flags that fix it."""
    between, end = chats.dialogue[2].text, chats.dialogue[-1].text.strip()
    if end and between.strip().startswith(end):
        problem = f"it ends the assistant's turn with text that is no special token: {end}"
        return problem, [f"--special-token {shlex.quote(end)}"]
    problem = (
        "it writes no token after the assistant's last turn, so a model would never stop: make it "
        "write {{ eos_token }} there"
    )
    following = markers.leading(between)
    if not following or following[0] in (_BOS, _EOS):
        return f"{problem}, or use --chat-template {_READY_NAME}", []
    problem += f", or let a model stop at the {following[0]} that follows its other turns"
    return problem, [f"--eos {shlex.quote(following[0])}"]


def read_chat_template(name: str) -> ChatTemplate:
    """Reads a template, and renders its sample chats.

    `name` is a file, or "chatml" for the ready template. A file of that name takes precedence.
    """
    from ..formats.chat_templates import literals

    is_ready = name == _READY_NAME and not Path(name).is_file()
    path = _READY_FILE if is_ready else Path(name)
    if not path.exists() or path.is_dir():
        raise FileNotFoundError(
            f"--chat-template takes a file or {_READY_NAME}, and there is no file {name!r}"
        )
    # Jinja turns every line ending into a line feed, and so does transformers when it reads the
    # saved file.
    text = re.sub("\r\n?", "\n", decode_text(read_limited(path), path))
    with blame_file(name, _UNUSABLE):
        if _WRAPPER.match(text) or not re.search(r"\{[{%].*\bmessages\b", text, re.DOTALL):
            raise ValueError(_UNWRAP_ADVICE)
        literal_texts, samples = literals(text), sample_chats(text, bos_token=_BOS, eos_token=_EOS)
        for chats in samples:
            _refuse_wrapping(chats)
    rendered = [gap.text for chats in samples for gap in chats.gaps]
    special = tuple(dict.fromkeys(_CONTROL_TOKEN.findall("\n".join([*rendered, *literal_texts]))))
    return ChatTemplate(name, text, samples, special, is_ready)


def _refuse_wrapping(chats: SampleChats) -> None:
    """Refuses a template that is still wrapped in something that `_WRAPPER` did not detect.

    A wrapper shows in the rendered chat, as escapes such as a backslash and `n` between the
    messages, or as closing text after the last turn.
    """
    _, *between, end = (gap.text for gap in chats.dialogue)
    if escape := re.search(r"\\(?:n|u[0-9a-f]{4})", "".join(between)):
        raise ValueError(f"it writes the escape {escape[0]} between messages, but {_UNWRAP_ADVICE}")
    markers = Markers([_BOS, _EOS])
    labels = markers.removed_from(" ".join(between))
    if extra_words := [word for word in markers.removed_from(end).split() if word not in labels]:
        raise ValueError(
            f"it writes {quote(' '.join(extra_words))} after the last turn, but {_UNWRAP_ADVICE}"
        )
