"""Writes tokenizer_config.json, and applies the edits that a user has made to that file."""

import copy
import dataclasses
import hashlib
import json
from typing import Any

from ..core.config import ROLES, config_to_json, templates
from ..core.definition import Definition
from ..core.vocabulary import quote
from .policy_options import OPTION_NAMES, with_bos_or_eos_in_template, with_policy_options
from .schema import Json, token_from_stock, without_credentials
from .tokenizer_json import stock_tokens
from .trie_vocab import FILE_NAME

LOADER_FILE = "tokenization_trie.py"
# Under these keys, a config has the digests of the tokenizer and of the tokenizer.json that were
# saved with it. They reveal a folder that mixes the files of two saves.
DIGEST, EXPORT_DIGEST = "trie_vocab_digest", "trie_export_digest"
# This setting holds the token attributes that name an ordinary token, as after `pad_token_id = 0`.
# If such a token were saved under its usual key, loading would make it special, and so change ids.
PLAIN_TOKENS = "plain_tokens"

NEEDS_PACKAGE = (
    "This tokenizer needs the Python package hf-trie-tokenizer (hf_trie_tokenizer). Install it, "
    "and use AutoTokenizer."
)
# A folder without a tokenizer.json gets these keys, so that a stock class fails with our advice
# instead of loading an empty tokenizer. Every class refuses an invalid `truncation_side` and quotes
# it in the error. The empty `vocab` and `merges` keep a class from failing before that check.
_GUARDS_WITHOUT_STOCK_FILE: Json = {"truncation_side": NEEDS_PACKAGE, "vocab": {}, "merges": []}


def guards_with_export(advice: str = NEEDS_PACKAGE) -> Json:
    """Returns the keys that keep stock classes from giving other ids beside our tokenizer.json."""
    return {
        # A class that does not use tokenizer.json unchanged tries to open this file next, and fails
        # with an error that shows the advice as the file's name. Without the key, it would put our
        # pieces, or none at all, into a pipeline of its own.
        "gguf_file": f"({advice})",
        # Beside a Mistral config, transformers would advise replacing the export's pre-tokenizer.
        "fix_mistral_regex": False,
    }


def tokenizer_options(definition: Definition) -> dict[str, Any]:
    """Returns the keyword arguments with which a Hugging Face tokenizer class is constructed."""
    config = definition.config
    options: dict[str, Any] = {f"{role}_token": getattr(config, role) for role in ROLES}
    options |= {"sanitize_control_tokens": True} | copy.deepcopy(dict(definition.settings))
    named = {
        value
        for name, value in options.items()
        if name.endswith("_token") and isinstance(value, str)
    }
    options.setdefault(
        "extra_special_tokens", [text for text in config.special_tokens if text not in named]
    )
    # A model without token types refuses `token_type_ids`, so they are returned by default only if
    # an explicit pair template uses a type other than 0.
    if config.pair_template and any(token_type for _, token_type in templates(config)[1]):
        options.setdefault("model_input_names", ["input_ids", "token_type_ids", "attention_mask"])
    return options


def tokenizer_config(definition: Definition) -> dict[str, Any]:
    """Returns the content of tokenizer_config.json, without its guard keys and digests."""
    return {
        **tokenizer_options(definition),
        # Without this key, transformers would take the added tokens from any file it finds.
        "added_tokens_decoder": stock_tokens(definition),
        "tokenizer_class": "TrieTokenizer",
        "auto_map": {"AutoTokenizer": [f"{LOADER_FILE.removesuffix('.py')}.TrieTokenizer", None]},
    }


def _without_guards(options: Json, definition: Definition) -> Json:
    """Returns a config's options without credentials and the keys that only stop stock classes."""
    kept = {
        name: value
        for name, value in without_credentials(options).items()
        if name not in (*guards_with_export(), "vocab", "merges")
    }
    # A save without a tokenizer.json has the advice under `truncation_side`, and one from version
    # 0.2 has it under `chat_control_tokens`. The vocabulary file has the real value.
    for name in ("truncation_side", "chat_control_tokens"):
        if kept.get(name) == NEEDS_PACKAGE:
            del kept[name]
            if (value := definition.settings.get(name)) is not None:
                kept[name] = value
    return kept


