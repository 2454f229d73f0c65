"""All that this package relies on in transformers and that is private there.

After an upgrade of transformers, look here first. A test checks that each hook still exists.
"""

from typing import Any

from transformers import BatchEncoding
from transformers.utils import chat_template_utils

AUTO_MODULE = "transformers.models.auto.tokenization_auto"
# The private members of `PreTrainedTokenizer` that `TrieTokenizer` overrides, and that it uses.
OVERRIDDEN_HOOKS = (
    *("_encode_plus", "_encode_without_added_tokens", "_decode", "_pad", "_add_tokens"),
    *("_convert_token_to_id", "_convert_token_to_id_with_added_voc", "_convert_id_to_token"),
    *("_mark_chat_inputs", "_get_control_tokens", "_upload_modified_files", "_tokenizer"),
    "_from_pretrained",
)
USED_MEMBERS = (
    *("_special_tokens_map", "_extra_special_tokens", "_get_padding_truncation_strategies"),
    *("_eventual_warn_about_too_long_sequence", "_pad_token_type_id"),
)
# Where the special tokens are kept, and the token type of padding.
TOKEN_STATE = ("_special_tokens_map", "_pad_token_type_id")
# What transformers puts around a control token that a user typed.
STOCK_MARKS = chat_template_utils._CONTROL_TOKEN_START, chat_template_utils._CONTROL_TOKEN_END


def batch_encoding(columns: dict[str, Any], encodings: Any, n_sequences: int) -> BatchEncoding[Any]:
    """The constructor would take as long as encoding a sentence does."""
    encoded: BatchEncoding[Any] = object.__new__(BatchEncoding)
    encoded.data, encoded._encodings, encoded._n_sequences = columns, encodings, n_sequences
    return encoded


def warn_of_length(tokenizer: Any, length: int, verbose: bool) -> None:
    tokenizer._eventual_warn_about_too_long_sequence(range(length), None, verbose)


def template_text(chat_template: str) -> str:
    """All that a template spells out, as against what it is given."""
    return str(chat_template_utils._get_template_literal_text(chat_template))


def processor_class(tokenizer: Any) -> Any:
    return tokenizer._processor_class


def name_token(tokenizer: Any, name: str, value: Any) -> None:
    """Set a special-token attribute without making the token special."""
    if name == "extra_special_tokens":
        tokenizer._extra_special_tokens += value
    elif name not in tokenizer.SPECIAL_TOKENS_ATTRIBUTES:
        tokenizer._set_model_specific_special_tokens({name: value})
    elif getattr(tokenizer, name) is None:
        setattr(tokenizer, name, value)


def forces_tokenizer_class(model_config: dict[str, Any]) -> bool:
    """Whether AutoTokenizer overrules `tokenizer_class` beside this model, as it does for Qwen2."""
    from transformers.models.auto import tokenization_auto

    names = (str(model_config.get(key)) for key in ("model_type", "model_name"))
    return any(
        name in tokenization_auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS for name in names
    )
