"""Implements `train_new_from_iterator`, which learns new pieces and keeps the other settings."""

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
    """Iterates over the texts in `batches`, and reports `length` for the progress bar."""

    batches: Iterable[Any]
    length: int | None

    def __iter__(self) -> Iterator[str]:
        for batch in self.batches:
            yield from batch if _is_ordered_iterable(batch) else [batch]

    def __length_hint__(self) -> int:
        return self.length or 0


def unbatched(batches: Iterable[Any], length: int | None) -> Iterable[str]:
    """Flattens an iterable whose items are texts or batches of texts.

    A `Corpus` is returned unchanged, because the trainer reads it directly. So is a value that is
    not an ordered iterable, so that the trainer refuses it with its usual message.
    """
    needs_flattening = _is_ordered_iterable(batches) and not isinstance(batches, Corpus)
    return _Unbatched(batches, length) if needs_flattening else batches


def _is_ordered_iterable(value: object) -> bool:
    """Returns whether `value` yields items in a fixed order, and not characters or keys."""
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
    """Trains a new vocabulary with the config, the special tokens and the settings of `old`.

    Args:
        old: The tokenizer to take those from.
        texts: The training texts.
        vocab_size: The number of ids of the result.
        new_tokens: Special tokens to add to those of `old`.
        special_ids: The ids that particular special tokens must get, by their text.
        renamed: A mapping from the text of a special token to its new text.
        options: The keywords for the trainer. This function modifies the dict.
    """
    if "show_progress" in options:
        options["progress"] = options.pop("show_progress")
    known = ["reserved", *(field.name for field in fields(TrainingOptions))]
    if unknown := options.keys() - known:
        raise TypeError(f"this trainer has no option {min(unknown)!r}: it has {', '.join(known)}")
    config, definition = old.config, engine_of(old).definition
    if not_special := renamed.keys() - config.special_tokens:
        raise ValueError(
            f"special_tokens_map renames {min(not_special)!r}, which is no special token"
        )

    # As in the stock class, added tokens that are not special are dropped with the old vocabulary.
    # Those that a chat template writes, or that `chat_control_tokens` lists, are kept.
    chat_templates = _named_templates(definition.settings.get("chat_template"))
    template_text = "\0".join(text for each in chat_templates.values() for text in literals(each))
    listed = definition.settings.get("chat_control_tokens") or ()
    tokens = [
        replace(token, text=renamed.get(token.text, token.text))
        for _, token in sorted(definition.vocabulary.added.items())
        if token.special
        or token.text in listed
        or (token.text.strip() and token.text in template_text)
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
    new_special_tokens = list(start.config.special_tokens)[len(config.special_tokens) :]
    settings["extra_special_tokens"] += new_special_tokens
    training_options = TrainingOptions(**options).like(engine_of(old))
    new = train_new(start, texts, vocab_size, training_options, special_ids).tokenizer
    return derive(new, replace(engine_of(new).definition, settings=settings))


def _named_templates(template: str | Mapping[str, str] | None) -> Mapping[str, str]:
    return {"default": template} if isinstance(template, str) else template or {}
