"""What an exported tokenizer.json cannot do in the runtimes that the export does not run itself."""

from ..core.definition import Definition
from ..core.vocabulary import brief
from ..formats import exactness
from ..formats.byte_level_bpe import why_not_expressible
from ..formats.schema import STOCK_FILE, Json


def runtime_notes(definition: Definition, parts: Json) -> list[str]:
    """Names each runtime that cannot load the file `parts`, or is not known to give our result."""
    if parts["model"]["type"] != "WordLevel":
        doubt = _why_javascript_may_differ(definition, parts)
        return [f"transformers.js may give other ids or text, because {doubt}."] if doubt else []
    reason = why_not_expressible(definition)
    notes = [f"transformers.js cannot load this tokenizer, because {reason}."]
    if limit := exactness.why_not_in_version_1(definition):
        notes.append(f"{STOCK_FILE} is for tokenizers 0.x: {limit}.")
    return notes


def _why_javascript_may_differ(definition: Definition, parts: Json) -> str | None:
    if parts["normalizer"] or definition.config.wordpiece:
        return "it has its own rules for normalizing text and for splitting words"
    for token in definition.vocabulary.added.values():
        if token.single_word or token.lstrip or token.rstrip:
            return f"it has its own rules for the flags of the added token {brief(token.text)}"
    if exactness.why_two_passes(definition):
        return "it finds overlapping added tokens in another order"
    # There the steps of a sequence are not told which tokens are added ones.
    if parts["decoder"]["type"] == "Sequence":
        return "its decoder cannot undo the spelling of duplicate pieces and accented added tokens"
    return None
