"""Applies the files beside a vocabulary, which give special tokens, casing and templates."""

import dataclasses
from typing import Any

from ..core.config import Config, bert_options, fields_of
from ..core.facts import NO_DROP_IN
from ..core.unicode import is_bert
from ..core.vocabulary import AddedToken, piece_bytes, quote
from ..formats.folder_reading import with_chat_templates
from ..formats.schema import CHAT_TEMPLATE_FILE, CHAT_TEMPLATE_FOLDER, CONFIG_FILE, token_from_stock
from . import wordpiece
from .imported import Imported
from .source import Source
from .special_tokens import apply_special_tokens, check_files_agree
from .tokenizer_classes import (
    DECODER_FAMILIES,
    GENERIC_FAMILIES,
    apply_class,
    check_class,
    class_name,
    family,
    is_surely_wordpiece,
)

# These options are copied into the settings as they are. Each maps to the types that it may have.
_COPIED_SETTINGS = {
    "model_max_length": (int, float),
    "padding_side": (str,),
    "truncation_side": (str,),
    "model_input_names": (list,),
    "chat_template": (str, dict),
    "split_special_tokens": (bool,),
    "response_template": (object,),
    "chat_control_tokens": (object,),
    "sanitize_control_tokens": (object,),
    NO_DROP_IN: (str,),
}


def apply_folder(imported: Imported, source: Source) -> None:
    """Changes `imported` as AutoTokenizer would change it when loading the source's folder.

    Each rule that cannot be followed is recorded, and makes the result no drop-in.
    """
    model = source.json("config.json")
    options = _read_options(source)
    options["tokenizer_class"] = class_name(options, model)
    imported.family = family(options)
    apply_class(imported, options)
    if "added_tokens_decoder" in options:
        for id_, entry in options["added_tokens_decoder"].items():
            _add_listed_token(imported, int(id_), token_from_stock(entry))
    else:
        _add_legacy_tokens(imported, source.json("added_tokens.json"), options)
    file_normalizer = fields_of(Config(**imported.config), "normalization", "lowercase")
    apply_options(imported, options)
    normalizer = fields_of(Config(**imported.config), "normalization", "lowercase")
    if imported.kind == "pipeline" and normalizer != file_normalizer:
        imported.load_encoder = "tokenizer_config.json changes the normalizer of the tokenizer.json"
        if not is_surely_wordpiece(options, model):
            imported.cannot_honour(
                "the normalizer of tokenizer.json, which tokenizer_config.json contradicts"
            )
    check_class(imported, options, model)
    check_files_agree(imported, source, options)
    # A vocab.txt that was truncated at the end of a line looks whole, so any shortfall counts.
    # Other formats get some slack, because a model's embedding is often padded.
    expected, size = model.get("vocab_size"), len(imported.pieces)
    least_share = 1 if imported.format == wordpiece.FORMAT else 0.9
    if type(expected) is int and size < least_share * expected:
        imported.warn_of_truncation(f"It has {size:,} ids, but config.json expects {expected:,}")


def apply_options(imported: Imported, options: dict[str, Any]) -> None:
    """Applies the keys of a tokenizer_config.json to `imported`.

    With no options, this applies the defaults for a file that is read without its folder.
    """
    apply_special_tokens(imported, options)
    _apply_casing(imported, options)
    _apply_prefix_space(imported, options.get("add_prefix_space"))
    if imported.kind != "pipeline":
        _apply_templates(imported, options)
    _copy_settings(imported, options)
    imported.check_added_ids()


def _read_options(source: Source) -> dict[str, Any]:
    """Returns tokenizer_config.json, with the chat templates and special tokens of other files.

    As in transformers, special_tokens_map.json counts only if the config has no
    `added_tokens_decoder`.
    """
    options = source.json(CONFIG_FILE)
    if "added_tokens_decoder" not in options:
        options |= source.json("special_tokens_map.json")
    files = {path.stem: path for path in source.matching(f"{CHAT_TEMPLATE_FOLDER}/*.jinja")}
    if default := source.find(CHAT_TEMPLATE_FILE):
        files["default"] = default
    return with_chat_templates(options, files)


