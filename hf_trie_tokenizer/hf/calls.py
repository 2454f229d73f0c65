"""The part of `TrieTokenizer` that turns text into model inputs, and ids back into text."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

from transformers import BatchEncoding, PreTrainedTokenizer, TokenizersBackend
from transformers.tokenization_utils_base import TruncationStrategy
from transformers.utils.generic import PaddingStrategy, TensorType

from ..core.config import templates
from ..core.engine import Engine, is_one_id
from ..core.plan import Recognize
from ..tokenizer import Tokenizer, engine_of
from .inputs import Inputs, read_inputs
from .keywords import check_call_keywords
from .layout import Layout
from .marking import Marker, Marks, with_our_marks
from .padding import are_even, are_lists, as_columns, is_packed, pad_columns, pad_packed, pad_row
from .plain import cuts_plainly
from .request import Padding, Request
from .resolved import KEPT_KEYWORDS, ResolvedCall, keeper, recall
from .sequences import numbered_sequences
from .snapshots import on_snapshot
from .truncation import Truncation
from .twin import refuse_edits


class TrieCalls(PreTrainedTokenizer, TokenizersBackend):  # type: ignore[misc]
    """Replaces each path on which the base class loops over tokens.

    The second base is for scripts that test for `PreTrainedTokenizerFast` before they use offsets.
    """

    _core: Tokenizer
    trim_offsets: bool | None
    # `apply_chat_template` sets these on its snapshot.
    _marker: Marker | None = None
    _makes_masks = False

    @property
    def _engine(self) -> Engine:
        return engine_of(self._core)

    @functools.wraps(PreTrainedTokenizer.__call__)
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        recalled = self._recalled("__call__", args, kwargs)
        return self._resolving("__call__", args, kwargs) if recalled is None else recalled

    @functools.wraps(PreTrainedTokenizer.encode)
    def encode(self, /, *args: Any, **kwargs: Any) -> Any:
        recalled = self._recalled("encode", args, kwargs)
        return (
            self._resolving("encode", args, kwargs) if recalled is None else recalled["input_ids"]
        )

    def _recalled(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The result, if these options have been resolved before. Otherwise None."""
        engine, call = recall(self, method, kwargs)
        if call is None or not 0 < len(args) <= 2 or args[0] is None:
            return None
        refuse_edits(self)
        inputs = read_inputs(args[0], args[1] if len(args) > 1 else None, call.are_words)
        return call(self, engine, inputs, None, self._makes_masks)

    @on_snapshot
    def _resolving(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """The base class sorts out the options, and hands them to `_encode_plus`."""
        if len(args) <= 2 and kwargs.keys() <= KEPT_KEYWORDS and not _has_own_hooks(type(self)):
            kwargs = kwargs | {"_keep": keeper(self, method, kwargs)}
        return getattr(PreTrainedTokenizer, method)(self, *args, **kwargs)

    def _encode_plus(  # type: ignore[override]
        self,
        text: Any,
        text_pair: Any = None,
        add_special_tokens: bool = True,
        padding_strategy: PaddingStrategy = PaddingStrategy.DO_NOT_PAD,
        truncation_strategy: TruncationStrategy = TruncationStrategy.DO_NOT_TRUNCATE,
        max_length: int | None = None,
        stride: int = 0,
        is_split_into_words: bool = False,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_tensors: str | TensorType | None = None,
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_overflowing_tokens: bool = False,
        return_special_tokens_mask: bool = False,
        return_offsets_mapping: bool = False,
        return_length: bool = False,
        verbose: bool = True,
        split_special_tokens: bool | None = None,
        sanitize_control_tokens: bool | None = False,
        max_target_length: int | None = None,  # `__call__` has used it already.
        _keep: Callable[[ResolvedCall], None] | None = None,
        **unknown: Any,
    ) -> BatchEncoding[Any]:
        engine, inputs = engine_of(self._core), read_inputs(text, text_pair, is_split_into_words)
        if unknown:
            check_call_keywords(self, unknown)
        marks = None
        if sanitize_control_tokens:
            inputs, marks = self._marked(inputs)
        if split_special_tokens is None:
            split_special_tokens = self.split_special_tokens
        truncation = None
        if max_length is not None and truncation_strategy != TruncationStrategy.DO_NOT_TRUNCATE:
            side = _checked_side(self.truncation_side, "truncation_side")
            truncation = Truncation(truncation_strategy.value, min(max_length, 2**62), stride, side)
        has_mask = engine.definition.config.mask is not None
        request = Request(
            engine,
            inputs,
            marks,
            Recognize.ORDINARY if split_special_tokens else Recognize.ALL,
            add_special_tokens,
            truncation,
            self._padding(engine, padding_strategy, max_length, pad_to_multiple_of, padding_side),
            has_mask if self.trim_offsets is None else self.trim_offsets,
        )
        names = ["input_ids"]
        if self._returns("token_type_ids", return_token_type_ids):
            names.append("token_type_ids")
        if self._returns("attention_mask", return_attention_mask):
            names.append("attention_mask")
        if return_special_tokens_mask:
            names.append("special_tokens_mask")
        if return_offsets_mapping:
            names.append("offset_mapping")
        needs_layout = is_split_into_words or return_overflowing_tokens or return_offsets_mapping
        call = ResolvedCall(
            request.options,
            names,
            tensors=TensorType(return_tensors).value if return_tensors else None,
            are_words=is_split_into_words,
            overflow=return_overflowing_tokens,
            with_length=return_length,
            warns_above=self.model_max_length if max_length is None else math.inf,
            verbose=verbose,
            can_be_plain=cuts_plainly(truncation) and not needs_layout,
        )
        if _keep:
            _keep(call)
        return call(self, engine, inputs, marks, self._makes_masks)

    def _marked(self, inputs: Inputs) -> tuple[Inputs, Marks | None]:
        if self._marker:
            return inputs, self._marker.marks()
        if inputs.are_words or inputs.seconds:
            raise ValueError("sanitize_control_tokens is for chats, not for pairs or split words")
        chats = tuple(with_our_marks(str(chat)) for chat in inputs.firsts)
        return inputs._replace(firsts=chats), Marks(tuple(self._engine.added_ids))

    def _returns(self, name: str, asked: bool | None) -> bool:
        return name in self.model_input_names if asked is None else asked

    def _padding(
        self,
        engine: Engine,
        strategy: PaddingStrategy,
        length: int | None,
        multiple: int | None,
        side: str | None,
    ) -> Padding | None:
        if strategy == PaddingStrategy.DO_NOT_PAD:
            return None
        pad_id = engine.find(self.pad_token)
        if pad_id is None:
            raise ValueError(
                f"the padding token {self.pad_token!r} is not in the vocabulary; "
                "add it with add_special_tokens"
            )
        length = length if strategy == PaddingStrategy.MAX_LENGTH else None
        side = _checked_side(side or self.padding_side, "padding_side")
        return Padding(length, multiple, side, pad_id, self.pad_token_type_id)

    def _encode_without_added_tokens(self, text: str) -> list[int]:
        return self._engine.encode_lists((text,), Recognize.NONE)[0]

    @on_snapshot
    def tokenize(
        self, text: Any, pair: Any = None, add_special_tokens: bool = False, **kwargs: Any
    ) -> list[str]:
        """The names of the tokens of one text. The core calls this `encode`."""
        options = {"return_attention_mask": False, "verbose": False} | kwargs
        encoded = self(text, pair, add_special_tokens=add_special_tokens, **options)
        ids = encoded["input_ids"]
        names: Any = self._engine.names.names
        return [names[id_] for id_ in (ids[0] if ids and isinstance(ids[0], list) else ids)]

    @on_snapshot
    def pad(
        self,
        encoded_inputs: Any,
        padding: bool | str | PaddingStrategy = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        padding_side: str | None = None,
        return_attention_mask: bool | None = None,
        return_tensors: str | TensorType | None = None,
        verbose: bool = True,
    ) -> Any:
        """As in the base class, but faster on lists, and right for offsets and packed rows."""
        columns = as_columns(encoded_inputs) if self.model_input_names[0] == "input_ids" else None
        if columns and ((packed := is_packed(columns)) or are_lists(columns)):
            if packed and padding in (True, "longest") and are_even(columns, pad_to_multiple_of):
                padding, max_length = False, None  # So no padding token is needed.
            strategy, _, length, _ = self._get_padding_truncation_strategies(  # type: ignore[no-untyped-call]
                padding=padding, max_length=max_length, verbose=verbose
            )
            rule = self._padding(self._engine, strategy, length, pad_to_multiple_of, padding_side)
            tensors = TensorType(return_tensors).value if return_tensors else None
            if packed:
                return pad_packed(columns, rule, return_attention_mask, tensors)
            if rule:
                if "attention_mask" not in columns and self._returns(
                    "attention_mask", return_attention_mask
                ):
                    columns["attention_mask"] = [[1] * len(row) for row in columns["input_ids"]]
                return BatchEncoding(pad_columns(columns, rule, tensors), tensor_type=tensors)
        return super().pad(
            *(encoded_inputs, padding, max_length, pad_to_multiple_of, padding_side),
            *(return_attention_mask, return_tensors, verbose),
        )

    def _pad(self, encoded_inputs: Any, *args: Any, **kwargs: Any) -> Any:
        padded = super()._pad(encoded_inputs, *args, **kwargs)
        if (offsets := padded.get("offset_mapping")) is not None:
            missing = len(padded[self.model_input_names[0]]) - len(offsets)
            padded["offset_mapping"] = pad_row(
                offsets, (0, 0), missing, kwargs.get("padding_side") or self.padding_side
            )
        return padded

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, **kwargs: Any) -> Any:
        """The text of ids, or a list of texts for rows of them. Skips unknown ids, such as -100."""
        if isinstance(token_ids, Mapping):
            token_ids = token_ids["input_ids"]
        if _is_batch(token_ids):
            return self.batch_decode(token_ids, skip_special_tokens, **kwargs)
        return self._decode(token_ids, skip_special_tokens, **kwargs)

    @on_snapshot
    def batch_decode(
        self,
        sequences: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> list[str]:
        rows = sequences if _is_batch(sequences) or len(sequences) == 0 else [sequences]
        if hasattr(rows, "detach"):
            rows = rows.detach().cpu().numpy()
        return [
            self._decode(row, skip_special_tokens, clean_up_tokenization_spaces) for row in rows
        ]

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> str:
        if is_one_id(token_ids):
            token_ids = [token_ids]
        engine = self._engine
        data = engine.decode(token_ids, skip_unknown=True, skip_special=bool(skip_special_tokens))
        text = data.decode("utf-8", "replace")
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        return self.clean_up_tokenization(text) if clean_up_tokenization_spaces else text

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return len(templates(self._core.config)[bool(pair)]) - 1 - bool(pair)

    def _layout(self, first: list[int], second: list[int] | None) -> Layout:
        lengths = [len(row) for row in (first, second) if row is not None]
        return Layout(Request(self._engine), numbered_sequences(*lengths))

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        given, row = [*token_ids_0, *(token_ids_1 or ())], self._layout(token_ids_0, token_ids_1)
        return [given[~id_] if id_ < 0 else id_ for id_ in row.input_ids().tolist()]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return list(self._layout(token_ids_0, token_ids_1).token_type_ids().tolist())

    def get_special_tokens_mask(
        self,
        token_ids_0: list[int],
        token_ids_1: list[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        if already_has_special_tokens:
            return super().get_special_tokens_mask(token_ids_0, token_ids_1, True)
        return list(self._layout(token_ids_0, token_ids_1).special_tokens_mask().tolist())


def _has_own_hooks(subclass: type) -> bool:
    """A call that was kept would go around them."""
    hooks = ("_encode_plus", "_get_padding_truncation_strategies")
    return any(getattr(subclass, hook) is not getattr(TrieCalls, hook) for hook in hooks)


def _checked_side(side: str, name: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f'{name} must be "left" or "right", not {side!r}')
    return side


def _is_batch(ids: Any) -> bool:
    if isinstance(ids, (list, tuple)):
        return len(ids) > 0 and (
            isinstance(ids[0], (list, tuple)) or getattr(ids[0], "ndim", 0) > 0
        )
    return getattr(ids, "ndim", 0) > 1 or (
        getattr(ids, "dtype", None) == "O" and _is_batch(list(ids))
    )
