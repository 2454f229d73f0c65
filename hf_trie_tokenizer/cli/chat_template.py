"""`--chat-template`: reading a template, and checking that a tokenizer can serve it."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from ..core.config import Config, template_start
from ..core.vocabulary import brief
from ..support.errors import blame_file
from ..support.files import read_limited
from ..support.text import decode_text
from ..tokenizer import Tokenizer, engine_of
from .output import tell
from .sample_chats import Markers, SampleChats, sample_chats

_READY_NAME = "chatml"
_READY_FILE = Path(__file__).with_name("chatml.jinja")
_READY_TAGS = (
    *("<think>", "</think>"),
    *("<tool_call>", "</tool_call>"),
    *("<tool_response>", "</tool_response>"),
)

_CONTROL_TOKEN = re.compile(r"<\|[^\s<>|]+\|>")
# Sample chats have these in place of `bos_token` and `eos_token`.
_BOS, _EOS = "\0bos\0", "\0eos\0"
_UNUSABLE = "cannot be used: {}"
_WRAPPER = re.compile(r"""\s*(?:["']|\[?\s*\{?\s*"|```|~~~|chat_template\s*[:=])""")
_UNWRAP = (
    "it must be a Jinja template that reads `messages`, and nothing else. Take it out of any JSON, "
    "quotes or Markdown, as `jq -r .chat_template tokenizer_config.json` does"
)


@dataclass(frozen=True)
class ChatTemplate:
    """A template that renders, and the tokens that come with it.

    Attributes:
        name: The file or the ready template, for messages.
        text: The Jinja source.
        samples: Its sample chats, for each form of content that it takes.
        special_tokens: All that it writes as `<|name|>`.
        is_ready: Whether it is the ready template.
    """

    name: str
    text: str
    samples: list[SampleChats]
    special_tokens: tuple[str, ...]
    is_ready: bool

    @property
    def ordinary_tokens(self) -> tuple[str, ...]:
        """Gives the tags that become tokens which are not special."""
        return _READY_TAGS if self.is_ready else ()

    def text_for(self, config: Config) -> str:
        """The ready template starts a chat with `bos` where every other text starts with it."""
        if self.is_ready and config.bos and template_start(config) == config.bos:
            return "{{- bos_token -}}\n" + self.text
        return self.text

    def checked_stop(self, config: Config, *, may_set_eos: bool) -> tuple[str, bool]:
        """Gives the token that `eos` must be, and whether the template spells that token itself.

        Raises:
            ValueError: If a model would not stop, or a turn marker is no special token. The
                message has all the flags that are lacking.
        """
        markers = Markers([*config.special_tokens, _BOS, _EOS])
        with blame_file(self.name, _UNUSABLE):
            stops = {_stop(markers, each, config.eos, may_set_eos) for each in self.samples}
            if len(stops) > 1:
                raise ValueError(
                    "it ends an answer in one way where content is a string, and in another where "
                    "it is a list of parts. Make it write the same token after both"
                )
            [stop] = stops
            self._refuse_lacking(config, markers, stop, may_set_eos)
        eos = (config.eos if stop == _EOS else stop) or ""
        return eos, any(eos in markers.within(gap.text) for gap in self.samples[0].dialogue)

    def _refuse_lacking(
        self, config: Config, markers: Markers, stop: str | None, may_set_eos: bool
    ) -> None:
        problems, flags = [], []
        known = {*config.special_tokens, _BOS, _EOS}
        needed = dict.fromkeys([*self._turn_markers(markers), stop])
        if lacking := [text for text in needed if text is not None and text not in known]:
            problems.append(
                f"it marks turns with text that is no special token: {', '.join(lacking)}"
            )
            flags += [f"--special-token {shlex.quote(text)}" for text in lacking]
        if stop is None:
            problem, advice = _without_stop(markers, self.samples[0])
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
        """A template may print a missing `bos_token` as nothing, but cannot add text to it."""
        try:
            return len(sample_chats(self.text, eos_token=_EOS)) < len(self.samples)
        except ValueError:
            return True

    def _turn_markers(self, markers: Markers) -> list[str]:
        return list(dict.fromkeys(text for each in self.samples for text in markers.of_turns(each)))

    def check_ids(self, tokenizer: Tokenizer) -> None:
        """Refuses a marker that is not one id where it stands, and notes tags that are text."""
        config, ids = tokenizer.config, engine_of(tokenizer).added_ids
        markers, tags = Markers([*config.special_tokens, _BOS, _EOS]), dict[str, None]()
        of_turns = {*self._turn_markers(markers), config.eos}
        for gap in dict.fromkeys(gap.text for each in self.samples for gap in each.gaps):
            tags |= dict.fromkeys(t for t in markers.within(gap) if t not in (_BOS, _EOS))
            text = gap.replace(_BOS, config.bos or "").replace(_EOS, config.eos or "")
            # The letters stand for the messages, beside which a whole-word token is not matched.
            found = tokenizer.tokenize(f"a{text}a", allow_special=True)
            for marker in filter(of_turns.__contains__, markers.within(text)):
                if ids[marker] not in found:
                    raise ValueError(
                        f"{self.name} cannot be used: {marker} is not one token in {brief(text)}, "
                        "because it matches only as a whole word, or another token overlaps it. "
                        "`hf-trie rename` changes a token's flags or its name"
                    )
        if plain := [text for text in tags if text not in ids]:
            flags = " ".join(f"--added-token {shlex.quote(text)}" for text in plain)
            tell(f"note: the chat template has tags that are text. To make each one token: {flags}")


def _stop(markers: Markers, chats: SampleChats, eos: str | None, may_set_eos: bool) -> str | None:
    """Gives the marker at which a model's turn is over, which may be `_EOS`, if there is one."""
    between, last = markers.stop_candidates(chats)
    if not last:
        return eos if markers.leading(chats.dialogue[2].text)[:1] == [eos] else None
    # A token that ends every answer is better than one that ends only the last.
    stops = [text for text in last if text in between] or last
    if stops == [_EOS] and may_set_eos:
        # If `eos` becomes the token that ends all the other turns, it ends the last one too.
        stops = [text for text in between if text in markers.within(chats.question_end)] or stops
    allowed = stops if may_set_eos else last
    if _EOS in allowed:
        return _EOS
    return eos if eos is not None and eos in allowed else stops[-1]


def _without_stop(markers: Markers, chats: SampleChats) -> tuple[str, list[str]]:
    """Gives the problem of a template whose last answer ends in no marker, and flags to mend it."""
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
    """Reads a file, or the ready template where that is named and no file has its name."""
    from ..formats.chat_templates import literals

    is_ready = name == _READY_NAME and not Path(name).is_file()
    path = _READY_FILE if is_ready else Path(name)
    if not path.exists() or path.is_dir():
        raise FileNotFoundError(
            f"--chat-template takes a file or {_READY_NAME}, and there is no file {name!r}"
        )
    # Jinja makes each line end a line feed, and so does transformers when it reads the saved file.
    text = re.sub("\r\n?", "\n", decode_text(read_limited(path), path))
    with blame_file(name, _UNUSABLE):
        if _WRAPPER.match(text) or not re.search(r"\{[{%].*\bmessages\b", text, re.DOTALL):
            raise ValueError(_UNWRAP)
        written, samples = literals(text), sample_chats(text, bos_token=_BOS, eos_token=_EOS)
        for chats in samples:
            _refuse_wrapping(chats)
    rendered = [gap.text for chats in samples for gap in chats.gaps]
    special = tuple(dict.fromkeys(_CONTROL_TOKEN.findall("\n".join([*rendered, *written]))))
    return ChatTemplate(name, text, samples, special, is_ready)


def _refuse_wrapping(chats: SampleChats) -> None:
    """A wrapper of any kind shows in the result: as its closing text, or as escapes."""
    _, *between, end = (gap.text for gap in chats.dialogue)
    if escape := re.search(r"\\(?:n|u[0-9a-f]{4})", "".join(between)):
        raise ValueError(f"it writes the escape {escape[0]} between messages, but {_UNWRAP}")
    markers = Markers([_BOS, _EOS])
    labels = markers.removed_from(" ".join(between))
    if stray := [word for word in markers.removed_from(end).split() if word not in labels]:
        raise ValueError(f"it writes {brief(' '.join(stray))} after the last turn, but {_UNWRAP}")
