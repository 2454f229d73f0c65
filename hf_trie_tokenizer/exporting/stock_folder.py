"""Writes a folder for transformers: the model's files, and a stock tokenizer in place of ours."""

import contextlib
import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from ..core.definition import Definition
from ..core.vocabulary import quote
from ..formats import exactness, trie_vocab
from ..formats.byte_level_bpe import bpe_parts, why_not_expressible
from ..formats.chat_guard import with_guarded_templates
from ..formats.folder_writing import TOKENIZER_FILES, chat_template_files
from ..formats.schema import CONFIG_FILE, STOCK_FILE, Json, check_settings, without_listed_templates
from ..formats.stock_normalizer import collapses_spaces, marks_stretches, rewriting_steps
from ..formats.tokenizer_config import (
    LOADER_FILE,
    PLAIN_TOKENS,
    guards_with_export,
    tokenizer_config,
)
from ..formats.tokenizer_json import dumps, stock_tokenizer_json
from ..support.display import count_with_noun
from ..support.errors import blame_file, blame_library
from ..support.files import parse_json, read_limited
from ..tokenizer import Tokenizer, engine_of
from .checking import Checker, Encode
from .destination import MANIFEST
from .model_files import PROCESSOR_FILES, ModelFiles, left_out, model_files
from .report import ExportReport
from .runtimes import runtime_notes
from .weights import MODEL_CONFIG, embedding_rows

_STOCK_CLASS = "PreTrainedTokenizerFast"
# Beside some models, transformers would load a tokenizer class of its own choice. An `auto_map`
# that names this file prevents that.
_LOADER_FILE = "tokenization_stock.py"
_LOADER = f'''"""Without an auto_map that leads here, some models force another tokenizer class."""

import transformers


# A subclass, or else transformers would try to save its own source as custom code.
class {_STOCK_CLASS}(transformers.{_STOCK_CLASS}):
    pass
'''
# The export replaces these files of the source, so the report does not list them as not copied.
_REPLACED_FILES = (trie_vocab.FILE_NAME, LOADER_FILE, _LOADER_FILE, MANIFEST, *TOKENIZER_FILES)
# Without this key, transformers 5 ignores `clean_up_tokenization_spaces` for a BPE model.
_BPE_CLEAN_UP_KEY = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
_STOCK_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
# The check of the chat template tries at most this many added tokens.
_MAX_CHAT_TOKENS = 100


def write(
    tokenizer: Tokenizer, source: Path | None, folder: Path, checker: Checker, inexact: bool
) -> ExportReport:
    """Writes the export into the empty `folder`, and checks it by loading it with `AutoTokenizer`.

    If `source` is a model's folder, the files that the model needs are copied once the checks have
    passed. `inexact` allows the stock normalizers to stand in for ours.

    Raises:
        ValueError: If the stock tokenizer would give other ids, or the model's files are damaged or
            do not fit the tokenizer.
    """
    definition = engine_of(tokenizer).definition
    parts = _tokenizer_parts(definition, inexact)
    needed = model_files(source) if source else ModelFiles()
    model: Json = {}
    if source and source / MODEL_CONFIG in needed.paths:
        model = model_config(source / MODEL_CONFIG)
    checked_weights = _check_weights(needed, model, tokenizer)
    files = {STOCK_FILE: dumps(parts), **_config_files(definition, parts, model)}
    files |= chat_template_files(with_guarded_templates(definition))
    if source:
        files |= _guarded_processor_files(source, definition)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    is_exact = not exactness.why_normalizer_differs(definition.config)
    checked = _check_tokenizer(tokenizer, folder, checker, is_exact) + checked_weights
    notes = _copy_model_files(source, needed, folder) if source else []
    if not needed.weights:
        notes.append("The source has no weights that transformers loads.")
    if definition.config.add_prefix_space:
        notes.append("In the stock class, add any new token with normalized=False.")
    notes += runtime_notes(definition, parts)
    if plain := definition.settings.get(PLAIN_TOKENS):
        notes.append(f"The stock class has no {', '.join(plain)}: that is no special token.")
    if is_exact:
        return ExportReport(folder, checked, notes)
    from .differences import differing_characters

    characters = differing_characters(engine_of(tokenizer))
    return ExportReport(folder, checked, notes + _inexact_notes(definition, characters), characters)


def _tokenizer_parts(definition: Definition, inexact: bool) -> Json:
    """Returns the content of tokenizer.json, as byte-level BPE wherever that is possible."""
    shape = stock_tokenizer_json if why_not_expressible(definition) else bpe_parts
    try:
        return shape(definition, inexact=inexact)
    except exactness.NotExportableError as reason:
        raise ValueError(f"a stock tokenizer would give other ids, because {reason}") from None


