"""Implements the methods of `TrieTokenizer` that turn text into model inputs.

Each method reads the tokenizer's `State`, looks up the `ResolvedCall` that is cached there for its
keywords, and runs that on its texts. So the keywords are checked and interpreted only once.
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
from . import padding as column_padding
from .base import TrieBase
from .keywords import check_call_keywords
from .marks import Marks
from .options import KEYWORDS, Settings, resolve
from .resolved import ResolvedCall
from .state import State
from .tensors import convert_to_tensors

# The cache is emptied at this size, so that a loop that keeps changing `max_length` cannot fill
# memory.
_MAX_CACHED_CALLS = 256
_IMMUTABLE_TYPES = (str, numbers.Number, NoneType, Marks)
_ONLY_IDS = {"return_attention_mask": False, "return_token_type_ids": False}
_STOCK = PreTrainedTokenizerBase


class TrieCalls(TrieBase):
    """Adds `__call__`, `encode`, `tokenize`, `pad` and the template methods to `TrieBase`."""

    trim_offsets: bool | None

    @functools.wraps(_STOCK.__call__)
    def __call__(self, text: Any = None, text_pair: Any = None, *args: Any, **keywords: Any) -> Any:
        state = self._trie_state
        try:
            call = state.calls.get(tuple(keywords.items()))
        except TypeError:  # A keyword's value is unhashable, such as a list in `text_target`.
            call = None
        # Assigning to an attribute empties the cache. `model_input_names` is compared as well,
        # because it is a list that the user can change in place.
        if call and not args and call.input_names == self.model_input_names:
            return call.run(self, text, text_pair)
        if self._has_hooks:
            return _STOCK.__call__(self, text, text_pair, *args, **keywords)
        return self._call_with_state(
            state, text, text_pair, _args_as_keywords(_STOCK.__call__, args, keywords)
        )

    def _call_with_state(
        self, state: State, text: Any, text_pair: Any, keywords: dict[str, Any]
    ) -> Any:
        """Runs a call of a tokenizer without hooks, and encodes any `text_target` as well.

        The call uses the given `state` throughout, and may modify `keywords`.
        """
        target = keywords.pop("text_target", None)
        target_pair = keywords.pop("text_pair_target", None)
        target_length = keywords.pop("max_target_length", None)
        keywords |= keywords.pop("tokenizer_kwargs", None) or {}
        call = self._resolved_call(state, keywords)
        if target is None:
            return call.run(self, text, text_pair)
        target_call = call
        if target_length is not None:
            # The targets get their own length but the strategies of the inputs. Those are passed
            # explicitly, since a different `max_length` could turn them on or off.
            truncation = call.options.truncation
            lengths = {
                "max_length": target_length,
                "truncation": truncation.strategy if truncation else False,
            }
            if not call.options.padding:
                lengths["padding"] = False
            target_call = self._resolved_call(state, keywords | lengths)
        if text is None:
            return target_call.run(self, target, target_pair)
        encoded = call.run(self, text, text_pair)
        encoded["labels"] = target_call.ids(self, target, target_pair)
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
                state, _args_as_keywords(_STOCK.encode, args, keywords), only_ids=True
            )
        return call.ids(self, text, text_pair)

    def _resolved_call(
        self, state: State, keywords: dict[str, Any], *, only_ids: bool = False
    ) -> ResolvedCall:
        """Returns the `ResolvedCall` for `keywords`, from the cache in `state` if it is there.

        With `only_ids`, the call returns no attention mask and no token types. A new call is cached
        only if every keyword is known and has an immutable value. So an unknown keyword is checked,
        and warned about, each time.
        """
        key: object = ("ids", *keywords.items()) if only_ids else tuple(keywords.items())
        # With hooks, use a key that the lookups in `__call__` and `encode` never try, because a hit
        # there would skip the hooks.
        key = ("hooked", key) if self._has_hooks else key
        try:
            call: ResolvedCall | None = state.calls.get(key)
        except TypeError:
            call = None
        if call and not self._has_hooks and call.input_names == self.model_input_names:
            return call
        # A subclass may compute a setting in a property, so compare the settings' current values.
        settings = self._call_settings(state)
        if call and call.settings == settings:
            return call

        known = {name: value for name, value in keywords.items() if name in KEYWORDS}
        check_call_keywords(self, {name: keywords[name] for name in keywords if name not in known})
        options = resolve(state.engine, settings, **(known | _ONLY_IDS if only_ids else known))
        call = ResolvedCall(state.engine, settings, options)
        if known == keywords and all(
            isinstance(value, _IMMUTABLE_TYPES) for value in known.values()
        ):
            if len(state.calls) >= _MAX_CACHED_CALLS:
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
        """Returns the names of a text's tokens. The core's equivalent is `Tokenizer.encode`."""
        state = self._trie_state
        keywords = {"add_special_tokens": add_special_tokens, "verbose": False, **kwargs}
        if self._has_hooks:
            ids = _STOCK.encode(self, text, pair, **keywords)
        else:
            ids = self._resolved_call(state, keywords, only_ids=True).ids(self, text, pair)
        names: Any = state.names
        if ids and isinstance(ids[0], list):
            ids = ids[0]  # As in the stock class, only the first row is returned.
        return [names[id_] for id_ in ids]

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
        """Pads encoded inputs as transformers' `pad` does, but faster if they are lists.

        It also pads `offset_mapping`, and keeps the documents of a packed row apart.
        """
        keywords = {
            "padding": padding,
            "max_length": max_length,
            "pad_to_multiple_of": pad_to_multiple_of,
            "padding_side": padding_side,
            "return_attention_mask": return_attention_mask,
            "return_tensors": return_tensors,
            "verbose": verbose,
        }
        columns = column_padding.as_columns(encoded_inputs)
        has_input_ids = columns and self.model_input_names[0] == "input_ids"
        if not has_input_ids or (padded := self._padded_columns(columns, dict(keywords))) is None:
            return super().pad(encoded_inputs, **keywords)  # type: ignore[arg-type]
        columns, tensors = padded
        encoded = compat.batch_encoding(columns, None, None)
        if tensors:
            convert_to_tensors(encoded, tensors)
        return encoded

    def _padded_columns(
        self, columns: Any, keywords: dict[str, Any]
    ) -> tuple[Any, str | None] | None:
        """Returns the padded columns, and the kind of tensor that they should be converted to.

        Returns None for inputs that are left to transformers' own `pad`.
        """
        is_row = not keywords["return_tensors"] and column_padding.is_one_row(columns)
        if not is_row and not column_padding.is_batch(columns):
            return None
        is_packed = not is_row and column_padding.is_packed(columns)
        if not is_packed and (self._has_hooks or not (is_row or column_padding.are_lists(columns))):
            return None
        pads_to_longest = keywords["padding"] in (True, "longest")
        if (
            is_packed
            and pads_to_longest
            and column_padding.are_equally_long(columns, keywords["pad_to_multiple_of"])
        ):
            # The rows are equally long already, so do not require a padding token.
            keywords.update(padding=False, max_length=None)

        keywords["truncation"] = False
        options = self._resolved_call(self._trie_state, keywords).options
        rule, tensors = options.padding, options.tensors
        if is_packed:
            return column_padding.pad_packed(
                columns, rule, keywords["return_attention_mask"], tensors
            )
        if not rule:
            return None
        if "attention_mask" in options.names and "attention_mask" not in columns:
            ids = columns["input_ids"]
            columns["attention_mask"] = (
                [1] * len(ids) if is_row else [[1] * len(row) for row in ids]
            )
        if is_row:
            return column_padding.pad_one_row(columns, rule), None
        return column_padding.pad_columns(columns, rule, tensors), tensors

    def _with_padded_offsets(self, row: Any, side: str | None) -> Any:
        """Pads the `offset_mapping` of a row that transformers has padded, since it skips that."""
        if (offsets := row.get("offset_mapping")) is not None:
            missing = len(row[self.model_input_names[0]]) - len(offsets)
            row["offset_mapping"] = column_padding.pad_row(
                offsets, (0, 0), missing, side or self.padding_side
            )
        return row

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self._trie_state.template_sizes[1 if pair else 0]

    def _apply_template(self, first: list[int], second: list[int] | None) -> list[Any]:
        """Puts the template's special tokens around the ids of one text or of a pair.

        Returns a tuple for each token: its id, its token type, and 1 if the template added it or
        else 0.
        """
        engine = self._trie_state.engine
        texts = dict(zip(SEQUENCES, (first, second or []), strict=True))
        return [
            (id_, token_type, int(item not in texts))
            for item, token_type in templates(engine.definition.config)[second is not None]
            for id_ in (texts[item] if item in texts else [engine.added_ids[item]])
        ]

    def build_inputs_with_special_tokens(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [id_ for id_, _, _ in self._apply_template(token_ids_0, token_ids_1)]

    def create_token_type_ids_from_sequences(
        self, token_ids_0: list[int], token_ids_1: list[int] | None = None
    ) -> list[int]:
        return [token_type for _, token_type, _ in self._apply_template(token_ids_0, token_ids_1)]

    def get_special_tokens_mask(
        self,
        token_ids_0: list[int],
        token_ids_1: list[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        if not already_has_special_tokens:
            return [mask for _, _, mask in self._apply_template(token_ids_0, token_ids_1)]
        if token_ids_1 is not None:
            raise ValueError("ids that already have their special tokens are one sequence, not two")
        special = set(self.all_special_ids)
        ids = token_ids_0.tolist() if hasattr(token_ids_0, "tolist") else map(int, token_ids_0)
        return [1 if id_ in special else 0 for id_ in ids]


def _args_as_keywords(
    method: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Returns `keywords` plus the positional `args`, named after the parameters of `method`.

    `args` holds the arguments that follow `self` and the two texts.
    """
    if not args:
        return keywords
    given = _signature(method).bind(None, None, None, *args, **keywords).arguments
    _, _, _, *options = given.items()
    return {name: value for name, value in options if name != "kwargs"} | keywords


_signature = functools.cache(inspect.signature)
