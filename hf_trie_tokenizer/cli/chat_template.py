"""`--chat-template`: reading the file, and the tokens that its turns need."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..support.errors import blame_file
from ..support.files import read_limited
from ..support.text import decode_text
from .output import tell

_CONTROL_TOKEN = re.compile(r"<\|[^\s<>|]+\|>")
_ANSWER, _EOS = "the answer", "\0eos"


@dataclass(frozen=True)
class ChatTemplate:
    text: str
    tokens: tuple[
        str, ...
    ]  # What it writes as `<|name|>`, which is how control tokens are spelled.
    after_answer: str

    def completed(self, fields: dict[str, Any], *, may_set_eos: bool) -> dict[str, Any]:
        """`Config` fields in which its tokens are special, and `eos` ends the assistant's turn."""
        special = dict(fields.get("special_tokens") or {})
        special |= {text: special.get(text) for text in self.tokens}
        ends = [text for text in special if self.after_answer.startswith(text)]
        eos = fields.get("eos")
        if may_set_eos and ends and not any(t in self.after_answer for t in (_EOS, eos) if t):
            special |= {eos: special.get(eos)} if eos else {}
            fields = fields | {"eos": max(ends, key=len)}
            tell(f"note: eos is {fields['eos']}, so that a model stops where its turn ends")
        return fields | {"special_tokens": special} if special else fields


def read_chat_template(path: Path) -> ChatTemplate:
    from ..formats.chat_templates import literals

    # Jinja makes each line end a line feed, and so does transformers when it reads the saved file.
    text = re.sub("\r\n?", "\n", decode_text(read_limited(path), path))
    with blame_file(path, "cannot be used: {}"):
        if not re.search(r"\{[{%].*\bmessages\b", text, re.DOTALL) or re.match(r'\s*\{\s*"', text):
            raise ValueError("it must be a Jinja template that reads `messages`, and nothing else")
        written, chats = literals(text), _rendered_chats(text)
    tokens = dict.fromkeys(_CONTROL_TOKEN.findall("\n".join([*chats, *written])))
    return ChatTemplate(text, tuple(tokens), chats[0].rpartition(_ANSWER)[2].strip())


def _rendered_chats(template: str) -> list[str]:
    """It may build tokens from the roles. A role that it refuses is left out."""
    import jinja2
    from transformers.utils.chat_template_utils import render_jinja_template

    chats: list[str] = []
    for roles in (["user"], ["system", "user"], ["user", "assistant", "tool"]):
        messages = [{"role": role, "content": "a"} for role in roles]
        messages.append({"role": "assistant", "content": _ANSWER})
        try:
            chats += render_jinja_template(
                [messages], chat_template=template, bos_token="", eos_token=_EOS
            )[0][0:1]
        except jinja2.TemplateError as error:
            if not chats:
                raise ValueError(f"it fails on a question and its answer: {error}") from None
    return chats
