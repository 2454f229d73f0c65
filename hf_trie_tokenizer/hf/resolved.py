"""A call with its options resolved, and kept: resolving takes longer than encoding a sentence."""

import contextlib
import dataclasses
import operator
import weakref
from collections.abc import Callable
from typing import Any

from transformers import BatchEncoding

from ..core.engine import Engine
from ..tokenizer import engine_of
from . import compat
from .encodings import LazyEncodings
from .inputs import Inputs
from .layout import Layout
from .marking import Marks
from .outputs import as_tensor, shape_rows
from .plain import PlainRows
from .request import Request
from .sequences import encode_sequences

# The keywords that `ResolvedCall` accounts for. A call with any other is resolved every time.
KEPT_KEYWORDS = frozenset(
    {"add_special_tokens", "split_special_tokens", "is_split_into_words", "verbose"}
    | {"padding", "pad_to_multiple_of", "padding_side", "truncation", "max_length", "stride"}
    | {"return_tensors", "return_token_type_ids", "return_attention_mask", "return_length"}
    | {"return_special_tokens_mask", "return_offsets_mapping", "return_overflowing_tokens"}
)
_MOST_KEPT = 256
# Not on the tokenizers: `datasets` hashes their attributes, so none may appear lazily.
_KEPT = weakref.WeakKeyDictionary[Engine, dict[object, "ResolvedCall"]]()
# All of a tokenizer that resolving reads, in one step that no other thread can come between.
_read_state = operator.attrgetter(
    *("_core", *compat.TOKEN_STATE, "model_input_names", "__class__", "model_max_length"),
    *("padding_side", "truncation_side", "split_special_tokens", "trim_offsets"),
)


@dataclasses.dataclass(slots=True)
class ResolvedCall:
    options: tuple[Any, ...]  # Those of a `Request`.
    names: list[str]  # Of the columns.
    tensors: str | None
    are_words: bool
    overflow: bool
    with_length: bool
    warns_above: float  # The length from which a row is worth transformers' warning.
    verbose: bool
    can_be_plain: bool
    _plain: PlainRows | None = None

    def __call__(
        self,
        tokenizer: Any,
        engine: Engine,
        inputs: Inputs,
        marks: Marks | None,
        for_masks: bool,
    ) -> BatchEncoding[Any]:
        request, tensors = Request(engine, inputs, marks, *self.options), self.tensors
        if self.can_be_plain and not (inputs.seconds or marks):
            plain = self._plain = self._plain or PlainRows(
                request, self.names, tensors in ("np", "pt")
            )
            made, longest = plain.columns(engine, inputs.firsts)
            if tensors == "pt" and type(made[0]) is not list:
                made = [as_tensor(column, tensors) for column in made]
            columns = dict(zip(self.names, made))  # noqa: B905 (a keyword slows it down)
        else:
            columns, longest = self._general_columns(request)
        rows = columns["input_ids"]
        if longest > self.warns_above:
            compat.warn_of_length(tokenizer, longest, self.verbose)
        encodings = LazyEncodings(request, len(rows), self.overflow, for_masks)
        if not (inputs.is_batched or tensors or self.overflow):
            columns = {name: column[0] for name, column in columns.items()}
        if self.with_length:
            columns["length"] = list(map(len, rows))
        is_pair = inputs.seconds is not None and inputs.seconds[0] is not None
        encoded = compat.batch_encoding(columns, encodings, 1 + is_pair)
        if tensors and list in map(type, columns.values()):
            encoded.convert_to_tensors(tensors)
        return encoded

    def _general_columns(self, request: Request) -> tuple[dict[str, Any], int]:
        """With a row for each window."""
        want_offsets = "offset_mapping" in self.names
        sequences = encode_sequences(request, overflow=self.overflow, want_offsets=want_offsets)
        layout = Layout(request, sequences, overflow=self.overflow)
        columns = {
            name: shape_rows(getattr(layout, name)(), layout.bounds, self.tensors)
            for name in self.names
        }
        if self.overflow:
            columns["overflow_to_sample_mapping"] = layout.samples.tolist()
        return columns, int(layout.lengths.max(initial=0))


def recall(
    tokenizer: Any, method: object, keywords: dict[str, Any]
) -> tuple[Engine, ResolvedCall | None]:
    """The tokenizer's engine, and what the same keywords came to when it was last in this state."""
    engine, key = _key(tokenizer, method, keywords)
    try:
        return engine, _KEPT[engine].get(key)
    except (KeyError, TypeError):  # The second is for a value that has no hash.
        return engine, None


def keeper(
    snapshot: Any, method: object, keywords: dict[str, Any]
) -> Callable[[ResolvedCall], None]:
    engine, key = _key(snapshot, method, keywords)

    def keep(call: ResolvedCall) -> None:
        if len(kept := _KEPT.setdefault(engine, {})) >= _MOST_KEPT:
            kept.clear()
        with contextlib.suppress(TypeError):
            kept[key] = call

    return keep


def _key(tokenizer: Any, method: object, keywords: dict[str, Any]) -> tuple[Engine, object]:
    core, tokens, pad_type, names, *others = _read_state(tokenizer)
    # The types count, because True equals 1, and transformers tells them apart.
    given = (*keywords.items(), *map(type, keywords.values()))
    return engine_of(core), (method, given, str(tokens["pad_token"]), pad_type, *others, *names)
