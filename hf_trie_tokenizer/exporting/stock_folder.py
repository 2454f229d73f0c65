"""A folder for transformers: the model's files, and a stock tokenizer in place of ours."""

import contextlib
import fnmatch
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from ..core.definition import Definition
from ..core.vocabulary import brief
from ..formats import exactness, trie_vocab
from ..formats.cards import generated_text
from ..formats.chat_guard import with_guarded_templates
from ..formats.folder_writing import TOKENIZER_FILES, chat_template_files
from ..formats.schema import CONFIG_FILE, STOCK_FILE, Json
from ..formats.stock_normalizer import collapses_spaces, marks_stretches, rewriting_steps
from ..formats.tokenizer_config import (
    LOADER_FILE,
    PLAIN_TOKENS,
    guards_with_export,
    tokenizer_config,
)
from ..formats.tokenizer_json import tokenizer_json
from ..support.display import counted
from ..support.errors import blame_library
from ..support.files import parse_json, read_limited
from ..tokenizer import Tokenizer, engine_of
from .checking import Checker, Encode
from .report import ExportReport

MODEL_CONFIG = "config.json"
_STOCK_CLASS = "PreTrainedTokenizerFast"
_LOADER_FILE = "tokenization_stock.py"
_LOADER = f'''"""Without an auto_map that leads here, some models force another tokenizer class."""

import transformers


# A subclass, or else transformers would try to save its own source as custom code.
class {_STOCK_CLASS}(transformers.{_STOCK_CLASS}):
    pass
'''
_REPLACED = (trie_vocab.FILE_NAME, LOADER_FILE, _LOADER_FILE, "__pycache__", *TOKENIZER_FILES)
# Mostly what only goes on with training, and may be several times the size of the weights.
_NOT_COPIED = (
    *(".*", "runs", "checkpoint-*", "global_step*", "replaced-tokenizer-*", "*.gguf", "optimizer*"),
    *("scheduler.pt", "scaler.pt", "rng_state*", "trainer_state.json", "training_args.bin"),
)
_MOST_CHAT_TOKENS = 100  # So many added tokens are tried in a chat.


def write(
    tokenizer: Tokenizer, source: Path | None, folder: Path, checker: Checker, inexact: bool
) -> ExportReport:
    definition = engine_of(tokenizer).definition
    try:
        stock = tokenizer_json(definition, inexact=inexact)
    except exactness.NotExportableError as reason:
        raise ValueError(f"a stock tokenizer would give other ids, because {reason}") from None
    model: Json = {}
    if source and (path := source / MODEL_CONFIG).is_file():
        model = model_config(path)
        check_size(model.get("vocab_size"), tokenizer)
    files = {STOCK_FILE: stock, **_configs(definition, model)}
    files |= chat_template_files(with_guarded_templates(definition))
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    is_exact = not exactness.why_normalizer_differs(definition.config)
    checked = _check(tokenizer, folder, checker, is_exact)
    left = sorted(path.relative_to(source) for path in _copy(source, folder)) if source else []
    notes = [f"Not copied: {', '.join(map(Path.as_posix, left))}."] * bool(left)
    if not any(any(folder.glob(pattern)) for pattern in ("*.safetensors", "*.bin")):
        notes.append("The source has no weights, so this is a tokenizer alone.")
    if definition.config.add_prefix_space:
        notes.append("In the stock class, add any new token with normalized=False.")
    if limit := exactness.why_not_in_version_1(definition):
        notes.append(f"{STOCK_FILE} is for tokenizers 0.x: {limit}.")
    if plain := definition.settings.get(PLAIN_TOKENS):
        notes.append(f"The stock class has no {', '.join(plain)}: that is no special token.")
    if is_exact:
        return ExportReport(folder, checked, notes)
    from .differences import differing_characters

    characters = differing_characters(engine_of(tokenizer))
    return ExportReport(folder, checked, notes + _inexact_notes(definition, characters), characters)


def model_config(path: Path) -> Json:
    if not isinstance(model := parse_json(read_limited(path), path), dict):
        raise ValueError(f"{path} is no model's config: it must hold a JSON object")
    return model


def check_size(model_size: object, tokenizer: Tokenizer) -> None:
    if isinstance(model_size, int) and model_size < len(tokenizer):
        raise ValueError(
            f"the model has {model_size:,} ids and its tokenizer {len(tokenizer):,}. Resize the "
            "model's embeddings, or save the tokenizer that it was trained with"
        )