def _add_legacy_tokens(imported: Imported, ids: dict[str, int], options: dict[str, Any]) -> None:
    """Adds the tokens of added_tokens.json, which older folders have.

    That file has no flags, so a token that is already known at its id keeps the flags that it has.
    """
    known = {token.text: id_ for id_, token in imported.added.items()}
    special = [*options.values(), *(options.get("additional_special_tokens") or [])]
    for text, id_ in ids.items():
        if known.get(text) != id_:
            imported.added_without_flags.add(text)
            token = token_from_stock({"content": text, "special": text in special})
            _add_listed_token(imported, id_, token)


def _add_listed_token(imported: Imported, id_: int, token: AddedToken) -> None:
    """Adds a token at the id that a folder lists for it, or records why that is impossible."""
    present = imported.content(id_)
    if present is None and token.text in (each.text for each in imported.added.values()):
        imported.cannot_honour(f"a second id, {id_}, for the added token {quote(token.text)}")
    elif present in (None, piece_bytes(token.text)):
        imported.add_token(token, id_)
    # A token of space marks may be listed at the id of the piece that holds those spaces.
    elif present != piece_bytes(token.text.replace("▁", " ")):
        imported.cannot_honour(
            f"the added token {quote(token.text)}, whose id {id_} is {quote(present or b'')}"
        )


def _apply_casing(imported: Imported, options: dict[str, Any]) -> None:
    """Applies the options of BERT's normalizer, such as `do_lower_case`.

    They override a tokenizer.json too, unless the folder's class runs that file as it is.
    """
    before = Config(**imported.config)
    if not is_bert(before):
        if options.get("do_lower_case") and not imported.config.get("lowercase"):
            imported.cannot_honour(
                "do_lower_case, which only BERT's normalizer follows (set lowercase instead)"
            )
        return
    if imported.kind == "pipeline" and imported.family in GENERIC_FAMILIES:
        return
    rule = bert_options(before)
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


def _apply_prefix_space(imported: Imported, wanted: bool | None) -> None:
    # Some classes save False whatever their tokenizer.json does, so False is not always followed.
    follows_false = imported.kind != "pipeline" or imported.family in ("llama", "gptneox")
    applies = wanted or (wanted is not None and follows_false)
    if applies and not imported.config.get("wordpiece"):
        imported.config["add_prefix_space"] = wanted


def _apply_templates(imported: Imported, options: dict[str, Any]) -> None:
    """Builds the templates from the special tokens, for a source whose file has none."""
    config = imported.config
    if "template" in config:
        return
    first, last = imported.settings.get("cls_token"), imported.settings.get("sep_token")
    if first and last and imported.family not in DECODER_FAMILIES:
        config["template"] = [(first, 0), "$A", (last, 0)]
        roberta, bert = [(last, 0), "$B", (last, 0)], ["$B:1", (last, 1)]
        config["pair_template"] = config["template"] + (roberta if first == "<s>" else bert)
        return

    def token_if_requested(role: str) -> list[tuple[str, int]]:
        return [(config[role], 0)] if options.get(f"add_{role}_token") and config[role] else []

    config["template"] = [*token_if_requested("bos"), "$A", *token_if_requested("eos")]


def _copy_settings(imported: Imported, options: dict[str, Any]) -> None:
    settings, is_wordpiece = imported.settings, bool(imported.config.get("wordpiece"))
    if options.get("max_len"):
        options.setdefault("model_max_length", options["max_len"])
    for name, types in _COPIED_SETTINGS.items():
        if (value := options.get(name)) is not None:
            if not isinstance(value, types):
                raise ValueError(f"{name} cannot be {value!r:.60}")
            settings[name] = value
    if options.get("clean_up_tokenization_spaces") and is_wordpiece:
        settings["clean_up_tokenization_spaces"] = True
    # Only WordPiece models take token type ids, and DistilBERT and MPNet do not.
    if not is_wordpiece or imported.family in ("distilbert", "mpnet"):
        settings.setdefault("model_input_names", ["input_ids", "attention_mask"])
