"""All that this package relies on in transformers and that is private there.

Nothing private is looked up until it is used, so a rename costs one feature and never the import.
After an upgrade of transformers, look here first. A test checks that each name still exists.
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
# A subclass may override these private methods, and they then run as they do in a fast tokenizer.
HOOKS_FOR_IDS = (
    *("_encode_plus", "_get_padding_truncation_strategies"),
    *("_switch_to_input_mode", "_switch_to_target_mode"),
)
HOOKS_THAT_RUN = (
    *(
        *HOOKS_FOR_IDS,
        "_pad",
        "_decode",
        "_add_tokens",
        "_from_pretrained",
        "_upload_modified_files",
    ),
)


class PrivateHooks(PreTrainedTokenizer, TokenizersBackend):  # type: ignore[misc]
    """Answers the private methods that transformers calls, by passing each on to one of ours.

    The second base is for scripts that test for `PreTrainedTokenizerFast` before they use offsets.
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
        return self._text_of_row(self._trie_state, token_ids, *arguments, **keywords)

    def _pad(self: Any, encoded_inputs: Any, *arguments: Any, **keywords: Any) -> Any:
        padded = super()._pad(encoded_inputs, *arguments, **keywords)
        return self._with_padded_offsets(padded, keywords.get("padding_side"))

    def _add_tokens(self: Any, new_tokens: Any, special_tokens: bool = False) -> Any:
        return self._grow_vocabulary(new_tokens, special_tokens)

    def _set_model_specific_special_tokens(self: Any, special_tokens: Any) -> None:
        self._name_tokens(special_tokens)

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
        """A processor calls this, and then renders what it gives with the template as it is."""
        given = chat_template, conversations, tools, documents, self._data_keywords(template_kwargs)
        return self._checked_for_processor(
            chat_template, *super()._mark_chat_inputs(*given, *flags)
        )

    def _get_control_tokens(self: Any, chat_template: str) -> tuple[str, ...]:
        return tuple(sorted(self._chat_rules(self._trie_state, chat_template).tokens.control))

    @property
    def _tokenizer(self: Any) -> Any:  # type: ignore[override]
        return self.backend_tokenizer

    # transformers keeps the special tokens under these two names, and we keep them in the `State`.
    # So each is a read-only view, and takes only the empty table that the constructor assigns.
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
        """transformers has found or fetched the files. It gets none back, since we read them."""
        keywords = cls._saved_keywords(name, files.get("trie_file")) | keywords
        return super()._from_pretrained({}, name, {}, *arguments, **keywords)  # type: ignore[no-untyped-call]

    def _upload_modified_files(  # type: ignore[override]
        self: Any, working_dir: str, repo_id: str, files_timestamps: Any, **keywords: Any
    ) -> Any:
        """`push_to_hub` ends here, with a new folder that holds the files and a card."""
        return self._upload_folder(working_dir, repo_id, **keywords)


def _refuse_tokens(tokens: Any) -> None:
    if any(tokens):
        raise AttributeError("to set the special tokens of a TrieTokenizer, use add_special_tokens")


@functools.cache
def private_methods() -> frozenset[str]:
    """Names the private methods of transformers' tokenizer classes."""
    members = (member for kind in PrivateHooks.__mro__ for member in vars(kind).items())
    return frozenset(
        name for name, value in members if re.match("_[a-z]", name) and callable(value)
    )


@functools.cache
def stock_attributes() -> frozenset[str]:
    """Names the attributes that transformers' constructor sets."""
    return frozenset(vars(PreTrainedTokenizerBase()))


def batch_encoding(columns: dict[str, Any], encodings: Any, n_sequences: Any) -> BatchEncoding[Any]:
    """The constructor would take as long as encoding a sentence does."""
    encoded: BatchEncoding[Any] = object.__new__(BatchEncoding)
    encoded.data, encoded._encodings, encoded._n_sequences = columns, encodings, n_sequences
    return encoded


def warn_of_length(tokenizer: Any, length: int) -> None:
    if warn := getattr(tokenizer, "_eventual_warn_about_too_long_sequence", None):
        warn(range(length), None, True)


def set_pad_token_type(tokenizer: Any, token_type: int) -> None:
    tokenizer._pad_token_type_id = token_type


def pad_token_type(tokenizer: Any) -> int:
    """Gives the stored value, whatever a subclass's `pad_token_type_id` makes of it."""
    return int(vars(tokenizer).get("_pad_token_type_id", 0))


def processor_class(tokenizer: Any) -> Any:
    return vars(tokenizer).get("_processor_class")


def stock_marks() -> tuple[str, str]:
    """Gives what transformers puts around a control token that a user typed."""
    return chat_template_utils._CONTROL_TOKEN_START, chat_template_utils._CONTROL_TOKEN_END


def normalized_chat(chat: Any) -> Any:
    """Gives the messages as transformers hands them to a template. Older versions change none."""
    normalize = getattr(chat_template_utils, "_normalize_chat_messages", None)
    return normalize(chat) if normalize else getattr(chat, "messages", chat)


def forces_tokenizer_class(model_config: dict[str, Any]) -> bool:
    """Whether AutoTokenizer overrules `tokenizer_class` beside this model, as it does for Qwen2."""
    from transformers.models.auto import tokenization_auto

    names = [str(model_config.get(key)) for key in ("model_type", "model_name")]
    # For most of the listed models the class that is forced is the plain one, which does no harm.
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