def config_file(definition: Definition, *, export: bytes | None, with_chat_template: bool) -> bytes:
    """Returns the bytes of a save's tokenizer_config.json.

    Args:
        definition: The tokenizer.
        export: The bytes of the tokenizer.json that is saved with it, if there is one.
        with_chat_template: Whether the chat templates go in this file, and not in their own.
    """
    guards = _GUARDS_WITHOUT_STOCK_FILE
    if export:
        guards = guards_with_export() | {EXPORT_DIGEST: export_digest(export)}
    config: Json = tokenizer_config(definition) | guards | {DIGEST: digest(definition)}
    if (template := config.pop("chat_template", None)) and with_chat_template:
        if not isinstance(template, str):
            template = [{"name": name, "template": text} for name, text in template.items()]
        config["chat_template"] = template
    return (json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode()


def digest(definition: Definition) -> str:
    """Returns a digest of the tokenizer's fingerprint, version, config and settings.

    It covers the content and not the bytes of the vocabulary file, because git or an editor may
    change the line endings or the layout.
    """
    parts = [definition.fingerprint, definition.version, config_to_json(definition.config)]
    content = json.dumps(
        [*parts, json.loads(json.dumps(dict(definition.settings)))], sort_keys=True
    )
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def export_digest(export: bytes) -> str:
    """Returns a digest of the bytes of tokenizer.json that ignores trailing whitespace."""
    return hashlib.sha256(export.rstrip()).hexdigest()[:32]


def with_edits(definition: Definition, options: Json) -> tuple[Definition, Json]:
    """Applies the differences between a folder's config and the config that a save would write.

    Args:
        definition: The tokenizer from the vocabulary file.
        options: The content of tokenizer_config.json.

    Returns:
        The edited tokenizer, and the policy options that would change it further. Those are not
        applied, so that the caller can refuse them, and are empty if they would change nothing.
    """
    written, options = tokenizer_config(definition), _without_guards(options, definition)
    settings = {k: v for k, v in definition.settings.items() if k not in (DIGEST, EXPORT_DIGEST)}
    # A config that we wrote has an `auto_map` and every setting, so any that it lacks was deleted.
    deleted = written.keys() - options.keys() if "auto_map" in options else set()
    for name in deleted:
        settings.pop(name, None)
        if name.removesuffix("_token") in ROLES and written[name] is not None:
            settings[name] = None
    not_settings = ("added_tokens_decoder", "auto_map", "tokenizer_class", DIGEST, EXPORT_DIGEST)
    settings |= {
        name: value
        for name, value in options.items()
        if name not in not_settings and (name not in written or value != written[name])
    }
    definition = _with_added_tokens_decoder(definition, options.get("added_tokens_decoder") or {})
    definition = _with_named_tokens(definition, settings)
    for name in ("template", "pair_template"):
        if (template := settings.pop(name, None)) is not None:
            config = definition.config.replace(**{name: template})
            vocabulary = definition.vocabulary.with_special(config.special_tokens, config)
            definition = definition.changed(vocabulary, **{name: template})
    for role in ("bos", "eos"):
        if (wanted := settings.pop(f"add_{role}_token", None)) is not None:
            token = getattr(definition.config, role)
            definition = with_bos_or_eos_in_template(definition, role, token, bool(wanted))
    policies = {name: settings.pop(name) for name in sorted(OPTION_NAMES.intersection(settings))}
    is_changed = with_policy_options(definition, dict(policies)).config != definition.config
    return dataclasses.replace(definition, settings=settings), policies if is_changed else {}


def _with_added_tokens_decoder(definition: Definition, listed: Json) -> Definition:
    """Returns the definition with the new tokens that a config's `added_tokens_decoder` lists.

    A config may only add tokens. `ValueError` is raised if it gives a token another id or other
    flags than the vocabulary file does.
    """
    tokens = {int(id_): token_from_stock(entry) for id_, entry in listed.items()}
    known = definition.vocabulary.added_ids()
    if new := [token for _, token in sorted(tokens.items()) if token.text not in known]:
        prefix_space = definition.config.add_prefix_space
        definition = definition.changed(
            definition.vocabulary.with_tokens(new, prefix_space=prefix_space)
        )
    for id_, token in tokens.items():
        own = definition.vocabulary.added.get(id_)
        if own is None or own.text != token.text:
            raise ValueError(
                f"added_tokens_decoder gives {quote(token.text)} the id {id_}, but {FILE_NAME} "
                "does not. Ids never move"
            )
        for flag in ("special", "single_word", "lstrip", "rstrip"):
            if flag in listed.get(str(id_), ()) and getattr(token, flag) != getattr(own, flag):
                raise ValueError(
                    f"added_tokens_decoder changes {flag} of {quote(own.text)}, which "
                    f"{FILE_NAME} decides"
                )
    return definition


def _with_named_tokens(definition: Definition, settings: Json) -> Definition:
    """Returns the definition in which each token that a setting names is special.

    That is transformers' rule. `settings` is changed in place: its tokens become plain strings, and
    roles such as `eos_token` move from it into the definition's config.
    """
    if more := settings.pop("additional_special_tokens", None):
        known = tokenizer_options(dataclasses.replace(definition, settings=settings))
        settings["extra_special_tokens"] = [*(known["extra_special_tokens"] or ()), *more]
    if isinstance(settings.get("extra_special_tokens"), dict):
        settings |= settings.pop("extra_special_tokens")
    texts = []
    for name, value in settings.items():
        if name == "extra_special_tokens":
            settings[name] = list(dict.fromkeys(map(_token_text, value or ())))
            texts += settings[name]
        elif (
            name.endswith("_token")
            and not name.startswith("add_")
            and isinstance(value, str | dict)
        ):
            settings[name] = _token_text(value)
            texts.append(settings[name])
    config = definition.config
    # As in a stock model, the `unk_token` setting does not change which token is emitted for
    # unmatched text.
    movable = [role for role in ROLES if role != "unk" or config.fallback != "unk"]
    roles = {role: settings.pop(f"{role}_token") for role in movable if f"{role}_token" in settings}
    vocabulary = definition.vocabulary.with_special(texts, config)
    is_same = vocabulary is definition.vocabulary and not roles
    return definition if is_same else definition.changed(vocabulary, **roles)


def _token_text(token: Any) -> str:
    """Returns the text of a token that a config gives as a string, or as a dict with `content`."""
    text = token["content"] if isinstance(token, dict) else token
    if not isinstance(text, str):
        raise ValueError(f"a special token must be text, not {text!r:.60}")
    return text
