"""What one call asks for."""

from typing import Any, NamedTuple

from ..core.config import SEQUENCES, Template, templates
from ..core.engine import Engine
from ..core.plan import Recognize
from .inputs import Inputs
from .marking import Marks
from .truncation import Truncation


class Padding(NamedTuple):
    length: int | None  # None for that of the longest row.
    multiple: int | None
    side: str
    id: int
    token_type: int

    def fillers(self) -> dict[str, int]:
        """What pads each column of numbers."""
        masks = {"attention_mask": 0, "special_tokens_mask": 1}
        return {"input_ids": self.id, "token_type_ids": self.token_type, **masks}

    def target(self, longest: int) -> int:
        length = longest if self.length is None else self.length
        return length + -length % self.multiple if self.multiple else length


class Request(NamedTuple):
    """It holds its own engine, so a swap on another thread cannot change it midway."""

    engine: Engine
    inputs: Inputs = Inputs((), None, False, False)
    marks: Marks | None = None  # Where the texts are chats that have their typed tokens marked.
    recognize: int = Recognize.ALL
    add_special_tokens: bool = True
    truncation: Truncation | None = None
    padding: Padding | None = None
    trim_offsets: bool = False

    @property
    def options(self) -> tuple[Any, ...]:
        """The fields after `marks`, which depend on neither the engine nor the texts."""
        return self[3:]

    def template(self, *, pair: bool) -> Template:
        config = self.engine.definition.config
        items: Template = templates(config)[1] if pair else config.template  # type: ignore[assignment]
        return items if self.add_special_tokens else tuple(i for i in items if i[0] in SEQUENCES)
