"""`train_new_from_iterator`: what a new vocabulary takes over from the old one."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from ..core.facts import NO_DROP_IN
from ..core.vocabulary import AddedToken
from ..corpus import Corpus
from ..formats.chat_templates import literals
from ..formats.renaming import renamed_config, renamed_settings
from ..formats.tokenizer_config import PLAIN_TOKENS
from ..tokenizer import Tokenizer, derive, engine_of
from ..training.options import TrainingOptions
from ..training.trainer import train_new, untrained


@dataclass
class _Unbatched:
    batches: Iterable[Any]
    length: int | None

    def __iter__(self) -> Iterator[str]:
        for batch in self.batches:
            yield from batch if _is_series(batch) else [batch]

    def __length_hint__(self) -> int:
        return self.length or 0


def unbatched(batches: Iterable[Any], length: int | None) -> Iterable[str]:
    """Texts or lists of them. `train` reads a corpus itself, and refuses what is no series."""
    is_wrapped = _is_series(batches) and not isinstance(batches, Corpus)
    return _Unbatched(batches, length) if is_wrapped else batches


def _is_series(value: object) -> bool:
    """Whether iterating gives its items in a fixed order, and not characters or column names."""
    is_other = isinstance(value, str | bytes | Mapping | set | frozenset)
    return isinstance(value, Iterable) and not is_other and not hasattr(value, "columns")


def retrained(
    old: Tokenizer,
    texts: Iterable[str],
    vocab_size: int,
    new_tokens: list[AddedToken],
    special_ids: Mapping[str, int],
    renamed: Mapping[str, str],
    options: dict[str, Any],
) -> Tokenizer:
    if "show_progress" in options:
        options["progress"] = options.pop("show_progress")
    known = ["reserved", *(field.name for field in fields(TrainingOptions))]
    if unknown := options.keys() - known:
        raise TypeError(f"this trainer has no option {min(unknown)!r}: it has {', '.join(known)}")
    config, definition = old.config, engine_of(old).definition
    if strangers := renamed.keys() - config.special_tokens:
        raise ValueError(
            f"special_tokens_map renames {min(strangers)!r}, which is no special token"
        )

    # As in the stock class, other added tokens belong to the old vocabulary. But chats keep theirs.
    templates_of_chats = _named_templates(definition.settings.get("chat_template"))
    written = "\0".join(text for each in templates_of_chats.values() for text in literals(each))
    listed = definition.settings.get("chat_control_tokens") or ()
    tokens = [
        replace(token, text=renamed.get(token.text, token.text))
        for _, token in sorted(definition.vocabulary.added.items())
        if token.special or token.text in listed or (token.text.strip() and token.text in written)
    ]
    config = renamed_config(config, renamed)
    settings = renamed_settings(definition.settings, renamed, engine_of(old).added_ids)
    settings.pop(NO_DROP_IN, None)
    if plain := settings.pop(PLAIN_TOKENS, None):
        raise ValueError(
            f"{plain} name ordinary pieces, which a new vocabulary may lack: unset them, or make "
            "them special with add_special_tokens"
        )
    start = untrained(config, options.pop("reserved", 0), [*tokens, *new_tokens])
    settings["extra_special_tokens"] += list(start.config.special_tokens)[
        len(config.special_tokens) :
    ]
    chosen = TrainingOptions(**options).like(engine_of(old))
    new = train_new(start, texts, vocab_size, chosen, special_ids).tokenizer
    return derive(new, replace(engine_of(new).definition, settings=settings))


def _named_templates(template: str | Mapping[str, str] | None) -> Mapping[str, str]:
    return {"default": template} if isinstance(template, str) else template or {}