def _configs(definition: Definition, model: Json) -> dict[str, bytes]:
    from ..hf.compat import forces_tokenizer_class

    config = {
        name: value
        for name, value in tokenizer_config(definition).items()
        if name not in ("auto_map", "chat_template", "trim_offsets", PLAIN_TOKENS)
    }
    # The template's guard protects chats. This option would spell out `<think>` in the assistant's
    # turns, and take the offsets from a processor's calls.
    if config["sanitize_control_tokens"]:
        del config["sanitize_control_tokens"]
    config |= guards_with_export(f"Load this tokenizer with AutoTokenizer or {_STOCK_CLASS}.")
    config["tokenizer_class"], files = _STOCK_CLASS, {}
    if not model or forces_tokenizer_class(model):
        reference = f"{_LOADER_FILE.removesuffix('.py')}.{_STOCK_CLASS}"
        config["auto_map"] = {"AutoTokenizer": [None, reference]}
        files[_LOADER_FILE] = _LOADER.encode()
    if model:
        files[MODEL_CONFIG] = _dumps({k: v for k, v in model.items() if k != "tokenizer_class"})
    return files | {CONFIG_FILE: _dumps(config)}


def _dumps(config: Json) -> bytes:
    return (json.dumps(config, indent=2, ensure_ascii=False) + "\n").encode()


def _check(tokenizer: Tokenizer, folder: Path, checker: Checker, is_exact: bool) -> list[str]:
    import tokenizers
    import transformers

    from ..hf.tokenizer import TrieTokenizer

    ours: Any = TrieTokenizer.from_core(tokenizer)
    theirs: Any = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    definition = engine_of(tokenizer).definition
    # The stock class decodes such a token as the normalizer has left it.
    decodes = not rewriting_steps(definition.config) or not any(
        token.normalized for token in definition.vocabulary.added.values()
    )

    def encoder(each: Any) -> Encode:
        def encode(texts: list[str]) -> list[object]:
            rows = each(texts, verbose=False)["input_ids"]
            return [(row, decodes and each.decode(row)) for row in rows]

        return encode

    def encode_with_stock(texts: list[str]) -> list[object]:
        with blame_library("nothing was exported, because the result"):
            return encoder(theirs)(texts)

    texts = checker.compare(encoder(ours), encode_with_stock, may_differ=not is_exact)
    checked = [
        f"AutoTokenizer gives the same ids{' and decoded text' * decodes} for {texts}, with "
        f"transformers {transformers.__version__} and tokenizers {tokenizers.__version__}."
    ]
    return checked + _check_chats(ours, theirs, is_exact)


def _check_chats(ours: Any, theirs: Any, is_exact: bool) -> list[str]:
    """An ordinary chat must get our ids, and one with a typed turn marker must be refused."""

    def chat(answer: str) -> list[dict[str, str]]:
        return [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": answer}]

    def is_ordinary(token: str) -> bool:
        try:
            return bool(ours.apply_chat_template(chat(token), tokenize=False))
        except (TemplateError, ValueError):
            return False

    try:
        ours.apply_chat_template(chat("One of the 🥝"))
    except (TemplateError, ValueError, TypeError):  # There is none, or it is for other messages.
        return []
    # The assistant may write the tokens that are no turn markers, such as `<think>`.
    sample = list(ours.get_added_vocab())[:_MOST_CHAT_TOKENS]
    allowed = list(filter(is_ordinary, sample))
    for answer in ["One of the 🥝", *(f"One {token} of the" for token in allowed)]:
        ids = [each.apply_chat_template(chat(answer))["input_ids"] for each in (ours, theirs)]
        if ids[0] != ids[1] and is_exact:
            raise ValueError("nothing was exported, because a chat would get other ids")
        if ids[0] != ids[1]:
            return ["A chat gets other ids."]
    for marker in (token for token in sample if token not in allowed):
        with contextlib.suppress(TemplateError):
            theirs.apply_chat_template(chat(marker))
            raise ValueError(f"nothing was exported, because a message could write {brief(marker)}")
    refusal = ", and one that holds a turn marker is refused" if allowed != sample else ""
    return [f"A chat gets the same ids{refusal}."]


def _copy(source: Path, folder: Path) -> Iterator[Path]:
    """Yields what it leaves out. Links are followed, as in Hugging Face's cache."""
    for path in sorted(source.iterdir()):
        target = folder / path.name
        if target.exists() or path.name in _REPLACED or path.resolve() in folder.resolve().parents:
            continue
        # A folder with a tokenizer is another model, or an earlier export.
        if (
            any(fnmatch.fnmatch(path.name, each) for each in _NOT_COPIED)
            or (path / CONFIG_FILE).exists()
            or (path.suffix == ".md" and generated_text(path))
        ):
            yield path
        elif path.is_dir():
            target.mkdir()
            yield from _copy(path, target)
        else:
            shutil.copyfile(path, target)


def _inexact_notes(definition: Definition, characters: dict[str, list[str]]) -> list[str]:
    notes = [
        f"The stock normalizer differs on {counted(len(listed), 'character')}, {setting}."
        for setting, listed in characters.items()
    ]
    if collapses_spaces(definition.config):
        notes.append("The stock class drops a space before an added token.")
    if marks_stretches(definition.config) and (reason := exactness.why_two_passes(definition)):
        notes.append(f"In the stock class, {reason}.")
    return notes