def _check_weights(needed: ModelFiles, model: Json, tokenizer: Tokenizer) -> list[str]:
    """Checks that the model has an embedding for each id, and returns sentences for the report."""
    check_size(model.get("vocab_size"), tokenizer)
    if rows := embedding_rows(needed.weights):
        check_size(rows, tokenizer)
        return [f"The weights open, and their {rows:,} embeddings cover the tokenizer's ids."]
    if isinstance(text_model := model.get("text_config"), dict):
        check_size(text_model.get("vocab_size"), tokenizer)
    return ["The weights open. No token embeddings were found in them."] if needed.weights else []


def model_config(path: Path) -> Json:
    """Reads a config file of a model or a processor, which must hold a JSON object."""
    if not isinstance(model := parse_json(read_limited(path), path), dict):
        raise ValueError(f"{path} is no model's config: it must hold a JSON object")
    return model


def check_size(model_size: object, tokenizer: Tokenizer) -> None:
    """Raises `ValueError` if the model's vocabulary size is known, and below the tokenizer's."""
    if isinstance(model_size, int) and model_size < len(tokenizer):
        raise ValueError(
            f"the model has {model_size:,} ids and its tokenizer {len(tokenizer):,}. Resize the "
            "model's embeddings, or save the tokenizer that it was trained with"
        )


def _config_files(definition: Definition, parts: Json, model: Json) -> dict[str, bytes]:
    """Returns the files, by name, that make transformers load the stock tokenizer class.

    These are tokenizer_config.json, the model's config without its `tokenizer_class`, and the
    loader file if it may be needed.
    """
    from ..hf.compat import forces_tokenizer_class

    config = {
        name: value
        for name, value in tokenizer_config(definition).items()
        if name not in ("auto_map", "chat_template", "trim_offsets", PLAIN_TOKENS)
    }
    # In an export, the guard in the chat template protects chats. In the stock class, this option
    # would also encode `<think>` as plain text in the assistant's turns, and remove the offsets
    # from a processor's calls.
    if config["sanitize_control_tokens"]:
        del config["sanitize_control_tokens"]
    config["added_tokens_decoder"] = {
        token["id"]: {name: value for name, value in token.items() if name != "id"}
        for token in parts["added_tokens"]
    }
    # transformers 4 fails on a list under `extra_special_tokens`, and 5 also reads the older key.
    config["additional_special_tokens"] = config.pop("extra_special_tokens") or []
    # transformers 4 exposes a token such as `image_token` only if `extra_special_tokens` names it.
    named = {
        name: value
        for name, value in config.items()
        if name.endswith("_token") and isinstance(value, str) and name not in _STOCK_ROLES
    }
    if named:
        config["extra_special_tokens"] = named
    # Without these two keys, transformers 4 would return token type ids, and transformers.js would
    # remove spaces before punctuation when it decodes.
    config.setdefault("model_input_names", ["input_ids", "attention_mask"])
    config["clean_up_tokenization_spaces"] = bool(config.get("clean_up_tokenization_spaces"))
    if config["clean_up_tokenization_spaces"]:
        config[_BPE_CLEAN_UP_KEY] = True
    config |= guards_with_export(f"Load this tokenizer with AutoTokenizer or {_STOCK_CLASS}.")
    config["tokenizer_class"] = _STOCK_CLASS
    files = {}
    # A tokenizer without a model gets the loader too, since it may be copied beside any model.
    if not model or forces_tokenizer_class(model):
        reference = f"{_LOADER_FILE.removesuffix('.py')}.{_STOCK_CLASS}"
        config["auto_map"] = {"AutoTokenizer": [None, reference]}
        files[_LOADER_FILE] = _LOADER.encode()
    if model:
        files[MODEL_CONFIG] = _json_bytes(
            {k: v for k, v in model.items() if k != "tokenizer_class"}
        )
    return files | {CONFIG_FILE: _json_bytes(config)}


def _guarded_processor_files(source: Path, definition: Definition) -> dict[str, bytes]:
    """Returns each processor config that has a chat template, with a guard in that template.

    A processor that has its own chat template renders that one, and not the tokenizer's.
    """
    files = {}
    for path in (source / name for name in PROCESSOR_FILES):
        if not path.is_file() or not (config := model_config(path)).get("chat_template"):
            continue
        with blame_file(path, "has a chat template that cannot be read: {}"):
            own = {"chat_template": without_listed_templates(config)["chat_template"]}
            check_settings(own)
            guarded = with_guarded_templates(
                replace(definition, settings={**definition.settings, **own})
            )
        files[path.name] = _json_bytes(
            config | {"chat_template": guarded.settings["chat_template"]}
        )
    return files


