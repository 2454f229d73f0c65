"""Holds every use of a name that is private to transformers.

No private name is looked up until it is needed. So if transformers renames one, a single feature
breaks and the import still works. After an upgrade of transformers, look here first.
`tests/hf/test_compat.py` checks that the private methods and attributes still exist.
"""

import functools
import re
import sys
from types import FrameType, MappingProxyType
from typing import Any, NamedTuple

from transformers import (
    BatchEncoding,
    PreTrainedTokenizer,
    PreTrainedTokenizerBase,
    TokenizersBackend,
)
from transformers.utils import chat_template_utils

AUTO_MODULE = "transformers.models.auto.tokenization_auto"
# A subclass may override the private methods in these two tuples, and they are then called as they
# are in the stock class. Those in the first tuple can change the ids of a text.
HOOKS_FOR_IDS = (
    "_encode_plus",
    "_get_padding_truncation_strategies",
    "_switch_to_input_mode",
    "_switch_to_target_mode",
)
HOOKS_THAT_RUN = (
    *HOOKS_FOR_IDS,
    "_pad",
    "_decode",
    "_add_tokens",
    "_from_pretrained",
    "_upload_modified_files",
)


class PrivateHooks(PreTrainedTokenizer, TokenizersBackend):  # type: ignore[misc]
    """Implements the private methods that transformers calls, by delegating to our own methods.

    It inherits from `TokenizersBackend`, which is also known as `PreTrainedTokenizerFast`, because
    scripts check for that class before they use offsets.
    """

    def _encode_plus(  # type: ignore[override]
        self: Any,
        text: Any,
        text_pair: Any = None,
        add_special_tokens: bool = True,
        padding_strategy: Any = False,
        truncation_strategy: Any = False,
        max_length: int | None = None,
        stride: int = 0,
        **keywords: Any,
    ) -> Any:
        keywords.update(add_special_tokens=add_special_tokens, max_length=max_length, stride=stride)
        keywords.update(padding=padding_strategy, truncation=truncation_strategy)
        return self._resolved_call(self._trie_state, keywords).run(self, text, text_pair)

    def _decode(self: Any, token_ids: Any, *arguments: Any, **keywords: Any) -> Any:
        return self._decode_row(self._trie_state, token_ids, *arguments, **keywords)

    def _pad(self: Any, encoded_inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        padded = super()._pad(encoded_inputs, *arguments, **keywords)
        return self._with_padded_offsets(padded, keywords.get("padding_side"))

    def _add_tokens(self: Any, new_tokens: Any, special_tokens: bool = False) -> Any:
        return self._grow_vocabulary(new_tokens, special_tokens)

    def _set_model_specific_special_tokens(self: Any, special_tokens: Any) -> None:
        self._set_named_tokens(special_tokens)

    def _convert_token_to_id_with_added_voc(self: Any, token: Any) -> Any:
        return self._trie_state.id_of(token)

    _convert_token_to_id = _convert_token_to_id_with_added_voc

    def _convert_id_to_token(self: Any, index: int) -> Any:
        return self._name_for_stop_strings(index)

    def _mark_chat_inputs(
        self: Any,
        chat_template: str,
        conversations: Any,
        tools: Any,
        documents: Any,
        template_kwargs: Any,
        *flags: Any,
    ) -> Any:
        """Marks typed control tokens for a processor, which then renders the template itself."""
        given = chat_template, conversations, tools, documents, self._data_keywords(template_kwargs)
        return self._checked_for_processor(
            chat_template, *super()._mark_chat_inputs(*given, *flags)
        )

    def _get_control_tokens(self: Any, chat_template: str) -> tuple[str, ...]:
        return tuple(sorted(self._chat_rules(self._trie_state, chat_template).tokens.control))

    @property
    def _tokenizer(self: Any) -> Any:  # type: ignore[override]
        return self.backend_tokenizer

    # transformers stores the special tokens in the next two attributes, whereas we store them in
    # the `State`. So each attribute is a read-only view. Its setter accepts only the empty value
    # that transformers' constructor assigns.
    @property
    def _special_tokens_map(self: Any) -> Any:
        added = {token.content: token for token in self.added_tokens_decoder.values()}
        named = self._trie_state.named
        return MappingProxyType({name: added.get(text, text) for name, text in named.items()})

    @_special_tokens_map.setter
    def _special_tokens_map(self, tokens: Any) -> None:
        _refuse_tokens(tokens.values())

    @property
    def _extra_special_tokens(self: Any) -> Any:
        return self._trie_state.extra

    @_extra_special_tokens.setter
    def _extra_special_tokens(self, tokens: Any) -> None:
        _refuse_tokens(tokens)

    @classmethod
    def _from_pretrained(  # type: ignore[override]
        cls: Any, files: dict[str, str | None], name: str, _: Any, *arguments: Any, **keywords: Any
    ) -> Any:
        """Reads the core from the files that transformers has found, and builds the tokenizer.

        The base method is passed no files, so that it does not parse them by its own rules.
        """
        keywords = cls._saved_keywords(name, files.get("trie_file")) | keywords
        return super()._from_pretrained({}, name, {}, *arguments, **keywords)  # type: ignore[no-untyped-call]

    def _upload_modified_files(  # type: ignore[override]
        self: Any, working_dir: str, repo_id: str, files_timestamps: Any, **keywords: Any
    ) -> Any:
        """Uploads the temporary folder in which `push_to_hub` has saved the files and a card."""
        return self._upload_folder(working_dir, repo_id, **keywords)


def _refuse_tokens(tokens: Any) -> None:
    if any(tokens):
        raise AttributeError("to set the special tokens of a TrieTokenizer, use add_special_tokens")


@functools.cache
def private_methods() -> frozenset[str]:
    """Returns the names of the private methods of transformers' tokenizer classes."""
    members = (member for kind in PrivateHooks.__mro__ for member in vars(kind).items())
    return frozenset(
        name for name, value in members if re.match("_[a-z]", name) and callable(value)
    )


@functools.cache
def stock_attributes() -> frozenset[str]:
    """Returns the names of the attributes that transformers' constructor sets."""
    return frozenset(vars(PreTrainedTokenizerBase()))


def batch_encoding(columns: dict[str, Any], encodings: Any, n_sequences: Any) -> BatchEncoding[Any]:
    """Builds a `BatchEncoding` without its constructor, which is as slow as encoding a sentence."""
    encoded: BatchEncoding[Any] = object.__new__(BatchEncoding)
    encoded.data, encoded._encodings, encoded._n_sequences = columns, encodings, n_sequences
    return encoded


def warn_of_length(tokenizer: Any, length: int) -> None:
    """Logs transformers' warning that a row of `length` tokens is too long for the model."""
    if warn := getattr(tokenizer, "_eventual_warn_about_too_long_sequence", None):
        warn(range(length), None, True)


def set_pad_token_type(tokenizer: Any, token_type: int) -> None:
    tokenizer._pad_token_type_id = token_type


def pad_token_type(tokenizer: Any) -> int:
    """Returns the stored token type of padding, even if a subclass overrides the property."""
    return int(vars(tokenizer).get("_pad_token_type_id", 0))


def processor_class(tokenizer: Any) -> Any:
    """Returns the name of the processor class that the tokenizer belongs to, or None."""
    return vars(tokenizer).get("_processor_class")


def stock_marks() -> tuple[str, str]:
    """Returns the two characters that transformers puts around a control token in a chat's data."""
    return chat_template_utils._CONTROL_TOKEN_START, chat_template_utils._CONTROL_TOKEN_END


def normalized_chat(chat: Any) -> Any:
    """Returns a chat's messages in the form in which transformers passes them to a template.

    Older versions of transformers pass the messages on unchanged.
    """
    normalize = getattr(chat_template_utils, "_normalize_chat_messages", None)
    return normalize(chat) if normalize else getattr(chat, "messages", chat)


def forces_tokenizer_class(model_config: dict[str, Any]) -> bool:
    """Returns whether AutoTokenizer ignores the saved `tokenizer_class` for this kind of model.

    For some models, such as Qwen2, it always loads the model's own tokenizer class.
    """
    from transformers.models.auto import tokenization_auto

    names = [str(model_config.get(key)) for key in ("model_type", "model_name")]
    # For most of the listed models it forces the generic `TokenizersBackend`. That is harmless,
    # because this class runs tokenizer.json as it is written.
    forced = tokenization_auto.TOKENIZER_MAPPING_NAMES.get(names[0])
    return forced not in (None, "TokenizersBackend") and any(
        name in tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS for name in names
    )


# `generate` has no public hook that sees its options, so healing reads them from its local
# variables. The alternative, `custom_generate`, either needs `trust_remote_code` or loses the
# tokenizer that stop strings need.
class GenerateCall(NamedTuple):
    """The arguments of a call of `generate` that decide whether it can heal its prompts."""

    is_paged: bool
    has_token_healing: bool
    logits_processors: list[Any]


class RunningGenerate(NamedTuple):
    """What a call of `generate` has prepared by the time that it produces tokens.

    Attributes:
        prompt_length: How many ids each row had when the call began, padding included.
        max_length: The length at which the call stops, the prompt included.
        stopping_criteria: The very list that the call checks after each step. A change to the
            list takes effect in that call.
    """

    prompt_length: int
    max_length: int
    stopping_criteria: list[Any]


def calling_generate() -> GenerateCall | None:
    """Describes the call of `generate` that directly called this function's caller, if one did."""
    frame = sys._getframe(1).f_back
    if frame is None or not _is_generate(frame) or "logits_processor" not in frame.f_locals:
        return None
    variables = frame.f_locals
    return GenerateCall(
        is_paged=variables.get("kwargs", {}).get("cache_implementation") == "paged",
        has_token_healing=bool(getattr(variables.get("generation_config"), "token_healing", False)),
        logits_processors=_flat_processors(variables["logits_processor"] or []),
    )


def running_generate(processor: object) -> RunningGenerate | None:
    """Describes the outermost call of `generate` on the stack that runs this logits processor.

    Assisted decoding runs the same processor in inner calls, whose prompts and length limits are
    those of one draft. The result is None if the processor is called from another loop.
    """
    outermost = None
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if _is_generate(frame):
            variables = frame.f_locals
            if processor in _flat_processors(variables.get("prepared_logits_processor", [])):
                outermost = RunningGenerate(
                    prompt_length=variables["input_ids_length"],
                    max_length=variables["generation_config"].max_length,
                    stopping_criteria=variables["prepared_stopping_criteria"],
                )
        frame = frame.f_back
    return outermost


def _flat_processors(processors: Any) -> list[Any]:
    """Lists logits processors, with the members of any inner list in place of that list."""
    flat = []
    for each in processors:
        flat += _flat_processors(each) if isinstance(each, list) else [each]
    return flat


def _is_generate(frame: FrameType) -> bool:
    return frame.f_code.co_qualname == "GenerationMixin.generate"
