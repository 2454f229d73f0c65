"""What the files beside a vocabulary add: special tokens, casing, templates and options."""

import dataclasses
from typing import Any

from ..config import ROLES, BertNormalization
from ..files import decode_text, read_limited
from ..folder import CHAT_TEMPLATE_FILE, CHAT_TEMPLATE_FOLDER, CONFIG_FILE
from ..vocabulary import AddedToken, brief, piece_bytes
from .imported import Imported
from .source import Source
from .tokenizer_json import token_from_json

_COPIED_SETTINGS = (
    *("model_max_length", "padding_side", "truncation_side", "model_input_names", "chat_template"),
    *(
        "split_special_tokens",
        "response_template",
        "chat_control_tokens",
        "sanitize_control_tokens",
    ),
)
# Older folders leave these to their tokenizer class.
_USUAL_NAMES = {
    "bos_token": ["<s>", "<|startoftext|>"],
    "eos_token": ["</s>"],
    "unk_token": ["<unk>", "[UNK]"],
    "pad_token": ["<pad>", "[PAD]"],
    "mask_token": ["<mask>", "[MASK]"],
    "cls_token": ["[CLS]"],
    "sep_token": ["[SEP]"],
}


def read_options(source: Source) -> dict[str, Any]:
    """tokenizer_config.json, with what the older files add to it."""
    options = source.json(CONFIG_FILE)
    if "added_tokens_decoder" not in options:
        options |= source.json("special_tokens_map.json")
        added = source.json("added_tokens.json").items()
        options["added_tokens_decoder"] = {id_: {"content": text} for text, id_ in added}
    files = {path.stem: path for path in source.list_folder(f"{CHAT_TEMPLATE_FOLDER}/*.jinja")}
    if default := source.find(CHAT_TEMPLATE_FILE):
        files["default"] = default
    if files:
        texts = {name: decode_text(read_limited(path), path) for name, path in files.items()}
        options["chat_template"] = texts["default"] if list(texts) == ["default"] else texts
    elif isinstance(listed := options.get("chat_template"), list):
        options["chat_template"] = {entry["name"]: entry["template"] for entry in listed}
    return options


def apply_options(imported: Imported, options: dict[str, Any], *, has_pipeline: bool) -> None:
    """`has_pipeline`: a tokenizer.json has given the template and the added tokens' flags."""
    for id_, entry in options.get("added_tokens_decoder", {}).items():
        _add_listed_token(imported, int(id_), token_from_json(entry), has_pipeline)
    _name_special_tokens(imported, options)
    _apply_casing(imported, options)
    if not has_pipeline:
        _apply_text_ends(imported, options)
    settings = imported.settings
    settings |= {name: options[name] for name in _COPIED_SETTINGS if options.get(name) is not None}
    if options.get("max_len"):
        settings.setdefault("model_max_length", options["max_len"])
    if options.get("clean_up_tokenization_spaces") and imported.config.get("wordpiece"):
        settings["clean_up_tokenization_spaces"] = True
    if (
        not imported.config.get("wordpiece")
        or "distilbert" in str(options.get("tokenizer_class")).lower()
    ):
        settings.setdefault("model_input_names", ["input_ids", "attention_mask"])


def _add_listed_token(imported: Imported, id_: int, token: AddedToken, has_pipeline: bool) -> None:
    present = imported.pieces[id_] if 0 <= id_ < len(imported.pieces) else None
    if has_pipeline and (present or id_ in imported.added):
        return
    if present and present != piece_bytes(token.text):
        if present != piece_bytes(token.text.replace("▁", " ")):
            imported.cannot_honour(
                f"the added token {brief(token.text)}, whose id {id_} is {brief(present)}"
            )
        return
    imported.add_token(token, id_)