def _json_bytes(config: Json) -> bytes:
    return (json.dumps(config, indent=2, ensure_ascii=False) + "\n").encode()


def _check_tokenizer(
    tokenizer: Tokenizer, folder: Path, checker: Checker, is_exact: bool
) -> list[str]:
    """Loads the export with `AutoTokenizer` and compares it with ours, on texts and on chats.

    Returns sentences for the report. If `is_exact`, any difference raises `ValueError`.
    """
    import tokenizers
    import transformers

    from ..hf.tokenizer import TrieTokenizer

    ours: Any = TrieTokenizer.from_core(tokenizer)
    with blame_library(f"nothing was exported. Check {MODEL_CONFIG} and {CONFIG_FILE}: the result"):
        theirs: Any = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    definition = engine_of(tokenizer).definition
    # The stock class decodes an added token that has `normalized=True` in its normalized form. If
    # there is such a token and a normalizer, only the ids are compared.
    compares_text = not rewriting_steps(definition.config) or not any(
        token.normalized for token in definition.vocabulary.added.values()
    )

    def encoder(each: Any) -> Encode:
        def encode(texts: list[str]) -> list[object]:
            rows = each(texts, verbose=False)["input_ids"]
            return [(row, compares_text and each.decode(row)) for row in rows]

        return encode

    def encode_with_stock(texts: list[str]) -> list[object]:
        with blame_library("nothing was exported, because the result"):
            return encoder(theirs)(texts)

    texts = checker.compare(encoder(ours), encode_with_stock, may_differ=not is_exact)
    same = "ids and decoded text" if compares_text else "ids"
    checked = [
        f"AutoTokenizer gives the same {same} for {texts}, with "
        f"transformers {transformers.__version__} and tokenizers {tokenizers.__version__}."
    ]
    return checked + _check_chats(ours, theirs, is_exact)


def _check_chats(ours: Any, theirs: Any, is_exact: bool) -> list[str]:
    """Checks that ordinary chats get our ids, and that a turn marker in a message is refused.

    Returns sentences for the report, or none if the tokenizer cannot render a simple chat.
    """

    def chat(answer: str) -> list[dict[str, str]]:
        return [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]

    def assistant_may_write(token: str) -> bool:
        try:
            return bool(ours.apply_chat_template(chat(token), tokenize=False))
        except (TemplateError, ValueError):
            return False

    try:
        ours.apply_chat_template(chat("One of the 🥝"))
    except (TemplateError, ValueError, TypeError):
        # The tokenizer has no chat template, or its template needs another kind of message.
        return []
    # The assistant may write the tokens that are no turn markers, such as `<think>`.
    sample = list(ours.get_added_vocab())[:_MAX_CHAT_TOKENS]
    allowed = list(filter(assistant_may_write, sample))
    for answer in ["One of the 🥝", *(f"One {token} of the" for token in allowed)]:
        ids = [each.apply_chat_template(chat(answer))["input_ids"] for each in (ours, theirs)]
        if ids[0] != ids[1] and is_exact:
            raise ValueError("nothing was exported, because a chat would get other ids")
        if ids[0] != ids[1]:
            return ["A chat gets other ids."]
    for marker in (token for token in sample if token not in allowed):
        with contextlib.suppress(TemplateError):
            theirs.apply_chat_template(chat(marker))
            raise ValueError(f"nothing was exported, because a message could write {quote(marker)}")
    refusal = ", and one that holds a turn marker is refused" if allowed != sample else ""
    return [f"A chat gets the same ids{refusal}."]


def _copy_model_files(source: Path, needed: ModelFiles, folder: Path) -> list[str]:
    """Copies each needed file that the export has not written itself.

    Returns a note that lists what was not copied, unless there is nothing to list.
    """
    for path in sorted(needed.paths):
        if not (target := folder / path.relative_to(source)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    # The staging folder may lie within the source, and must not be listed as left out.
    names = [
        path.relative_to(source).as_posix()
        for path in left_out(source, needed.paths)
        if path.resolve() not in folder.resolve().parents
    ]
    left = [name for name in names if name not in _REPLACED_FILES]
    return [f"Not copied: {', '.join(left)}. Copy any that the model needs."] if left else []


def _inexact_notes(definition: Definition, characters: dict[str, list[str]]) -> list[str]:
    """Returns a note for each way in which the stock normalizer changes the ids."""
    notes = [
        f"The stock normalizer differs on {count_with_noun(len(listed), 'character')}, {setting}."
        for setting, listed in characters.items()
    ]
    if collapses_spaces(definition.config):
        notes.append("The stock class drops a space before an added token.")
    if marks_stretches(definition.config) and (reason := exactness.why_two_passes(definition)):
        notes.append(f"In the stock class, {reason}.")
    return notes
