"""Applies the special tokens that a folder names, and checks that the stock class would agree.

A role is the purpose of a special token, such as `eos` or `cls`.
"""

import dataclasses
from typing import Any

from ..core.config import ROLES, word_rule
from ..core.engine import Engine
from ..core.growth import why_policies_exclude
from ..core.vocabulary import AddedToken, piece_bytes, quote
from ..formats.schema import CONFIG_FILE, token_from_stock, without_credentials
from .imported import Imported
from .source import Source

# These are the usual tokens for each role, which older folders leave to their tokenizer class. The
# roles are in the order in which transformers gives ids to tokens that the vocabulary lacks.
_USUAL_NAMES = {
    "bos": ["<s>", "<|startoftext|>"],
    "eos": ["</s>"],
    "unk": ["<unk>", "[UNK]"],
    "sep": ["[SEP]"],
    "pad": ["<pad>", "[PAD]"],
    "cls": ["[CLS]"],
    "mask": ["<mask>", "[MASK]"],
}


def apply_special_tokens(imported: Imported, options: dict[str, Any]) -> None:
    """Makes each token that `options` names special, and assigns the roles.

    For each role, `options` takes precedence over the vocabulary file, and the file over the usual
    names. A token that the vocabulary lacks is appended.
    """
    named, extra = _listed_tokens(options)
    if isinstance(eos := named.get("eos"), str | dict):
        imported.place_end_of_text(_text_of(eos))
    from_file = {role: imported.config[role] for role in ROLES if role in imported.config}
    # Later operands win, and the first one fixes the order of the roles.
    tokens = dict.fromkeys(_USUAL_NAMES) | _usual_tokens(imported, bool(named)) | from_file | named
    for role, token in tokens.items():
        appended_before = imported.appended
        text = _make_special(imported, token) if token else None
        was_missing = imported.appended > appended_before
        if role == "unk" and was_missing and imported.config.get("wordpiece"):
            imported.warn_of_truncation(f"It lacks its unknown token, {text!r:.60}")
        if role in ROLES and not (role == "unk" and _keeps_own_unknown(imported, text)):
            imported.config[role] = text
        elif text and text != imported.config.get(role):
            imported.settings[f"{role}_token"] = text
    if extra:
        imported.settings["extra_special_tokens"] = [_make_special(imported, t) for t in extra]
    if named or options.get("tokenizer_class"):
        # The folder names its special tokens, so a presumed one without a role is ordinary.
        for id_ in imported.presumed_special:
            del imported.added[id_]


def check_files_agree(imported: Imported, source: Source, options: dict[str, Any]) -> None:
    """Leaves a source exact only if the folder's files describe each token in the same way.

    Which file prevails depends on the key and on the release of transformers. So where two
    differ, nothing shows which ids the weights were trained on. `options` is tokenizer_config.json
    with special_tokens_map.json merged over it.
    """
    if not imported.is_exact:
        return
    config = source.json(CONFIG_FILE)
    disputed = [
        *_overruled_tokens(config, options),
        *_tokens_with_other_flags(imported, source, config, options),
    ]
    if disputed:
        imported.cannot_honour(
            f"the stock class's reading of the token {quote(disputed[0])}, which the folder's "
            "files describe in more than one way"
        )


def _overruled_tokens(config: dict[str, Any], options: dict[str, Any]) -> list[str]:
    """Finds the special tokens on which special_tokens_map.json contradicts the config."""
    config_named, config_extra = _listed_tokens(config)
    named, extra = _listed_tokens(options)
    overruled = [
        _text_of(token)
        for role, token in config_named.items()
        if token and _text_of(token) != _text_of(named.get(role) or "")
    ]
    # Even an empty list in the config can hide the list in the other file.
    has_list = "additional_special_tokens" in config or not isinstance(
        config.get("extra_special_tokens", {}), dict
    )
    config_texts, texts = list(map(_text_of, config_extra)), list(map(_text_of, extra))
    is_replaced = options.get("extra_special_tokens") != config.get("extra_special_tokens")
    if has_list and (config_texts != texts or is_replaced):
        overruled += config_texts + texts
    return overruled