def _name_special_tokens(imported: Imported, options: dict[str, Any]) -> None:
    extra = options.get("extra_special_tokens") or options.get("additional_special_tokens") or []
    named = {
        name: value
        for name, value in options.items()
        if name.endswith("_token") and not name.startswith("add_")
    }
    if isinstance(extra, dict):
        named, extra = named | extra, options.get("additional_special_tokens") or []
    special = {token.text for token in imported.added.values() if token.special}
    usual = {
        name: text for name, texts in _USUAL_NAMES.items() for text in texts if text in special
    }
    if not named and special == {"<|endoftext|>"}:
        usual = dict.fromkeys(["bos_token", "eos_token", "unk_token"], "<|endoftext|>")
    if {"<s>", "</s>", "<mask>"} <= special:
        usual = {"cls_token": "<s>", "sep_token": "</s>"} | usual
    from_source = {
        f"{role}_token": imported.config[role] for role in ROLES if role in imported.config
    }
    for name, value in (usual | from_source | named).items():
        text = (
            _make_special(imported, value, special)
            if isinstance(value, str | dict) and value
            else None
        )
        role = name.removesuffix("_token")
        if (
            role == "unk"
            and imported.config.get("fallback") == "unk"
            and "WordPiece vocab" not in imported.format
        ):
            continue  # The model's own unknown token is the one that is emitted.
        if role in ROLES and (text or role != "unk" or imported.config.get("fallback") != "unk"):
            imported.config[role] = text
        elif text:
            imported.settings[name] = text
    if extra:
        imported.settings["extra_special_tokens"] = [
            _make_special(imported, each, special) for each in extra
        ]


def _make_special(imported: Imported, value: str | dict[str, Any], special: set[str]) -> str:
    token = (
        AddedToken(value) if isinstance(value, str) else token_from_json(value | {"special": True})
    )
    if token.text not in special:
        id_ = imported.find(token.text)
        if id_ is None:
            imported.config["special_tokens"] = [
                *imported.config.get("special_tokens", ()),
                token.text,
            ]
        else:
            imported.add_token(
                dataclasses.replace(imported.added.get(id_, token), special=True), id_
            )
    return token.text


def _apply_casing(imported: Imported, options: dict[str, Any]) -> None:
    """transformers lets these three override a BERT tokenizer.json too."""
    rule = imported.config.get("normalization")
    if rule != "bert" and not isinstance(rule, BertNormalization):
        if options.get("do_lower_case") and not imported.config.get("lowercase"):
            imported.cannot_honour(
                "do_lower_case, which only BERT's normalizer follows; set lowercase"
            )
        return
    rule = rule if isinstance(rule, BertNormalization) else BertNormalization()
    imported.config["normalization"] = dataclasses.replace(
        rule,
        split_cjk=options.get("tokenize_chinese_chars", rule.split_cjk),
        strip_accents=options.get("strip_accents", rule.strip_accents),
    )
    if options.get("do_lower_case") is not None:
        imported.config["lowercase"] = options["do_lower_case"]
    for name in ("never_split", "word_tokenizer_type"):
        if options.get(name):
            imported.cannot_honour(f"the option {name}")
    if options.get("do_basic_tokenize") is False:
        imported.cannot_honour("do_basic_tokenize=False")


def _apply_text_ends(imported: Imported, options: dict[str, Any]) -> None:
    config = imported.config
    if options.get("add_prefix_space") is not None and not config.get("wordpiece"):
        config["add_prefix_space"] = options["add_prefix_space"]
    first, last = imported.settings.get("cls_token"), imported.settings.get("sep_token")
    if "template" in config:
        return
    if first and last:
        config["template"] = [(first, 0), "$A", (last, 0)]
        second = [(last, 0), "$B", (last, 0)] if first == "<s>" else ["$B:1", (last, 1)]
        config["pair_template"] = config["template"] + second
    else:
        before, after = (
            [(config[r], 0)] if options.get(f"add_{r}_token") and config.get(r) else []
            for r in ("bos", "eos")
        )
        config["template"] = [*before, "$A", *after]
