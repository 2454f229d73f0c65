"""Giving special and added tokens other names, in every place that spells them."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..core.config import ROLES, Config, fields_of, templates
from ..core.definition import VERSIONED_FIELDS, Ancestor, BeforeRenaming, Definition
from ..core.vocabulary import Vocabulary, brief, piece_bytes


def renamed(old: Definition, names: Mapping[str, str], flags: Mapping[str, bool]) -> Definition:
    """The next version, unless nothing changes."""
    _check_names(old, names)
    before = old.vocabulary
    changes = {
        id_: new
        for id_, token in before.added.items()
        if token.text in names and (new := replace(token, text=names[token.text], **flags)) != token
    }
    if not changes:
        return old
    were_pieces = [i for i in changes if before.pieces[i] not in (None, changes[i].text.encode())]
    pieces = list(before.pieces)
    for id_ in were_pieces:
        pieces[id_] = None
    vocabulary = replace(before, pieces=tuple(pieces), added={**before.added, **changes})
    names = {name: new for name, new in names.items() if name != new}
    settings = renamed_settings(old.settings, names, before.added_ids())
    config, settings = _with_specials_of(vocabulary, renamed_config(old.config, names), settings)
    ancestor = Ancestor(
        size=len(before),
        special_tokens=len(old.config.special_tokens),
        config=fields_of(old.config, *VERSIONED_FIELDS),
        added={id_: before.added[id_] for id_ in changes},
        before_renaming=BeforeRenaming(
            tuple(old.config.special_tokens),
            tuple(sorted(were_pieces)),
            {name: value for name, value in old.settings.items() if value != settings[name]},
        ),
    )
    return Definition(vocabulary, config, (*old.ancestors, ancestor), settings)


def renamed_between(one: Definition, other: Definition) -> dict[str, str]:
    """From names in `one` to names in `other`, where either is an earlier version."""
    former, theirs = one.former_names() | other.former_names(), other.vocabulary.added
    pairs = ((id_, token.text, theirs.get(id_)) for id_, token in one.vocabulary.added.items())
    return {
        name: new.text
        for id_, name, new in pairs
        if new and new.text != name and not former.isdisjoint([(id_, name), (id_, new.text)])
    }


def _check_names(old: Definition, names: Mapping[str, str]) -> None:
    if not isinstance(names, Mapping) or not all(
        isinstance(name, str) for pair in names.items() for name in pair
    ):
        raise TypeError('rename takes old and new names, such as {"<|reserved_1|>": "<think>"}')
    vocabulary, ids = old.vocabulary, old.vocabulary.added_ids()
    holders = {content: id_ for id_, content in enumerate(vocabulary.contents()) if content}
    for name in names:
        if name not in ids:
            kind = "an ordinary piece" if piece_bytes(name) in holders else "not in the vocabulary"
            raise ValueError(f"{brief(name)} is {kind}: only special and added tokens are renamed")
    taken = {name: id_ for name, id_ in ids.items() if name not in names}
    for name, new in names.items():
        id_ = ids[name]
        if not new:
            raise ValueError(f"the new name of {brief(name)} is empty")
        holder = taken.setdefault(new, id_) if new in ids or new in taken else None
        if holder is None:
            holder, taken[new] = holders.get(piece_bytes(new), id_), id_
        if holder != id_:
            raise ValueError(f"{brief(name)} cannot become {brief(new)}, which has the id {holder}")
        piece = vocabulary.pieces[id_]
        if piece and new != name and (len(piece) == 1 or not vocabulary.added[id_].special):
            raise ValueError(
                f"{brief(name)} shares its id with an ordinary piece, so stored text would change"
            )


def _with_specials_of(
    vocabulary: Vocabulary, config: Config, settings: dict[str, Any]
) -> tuple[Config, dict[str, Any]]:
    """After tokens have become special, or have ceased to be."""
    special = dict.fromkeys(t.text for _, t in sorted(vocabulary.added.items()) if t.special)
    dropped = {text for text in config.special_tokens if text not in special}
    listed = [text for text in config.special_tokens if text in special]
    config = config.replace(special_tokens=[*listed, *special])
    named = [v for name, v in settings.items() if name.endswith("_token") and isinstance(v, str)]
    if needed := dropped.intersection([*config.special_tokens, *named]):
        raise ValueError(f"{brief(min(needed))} must stay special: a role or a template names it")
    if extra := settings.get("extra_special_tokens"):
        settings = settings | {"extra_special_tokens": [t for t in extra if t not in dropped]}
    return config, settings


def renamed_config(config: Config, names: Mapping[str, str]) -> Config:
    return config.replace(
        **{name: _follow(getattr(config, name), names) for name in (*ROLES, "special_tokens")},
        template=_follow(templates(config)[0], names),
        pair_template=_follow(config.pair_template, names),
    )


def renamed_settings(
    settings: Mapping[str, Any], names: Mapping[str, str], added: Collection[str]
) -> dict[str, Any]:
    from .chat_templates import renamed_in  # Jinja is slow to import.

    new = {
        name: _follow(value, names) if name.endswith(("_token", "_tokens")) else value
        for name, value in settings.items()
    }
    if names and (template := settings.get("chat_template")):
        new["chat_template"] = (
            renamed_in(template, names, added)
            if isinstance(template, str)
            else {name: renamed_in(text, names, added) for name, text in template.items()}
        )
    # It may hold them inside regular expressions.
    response = json.dumps(settings.get("response_template") or "", ensure_ascii=False)
    if read := [old for old in names if old.replace("\\", "") in response.replace("\\", "")[1:-1]]:
        raise ValueError(
            f"response_template reads {brief(read[0])}, and cannot follow its renaming. Set it to "
            "None first, and then write one for the new names"
        )
    return new


def _follow(value: Any, names: Mapping[str, str]) -> Any:
    if isinstance(value, list | tuple):
        return [_follow(each, names) for each in value]
    if isinstance(value, Mapping):
        return {key: _follow(each, names) for key, each in value.items()}
    return names.get(value, value) if isinstance(value, str) else value
