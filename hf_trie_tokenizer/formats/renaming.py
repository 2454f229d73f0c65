"""Renames special and added tokens in the vocabulary, the config and the settings."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..core.config import ROLES, Config, fields_of, templates
from ..core.definition import VERSIONED_FIELDS, Ancestor, BeforeRenaming, Definition
from ..core.vocabulary import Vocabulary, piece_bytes, quote


def renamed(old: Definition, names: Mapping[str, str], flags: Mapping[str, bool]) -> Definition:
    """Returns the next version of a tokenizer, in which tokens have new names and the same ids.

    If nothing would change, `old` itself is returned.

    Args:
        old: The tokenizer.
        names: Maps the text of each token to its new text.
        flags: The flags to set on each of those tokens, such as `special`.
    """
    _check_names(old, names)
    before = old.vocabulary
    changes = {
        id_: new
        for id_, token in before.added.items()
        if token.text in names and (new := replace(token, text=names[token.text], **flags)) != token
    }
    if not changes:
        return old
    # A special token may also have a piece with its old name, which must not outlive that name.
    ids_with_old_piece = [
        i for i in changes if before.pieces[i] not in (None, changes[i].text.encode())
    ]
    pieces = list(before.pieces)
    for id_ in ids_with_old_piece:
        pieces[id_] = None
    vocabulary = replace(before, pieces=tuple(pieces), added={**before.added, **changes})
    names = {name: new for name, new in names.items() if name != new}
    settings = renamed_settings(old.settings, names, before.added_ids())
    config, settings = _sync_special_tokens(vocabulary, renamed_config(old.config, names), settings)
    ancestor = Ancestor(
        size=len(before),
        special_tokens=len(old.config.special_tokens),
        config=fields_of(old.config, *VERSIONED_FIELDS),
        added={id_: before.added[id_] for id_ in changes},
        before_renaming=BeforeRenaming(
            tuple(old.config.special_tokens),
            tuple(sorted(ids_with_old_piece)),
            {name: value for name, value in old.settings.items() if value != settings[name]},
        ),
    )
    return Definition(vocabulary, config, (*old.ancestors, ancestor), settings)


def renamed_between(one: Definition, other: Definition) -> dict[str, str]:
    """Maps the text of each renamed token in `one` to its text in `other`.

    Either definition may be the earlier version. Only renamings that their history records count.
    """
    former, theirs = one.former_names() | other.former_names(), other.vocabulary.added
    pairs = ((id_, token.text, theirs.get(id_)) for id_, token in one.vocabulary.added.items())
    return {
        name: new.text
        for id_, name, new in pairs
        if new and new.text != name and not former.isdisjoint([(id_, name), (id_, new.text)])
    }


def _check_names(old: Definition, names: Mapping[str, str]) -> None:
    """Raises unless each old name is an added token, and each new name is free for it to take."""
    if not isinstance(names, Mapping) or not all(
        isinstance(name, str) for pair in names.items() for name in pair
    ):
        raise TypeError('rename takes old and new names, such as {"<|reserved_1|>": "<think>"}')
    vocabulary, ids = old.vocabulary, old.vocabulary.added_ids()
    id_by_content = {content: id_ for id_, content in enumerate(vocabulary.contents()) if content}
    for name in names:
        if name not in ids:
            kind = (
                "an ordinary piece"
                if piece_bytes(name) in id_by_content
                else "not in the vocabulary"
            )
            raise ValueError(f"{quote(name)} is {kind}: only special and added tokens are renamed")
    # An old name that is being renamed is free, so two tokens can swap their names.
    taken = {name: id_ for name, id_ in ids.items() if name not in names}
    for name, new in names.items():
        id_ = ids[name]
        if not new:
            raise ValueError(f"the new name of {quote(name)} is empty")
        owner = taken.setdefault(new, id_) if new in ids or new in taken else None
        if owner is None:
            owner, taken[new] = id_by_content.get(piece_bytes(new), id_), id_
        if owner != id_:
            raise ValueError(f"{quote(name)} cannot become {quote(new)}, which has the id {owner}")
        piece = vocabulary.pieces[id_]
        if piece and new != name and (len(piece) == 1 or not vocabulary.added[id_].special):
            raise ValueError(
                f"{quote(name)} shares its id with an ordinary piece, so stored text would change"
            )


def _sync_special_tokens(
    vocabulary: Vocabulary, config: Config, settings: dict[str, Any]
) -> tuple[Config, dict[str, Any]]:
    """Returns the config and the settings with their special tokens matched to the vocabulary's.

    A renaming may set or clear a token's `special` flag. Clearing it raises `ValueError` if a role,
    a template or a setting names the token.
    """
    special = dict.fromkeys(t.text for _, t in sorted(vocabulary.added.items()) if t.special)
    dropped = {text for text in config.special_tokens if text not in special}
    listed = [text for text in config.special_tokens if text in special]
    config = config.replace(special_tokens=[*listed, *special])
    named = [v for name, v in settings.items() if name.endswith("_token") and isinstance(v, str)]
    if needed := dropped.intersection([*config.special_tokens, *named]):
        raise ValueError(f"{quote(min(needed))} must stay special: a role or a template names it")
    if extra := settings.get("extra_special_tokens"):
        settings = settings | {"extra_special_tokens": [t for t in extra if t not in dropped]}
    return config, settings


def renamed_config(config: Config, names: Mapping[str, str]) -> Config:
    """Returns the config with the new names in its roles, special tokens and templates."""
    return config.replace(
        **{
            name: _rename_within(getattr(config, name), names)
            for name in (*ROLES, "special_tokens")
        },
        template=_rename_within(templates(config)[0], names),
        pair_template=_rename_within(config.pair_template, names),
    )


def renamed_settings(
    settings: Mapping[str, Any], names: Mapping[str, str], added: Collection[str]
) -> dict[str, Any]:
    """Returns the settings with the new names in their token entries and chat templates.

    `added` has the texts of all added tokens before the renaming.

    Raises:
        ValueError: If a chat template or `response_template` cannot be updated safely.
    """
    from .chat_templates import renamed_in  # Jinja is slow to import.

    new = {
        name: _rename_within(value, names) if name.endswith(("_token", "_tokens")) else value
        for name, value in settings.items()
    }
    if names and (template := settings.get("chat_template")):
        new["chat_template"] = (
            renamed_in(template, names, added)
            if isinstance(template, str)
            else {name: renamed_in(text, names, added) for name, text in template.items()}
        )
    # A response template may hold tokens inside regular expressions, where they cannot be replaced
    # safely. Backslashes are ignored in the search, so that an escaped token is found.
    response = json.dumps(settings.get("response_template") or "", ensure_ascii=False)
    if mentioned := [
        old for old in names if old.replace("\\", "") in response.replace("\\", "")[1:-1]
    ]:
        raise ValueError(
            f"response_template reads {quote(mentioned[0])}, and cannot follow its renaming. Set "
            "it to None first, and then write one for the new names"
        )
    return new


def _rename_within(value: Any, names: Mapping[str, str]) -> Any:
    """Returns the value with each string that is an old name replaced, at any depth."""
    if isinstance(value, list | tuple):
        return [_rename_within(each, names) for each in value]
    if isinstance(value, Mapping):
        return {key: _rename_within(each, names) for key, each in value.items()}
    return names.get(value, value) if isinstance(value, str) else value