def _tokens_with_other_flags(
    imported: Imported, source: Source, config: dict[str, Any], options: dict[str, Any]
) -> list[str]:
    """Finds the tokens for which a file gives or implies other matching flags than they have here.

    `lstrip` and `rstrip` are not compared, since they change no ids under WordPiece's word split.
    """
    named, extra = _listed_tokens(options)
    described = [
        token_from_stock(token | {"special": True})
        for token in [*named.values(), *extra]
        if isinstance(token, dict) and token
    ]
    if imported.added_without_flags:
        # transformers 5 normalizes a token of added_tokens.json unless it is named in these ways.
        token_map = source.json("special_tokens_map.json")
        special = list(_listed_tokens(config)[1])
        if isinstance(token_map.get("extra_special_tokens"), list):
            special += map(_text_of, token_map["extra_special_tokens"])
        for role in _USUAL_NAMES:
            key = f"{role}_token"
            special.append(_text_of(token_map[key] or "") if key in token_map else config.get(key))
        described += [
            AddedToken(text, normalized=text not in special)
            for text in sorted(imported.added_without_flags)
        ]
    flags = {token.text: (token.normalized, token.single_word) for token in imported.added.values()}
    return [
        token.text
        for token in described
        if flags.get(token.text) != (token.normalized, token.single_word)
    ]


def check_special_pieces(imported: Imported, engine: Engine) -> None:
    """Leaves a source exact only if its stock model cannot emit a special token as a piece.

    Here a special token is never matched as a piece. The stock WordPiece model matches whatever
    its vocabulary holds, so it emits the special token "question" for the text "Question".
    """
    config = engine.definition.config
    rule = word_rule(config)
    if not (imported.is_exact and imported.stock_vocab and rule):
        return
    rewrites_text = config.lowercase or config.normalization != "none"
    for token in imported.added.values():
        if not token.special or token.text not in imported.stock_vocab:
            continue
        # In all other cases, the token is cut out of the text before the model could match it.
        reaches_model = (
            rewrites_text
            or token.single_word
            or token.text.startswith(rule.prefix)
            or imported.settings.get("split_special_tokens")
        )
        if reaches_model and not why_policies_exclude(engine, piece_bytes(token.text)):
            imported.cannot_honour(
                f"the use of the special token {quote(token.text)} as an ordinary piece"
            )
            return


def _text_of(token: str | dict[str, Any]) -> str:
    return token if isinstance(token, str) else token["content"]


def _listed_tokens(options: dict[str, Any]) -> tuple[dict[str, Any], list[Any]]:
    """Returns a config's special tokens as a dict of those with a role, and a list of the others.

    Each token is a string, or a dict with flags. A role that is set to None has no token.
    """
    extra = options.get("extra_special_tokens")
    with_roles = options | extra if isinstance(extra, dict) else options
    named = {
        name.removesuffix("_token"): token
        for name, token in without_credentials(with_roles).items()
        if name.endswith("_token")
        and not name.startswith("add_")
        and isinstance(token, str | dict | None)
    }
    listed = extra if isinstance(extra, list) else []
    return named, listed or options.get("additional_special_tokens") or []


def _usual_tokens(imported: Imported, has_named: bool) -> dict[str, str]:
    """Guesses the roles of the special tokens from their names and from the tokenizer class.

    `has_named` says whether the folder's config sets any role itself.
    """
    special = {token.text for token in imported.added.values() if token.special}
    is_gpt2 = (
        imported.family in ("gpt2", "gptneo", "gptneox", "gptj") and "<|endoftext|>" in special
    )
    if is_gpt2 or (special == {"<|endoftext|>"} and not has_named):
        padding = {"pad": "<|padding|>"} if "<|padding|>" in special else {}
        return dict.fromkeys(["bos", "eos", "unk"], "<|endoftext|>") | padding
    roberta = {"cls": "<s>", "sep": "</s>"} if {"<s>", "</s>", "<mask>"} <= special else {}
    return roberta | {
        role: text for role, texts in _USUAL_NAMES.items() for text in texts if text in special
    }


def _keeps_own_unknown(imported: Imported, named: str | None) -> bool:
    """Tells whether the vocabulary file's unknown token takes precedence over the config's.

    A stock model emits the unknown token that its own file names, whatever `unk_token` is in the
    config. A bare vocabulary names none, so there the config decides.
    """
    return imported.config.get("fallback") == "unk" and (imported.kind != "bare" or not named)


def _make_special(imported: Imported, listed: str | dict[str, Any]) -> str:
    """Makes a token that the config lists special, and returns its text.

    A token that is already an added token keeps its other flags.
    """
    if isinstance(listed, str):
        token = AddedToken(listed)
    else:
        token = token_from_stock(listed | {"special": True})
    id_ = imported.find(token.text)
    if id_ is not None and id_ in imported.added:
        token = dataclasses.replace(imported.added[id_], special=True)
    imported.add_token(token, id_)
    return token.text
