"""tokenizer_config.json: what we write there, and what it means when people have edited it."""

import copy
import dataclasses
import hashlib
import json
from typing import Any

from ..core.config import ROLES, config_to_json, templates
from ..core.definition import Definition
from ..core.vocabulary import brief
from .policy_options import OPTION_NAMES, with_policy_options, with_template_end
from .schema import Json, token_from_stock, without_credentials
from .tokenizer_json import stock_tokens
from .trie_vocab import FILE_NAME

LOADER_FILE = "tokenization_trie.py"
# The keys that tie a config to the vocabulary file and the export of the same save.
DIGEST, EXPORT_DIGEST = "trie_vocab_digest", "trie_export_digest"
# Attributes that name an ordinary token, as after `pad_token_id = 0`. Under its usual key, loading
# would make such a token special, and so change ids.
PLAIN_TOKENS = "plain_tokens"

NEEDS_PACKAGE = (
    "This tokenizer needs the Python package hf-trie-tokenizer (hf_trie_tokenizer). Install it, "
    "and use AutoTokenizer."
)
# Every class refuses text under the first key, and quotes it. The others let it get that far.
_GUARDS_WITHOUT_EXPORT: Json = {"truncation_side": NEEDS_PACKAGE, "vocab": {}, "merges": []}


def guards_with_export(advice: str = NEEDS_PACKAGE) -> Json:
    """Keys of tokenizer_config.json that keep stock classes from giving other ids."""
    return {
        # A class that does not run tokenizer.json as it is turns to this file next, and fails with
        # its name. Otherwise it would put our pieces, or none at all, into a pipeline of its own.
        "gguf_file": f"({advice})",
        # Beside a Mistral config, transformers would advise replacing the export's pre-tokenizer.
        "fix_mistral_regex": False,
    }


def tokenizer_options(definition: Definition) -> dict[str, Any]:
    """What a Hugging Face tokenizer class is constructed with."""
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
    # Models without token types refuse that input, so only a template written for them asks for it.
    if config.pair_template and any(token_type for _, token_type in templates(config)[1]):
        options.setdefault("model_input_names", ["input_ids", "token_type_ids", "attention_mask"])
    return options


def tokenizer_config(definition: Definition) -> dict[str, Any]:
    return {
        **tokenizer_options(definition),
        # Without this key, transformers would take the added tokens from any file it finds.
        "added_tokens_decoder": stock_tokens(definition),
        "tokenizer_class": "TrieTokenizer",
        "auto_map": {"AutoTokenizer": [f"{LOADER_FILE.removesuffix('.py')}.TrieTokenizer", None]},
    }


def _without_guards(options: Json, definition: Definition) -> Json:
    """The options of a tokenizer_config.json, less what is there only to stop stock classes."""
    kept = {
        name: value
        for name, value in without_credentials(options).items()
        if name not in (*guards_with_export(), "vocab", "merges")
    }
    # Folders from version 0.2 have the guard under the second of these keys.
    for name in ("truncation_side", "chat_control_tokens"):
        if kept.get(name) == NEEDS_PACKAGE:
            del kept[name]
            if (value := definition.settings.get(name)) is not None:
                kept[name] = value
    return kept


def config_file(definition: Definition, *, export: bytes | None, with_chat_template: bool) -> bytes:
    guards = _GUARDS_WITHOUT_EXPORT
    if export:
        guards = guards_with_export() | {EXPORT_DIGEST: export_digest(export)}
    config: Json = tokenizer_config(definition) | guards | {DIGEST: digest(definition)}
    if (template := config.pop("chat_template", None)) and with_chat_template:
        if not isinstance(template, str):
            template = [{"name": name, "template": text} for name, text in template.items()]
        config["chat_template"] = template
    return (json.dumps(config, indent=2, sort_keys=True, ensure_ascii=False) + "\n").encode()


def digest(definition: Definition) -> str:
    """Of the content and not the bytes, which git or an editor may change."""
    parts = [definition.fingerprint, definition.version, config_to_json(definition.config)]
    content = json.dumps(
        [*parts, json.loads(json.dumps(dict(definition.settings)))], sort_keys=True
    )
    return hashlib.sha256(content.encode()).hexdigest()[:32]


