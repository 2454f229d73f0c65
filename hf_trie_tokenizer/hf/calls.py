"""The part of `TrieTokenizer` that turns text into model inputs.

A call reads the state, finds the `ResolvedCall` for its keywords there, and runs it on its texts.
"""

import copy
import functools
import inspect
import numbers
from types import NoneType
from typing import Any

from transformers import PreTrainedTokenizerBase
from transformers.utils.generic import PaddingStrategy, TensorType

from ..core.config import SEQUENCES, templates
from . import compat
from . import padding as pads
from .base import TrieBase
from .keywords import check_call_keywords
from .marks import Marks
from .options import KEYWORDS, Settings, resolve
from .resolved import ResolvedCall
from .state import State
from .tensors import convert_to_tensors

_MOST_CALLS = 256  # So many resolved calls are kept, for loops that pass ever new lengths.
_IMMUTABLE = (str, numbers.Number, NoneType, Marks)
_ONLY_IDS = {"return_attention_mask": False, "return_token_type_ids": False}
_STOCK = PreTrainedTokenizerBase


class TrieCalls(TrieBase):
    trim_offsets: bool | None

    @functools.wraps(_STOCK.__call__)
    def __call__(self, text: Any = None, text_pair: Any = None, *args: Any, **keywords: Any) -> Any:
        state = self._trie_state
        try:
            call = state.calls.get(tuple(keywords.items()))
        except TypeError:  # A value has no hash, as a list of targets has not.
            call = None
        # The list of input names is the one setting that can change without an assignment.
        if call and not args and call.input_names == self.model_input_names:
            return call.run(self, text, text_pair)
        if self._has_hooks:
            return _STOCK.__call__(self, text, text_pair, *args, **keywords)
        return self._call_under(state, text, text_pair, _by_name(_STOCK.__call__, args, keywords))

    def _call_under(self, state: State, text: Any, text_pair: Any, keywords: dict[str, Any]) -> Any:
        """Serves any call of a tokenizer that has no hooks, targets included."""
        target, target_pair = (
            keywords.pop("text_target", None),
            keywords.pop("text_pair_target", None),
        )
        target_length = keywords.pop("max_target_length", None)
        keywords |= keywords.pop("tokenizer_kwargs", None) or {}
        call = self._resolved_call(state, keywords)
        if target is None:
            return call.run(self, text, text_pair)
        for_target = call
        if target_length is not None:
            # The strategies are those of the call, which its `max_length` can turn on or off.
            cut = call.options.truncation
            lengths = {"max_length": target_length, "truncation": cut.strategy if cut else False}
            if not call.options.padding:
                lengths["padding"] = False
            for_target = self._resolved_call(state, keywords | lengths)
        if text is None:
            return for_target.run(self, target, target_pair)
        encoded = call.run(self, text, text_pair)
        encoded["labels"] = for_target.ids(self, target, target_pair)
        return encoded

    @functools.wraps(_STOCK.encode)
    def encode(self, text: Any, text_pair: Any = None, *args: Any, **keywords: Any) -> Any:
        state = self._trie_state
        try:
            call = state.calls.get(("ids", *keywords.items()))
        except TypeError:
            call = None
        if not call or args:
            if self._has_hooks:
                return _STOCK.encode(self, text, text_pair, *args, **keywords)
            call = self._resolved_call(
                state, _by_name(_STOCK.encode, args, keywords), only_ids=True
            )
        return call.ids(self, text, text_pair)

    def _resolved_call(
        self, state: State, keywords: dict[str, Any], *, only_ids: bool = False
    ) -> ResolvedCall:
        """Gives the call that these keywords make under `state`, and keeps it there."""
        key: object = ("ids", *keywords.items()) if only_ids else tuple(keywords.items())
        # Calls that have hooks to run are kept under keys that `__call__` and `encode` never try.
        key = ("hooked", key) if self._has_hooks else key
        try:
            call: ResolvedCall | None = state.calls.get(key)
        except TypeError:
            call = None
        if call and not self._has_hooks and call.input_names == self.model_input_names:
            return call
        settings = self._call_settings(state)
        if call and call.settings == settings:
            return call

        known = {name: value for name, value in keywords.items() if name in KEYWORDS}
        check_call_keywords(self, {name: keywords[name] for name in keywords if name not in known})
        options = resolve(state.engine, settings, **(known | _ONLY_IDS if only_ids else known))
        call = ResolvedCall(state.engine, settings, options)
        if known == keywords and all(isinstance(value, _IMMUTABLE) for value in known.values()):
            if len(state.calls) >= _MOST_CALLS:
                state.calls.clear()
            state.calls[key] = call
        return call

    def _call_settings(self, state: State) -> Settings:
        return Settings(
            pad_token=state.named["pad_token"],
            pad_token_type_id=self.pad_token_type_id,
            model_input_names=copy.copy(self.model_input_names),
            model_max_length=self.model_max_length,
            padding_side=self.padding_side,
            truncation_side=self.truncation_side,
            split_special_tokens=self.split_special_tokens,
            trim_offsets=self.trim_offsets,
        )

    def tokenize(
        self, text: Any, pair: Any = None, add_special_tokens: bool = False, **kwargs: Any
    ) -> list[str]:
        """The names of the tokens of one text. The core calls this `encode`."""
        state = self._trie_state
        keywords = {"add_special_tokens": add_special_tokens, "verbose": False, **kwargs}
        if self._has_hooks:
            ids = _STOCK.encode(self, text, pair, **keywords)
        else:
            ids = self._resolved_call(state, keywords, only_ids=True).ids(self, text, pair)
        names: Any = state.names
        return [names[id_] for id_ in (ids[0] if ids and isinstance(ids[0], list) else ids)]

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
        keywords = {
            "padding": padding,
            "max_length": max_length,
            "pad_to_multiple_of": pad_to_multiple_of,
            "padding_side": padding_side,
            "return_attention_mask": return_attention_mask,
            "return_tensors": return_tensors,
            "verbose": verbose,
        }
        columns = pads.as_columns(encoded_inputs)
        is_ours = columns and self.model_input_names[0] == "input_ids"
        if not is_ours or (padded := self._padded_columns(columns, dict(keywords))) is None:
            return super().pad(encoded_inputs, **keywords)  # type: ignore[arg-type]
        columns, tensors = padded
        encoded = compat.batch_encoding(columns, None, None)
        if tensors:
            convert_to_tensors(encoded, tensors)
        return encoded

    def _padded_columns(
        self, columns: Any, keywords: dict[str, Any]
    ) -> tuple[Any, str | None] | None:
        """Gives the padded columns and their kind of tensor, or None for transformers to pad."""
        is_row = not keywords["return_tensors"] and pads.is_one_row(columns)
        if not is_row and not pads.is_batch(columns):
            return None
        is_packed = not is_row and pads.is_packed(columns)
        if not is_packed and (self._has_hooks or not (is_row or pads.are_lists(columns))):
            return None
        pads_to_longest = keywords["padding"] in (True, "longest")
        if is_packed and pads_to_longest and pads.are_even(columns, keywords["pad_to_multiple_of"]):
            keywords.update(padding=False, max_length=None)  # So no padding token is needed.

        keywords["truncation"] = False
        options = self._resolved_call(self._trie_state, keywords).options
        rule, tensors = options.padding, options.tensors
        if is_packed:
            return pads.pad_packed(columns, rule, keywords["return_attention_mask"], tensors)
        if not rule:
            return None
        if "attention_mask" in options.names and "attention_mask" not in columns:
            ids = columns["input_ids"]
            columns["attention_mask"] = (
                [1] * len(ids) if is_row else [[1] * len(row) for row in ids]
            )
        if is_row:
            return pads.pad_one_row(columns, rule), None
        return pads.pad_columns(columns, rule, tensors), tensors

    def _with_padded_offsets(self, row: Any, side: str | None) -> Any:
        """transformers pads every column of a row but this one."""
        if (offsets := row.get("offset_mapping")) is not None:
            missing = len(row[self.model_input_names[0]]) - len(offsets)
            row["offset_mapping"] = pads.pad_row(
                offsets, (0, 0), missing, side or self.padding_side
            )
        return row

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self._trie_state.template_sizes[1 if pair else 0]

    def _through_template(self, first: list[int], second: list[int] | None) -> list[Any]:
        """Gives the id, the token type and the special tokens' mask of each token of a row."""
        engine, texts = (
            self._trie_state.engine,
            dict(zip(SEQUENCES, (first, second or []), strict=True)),
        )
        return [
            (id_, token_type, int(item not in texts))
            for item, token_type in templates(engine.definition.config)[second is not None]
            for id_ in (texts[item] if item in texts else [engine.added_ids[item]])
        ]

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [id_ for id_, _, _ in self._through_template(token_ids_0, token_ids_1)]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [token_type for _, token_type, _ in self._through_template(token_ids_0, token_ids_1)]

    def get_special_tokens_mask(
        self,
        token_ids_0: list[int],
        token_ids_1: list[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        if not already_has_special_tokens:
            return [mask for _, _, mask in self._through_template(token_ids_0, token_ids_1)]
        if token_ids_1 is not None:
            raise ValueError("ids that already have their special tokens are one sequence, not two")
        special = set(self.all_special_ids)
        ids = token_ids_0.tolist() if hasattr(token_ids_0, "tolist") else map(int, token_ids_0)
        return [1 if id_ in special else 0 for id_ in ids]


def _by_name(method: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """Adds the arguments that follow the two texts to the keywords, under transformers' names."""
    if not args:
        return keywords
    given = _signature(method).bind(None, None, None, *args, **keywords).arguments
    _, _, _, *options = given.items()
    return {name: value for name, value in options if name != "kwargs"} | keywords


_signature = functools.cache(inspect.signature)
