"""Describes the limits of an exported tokenizer.json in transformers.js and `tokenizers` 1.x.

The export does not run those two runtimes, so these notes follow from their known rules.
"""

from ..core.definition import Definition
from ..core.vocabulary import quote
from ..formats import exactness
from ..formats.byte_level_bpe import why_not_expressible
from ..formats.schema import STOCK_FILE, Json


def runtime_notes(definition: Definition, parts: Json) -> list[str]:
    """Returns a note for each runtime that cannot load the export, or may give another result.

    `parts` is the content of the exported tokenizer.json.
    """
    notes = []
    if parts["model"]["type"] == "WordLevel":
        reason = why_not_expressible(definition)
        notes.append(f"transformers.js cannot load this tokenizer, because {reason}.")
        if limit := exactness.why_not_in_version_1(definition):
            notes.append(f"{STOCK_FILE} is for tokenizers 0.x: {limit}.")
    elif doubt := _why_javascript_may_differ(definition, parts):
        notes.append(f"transformers.js may give other ids or text, because {doubt}.")
    if doubt := why_version_1_may_differ(definition):
        notes.append(f"tokenizers 1.x may give other ids, because {doubt}.")
    return notes


def why_version_1_may_differ(definition: Definition) -> str | None:
    """Returns a reason why `tokenizers` 1.x may find other added tokens than 0.x does, or None.

    The reason is a clause to follow "because". It applies to every kind of model in the file.
    """
    tokens = definition.vocabulary.added.values()
    if words := [token.text for token in tokens if token.single_word]:
        return f"it finds other added tokens inside {quote(words[0])} where that is no single word"
    spaced = [token.text for token in tokens if token.text[0].isspace()]
    if spaced and any(token.rstrip for token in tokens):
        return f"it does not find {quote(spaced[0])} after a token that has rstrip"
    return None


def _why_javascript_may_differ(definition: Definition, parts: Json) -> str | None:
    """Returns a reason why transformers.js may give other ids or text, or None."""
    if parts["normalizer"] or definition.config.wordpiece:
        return "it has its own rules for normalizing text and for splitting words"
    tokens = definition.vocabulary.added.values()
    if words := [token.text for token in tokens if token.single_word]:
        return f"it ignores the flag single_word of {quote(words[0])}"
    if exactness.why_two_passes(definition):
        return "it finds overlapping added tokens in another order"
    if stripping := [token.text for token in tokens if token.lstrip or token.rstrip]:
        return f"beside {quote(stripping[0])} it takes U+FEFF for a space, and U+0085 for none"
    return None