def export_digest(export: bytes) -> str:
    return hashlib.sha256(export.rstrip()).hexdigest()[:32]


def with_edits(definition: Definition, options: Json) -> tuple[Definition, Json]:
    """The tokenizer that a config makes of a definition, and any policies that it would change."""
    written, options = tokenizer_config(definition), _without_guards(options, definition)
    settings = {k: v for k, v in definition.settings.items() if k not in (DIGEST, EXPORT_DIGEST)}
    # A config that we wrote has every setting, so what it lacks was deleted.
    for name in written.keys() - options.keys() if "auto_map" in options else ():
        settings.pop(name, None)
        if name.removesuffix("_token") in ROLES and written[name] is not None:
            settings[name] = None
    settings |= {
        name: value
        for name, value in options.items()
        if name
        not in ("added_tokens_decoder", "auto_map", "tokenizer_class", DIGEST, EXPORT_DIGEST)
        and (name not in written or value != written[name])
    }
    definition = _with_listed_tokens(definition, options.get("added_tokens_decoder") or {})
    definition = _with_named_tokens(definition, settings)
    for name in ("template", "pair_template"):
        if (template := settings.pop(name, None)) is not None:
            config = definition.config.replace(**{name: template})
            vocabulary = definition.vocabulary.with_special(config.special_tokens, config)
            definition = definition.changed(vocabulary, **{name: template})
    for role in ("bos", "eos"):
        if (wanted := settings.pop(f"add_{role}_token", None)) is not None:
            token = getattr(definition.config, role)
            definition = with_template_end(definition, role, token, bool(wanted))
    policies = {name: settings.pop(name) for name in sorted(OPTION_NAMES.intersection(settings))}
    is_changed = with_policy_options(definition, dict(policies)).config != definition.config
    return dataclasses.replace(definition, settings=settings), policies if is_changed else {}


def _with_listed_tokens(definition: Definition, listed: Json) -> Definition:
    """The vocabulary file decides. A config may add tokens, but not move or change any."""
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
                f"added_tokens_decoder gives {brief(token.text)} the id {id_}, but {FILE_NAME} "
                "does not. Ids never move"
            )
        for flag in ("special", "single_word", "lstrip", "rstrip"):
            if flag in listed.get(str(id_), ()) and getattr(token, flag) != getattr(own, flag):
                raise ValueError(
                    f"added_tokens_decoder changes {flag} of {brief(own.text)}, which "
                    f"{FILE_NAME} decides"
                )
    return definition


def _with_named_tokens(definition: Definition, settings: Json) -> Definition:
    """As in transformers, each token that a setting names is special. Roles leave `settings`."""
    if more := settings.pop("additional_special_tokens", None):
        known = tokenizer_options(dataclasses.replace(definition, settings=settings))
        settings["extra_special_tokens"] = [*(known["extra_special_tokens"] or ()), *more]
    if isinstance(settings.get("extra_special_tokens"), dict):
        settings |= settings.pop("extra_special_tokens")
    texts = []
    for name, value in settings.items():
        if name == "extra_special_tokens":
            settings[name] = list(dict.fromkeys(map(_text, value or ())))
            texts += settings[name]
        elif (
            name.endswith("_token")
            and not name.startswith("add_")
            and isinstance(value, str | dict)
        ):
            settings[name] = _text(value)
            texts.append(settings[name])
    config = definition.config
    # Like a stock model's, the unknown token that is emitted stays whatever the setting says.
    movable = [role for role in ROLES if role != "unk" or config.fallback != "unk"]
    roles = {role: settings.pop(f"{role}_token") for role in movable if f"{role}_token" in settings}
    vocabulary = definition.vocabulary.with_special(texts, config)
    is_same = vocabulary is definition.vocabulary and not roles
    return definition if is_same else definition.changed(vocabulary, **roles)


def _text(token: Any) -> str:
    text = token["content"] if isinstance(token, dict) else token
    if not isinstance(text, str):
        raise ValueError(f"a special token must be text, not {text!r:.60}")
    return text
