"""`train_new_from_iterator`: what a new vocabulary takes over from the old one."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from ..core.config import ROLES, templates
from ..core.vocabulary import AddedToken
from ..corpus import Corpus
from ..tokenizer import Tokenizer, derive, engine_of
from ..training.trainer import TrainingOptions, train_new, untrained
from .saved_options import PLAIN_TOKENS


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

    def rename(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(rename, value))
        return renamed.get(value, value) if isinstance(value, str) else value

    # As in the stock class, added tokens that are not special belong to the old vocabulary.
    tokens = [
        replace(token, text=rename(token.text))
        for _, token in sorted(definition.vocabulary.added.items())
        if token.special
    ]
    config = config.replace(
        **{name: rename(getattr(config, name)) for name in (*ROLES, "special_tokens")},
        template=rename(templates(config)[0]),
        pair_template=rename(config.pair_template),
    )
    settings = {
        name: rename(value) if name.endswith(("_token", "_tokens")) else value
        for name, value in definition.settings.items()
    }
    if plain := settings.pop(PLAIN_TOKENS, None):
        raise ValueError(
            f"{plain} name ordinary pieces, which a new vocabulary may lack: unset them, or make "
            "them special with add_special_tokens"
        )
    if renamed and settings.get("chat_template"):
        warnings.warn(
            f"the chat template is kept as it is. If it writes {', '.join(renamed)}, which "
            "special_tokens_map renames, set chat_template on the new tokenizer",
            stacklevel=3,
        )
    start = untrained(config, options.pop("reserved", 0), [*tokens, *new_tokens])
    settings["extra_special_tokens"] += start.config.special_tokens[len(config.special_tokens) :]
    new, _ = train_new(start, texts, vocab_size, TrainingOptions(**options).like(old))
    return derive(new, replace(engine_of(new).definition, settings=settings))
