"""Implements `compare_text`, which shows how each tokenizer splits one text."""

import functools
from collections.abc import Iterable

from ..support.errors import blame_library
from ..support.text import utf8
from ..tokenizer import TokenizerLike, load
from .adapters import TrieAdapter
from .comparisons import TextComparison
from .lineup import RIVALS, Entry, byte_entry
from .metrics import losses
from .results import Split
from .sources import open_others

MAX_TEXT_BYTES = 200_000


def compare_text(text: str, *, others: Iterable[TokenizerLike] = ()) -> TextComparison:
    """Split a text with the built-in trie and with other algorithms trained on the same corpus.

    Args:
        text: The text to split. It may have at most 200,000 bytes of UTF-8.
        others: More tokenizers: Hub names, folders, files, `Tokenizer`s or `TrieTokenizer`s.

    Example:
        >>> [split.name for split in compare_text("two  spaces").splits]
        ['Trie', 'BPE', 'Unigram', 'WordPiece', 'Words', 'Code points', 'Bytes']
    """
    valid = checked_text(text)
    added = open_others(others)
    lineup = _shipped_entries()
    notes = [
        f"Trie is the built-in tokenizer. The rivals were trained on its text, which is mostly "
        f"technical writing, with its limit of {lineup[0].adapter.size:,} ids. None has "
        "phrases; --corpus also trains a trie with them.",
        *others_notes(added),
    ]
    if valid != text:
        notes.append("Lone surrogates, or bytes that are not UTF-8, were read as U+FFFD.")
    return TextComparison(valid, split_all([*lineup, *added], valid), notes)


def checked_text(text: str) -> str:
    """Returns `text` with lone surrogates replaced, or raises if it is not a str or is too long."""
    if not isinstance(text, str):
        raise TypeError(f"the text must be a str, not {type(text).__name__}")
    if len(data := utf8(text)) > MAX_TEXT_BYTES:
        raise ValueError(
            f"the text has {len(data):,} bytes, and at most {MAX_TEXT_BYTES:,} are split token by "
            "token. Measure it with --corpus (compare_corpus in Python)."
        )
    return data.decode()


def others_notes(added: list[Entry], *, is_alone: bool = False) -> list[str]:
    """Returns the report's notes on the tokenizers that the user added.

    The first note warns that they are not like for like. It is left out if `is_alone` says that
    only one tokenizer is measured.
    """
    notes = [entry.note for entry in added if entry.note]
    if is_alone or not added:
        return notes
    names = ", ".join(f"{entry.name} ({entry.adapter.size:,} ids)" for entry in added)
    caution = f"Trained elsewhere, on other text or at another size, so not like for like: {names}."
    return [caution, *notes]


def split_all(entries: list[Entry], text: str) -> list[Split]:
    return [_split(entry, text) for entry in entries]


def _split(entry: Entry, text: str) -> Split:
    adapter = entry.adapter
    with blame_library(entry.name):
        [tokens] = adapter.encode_with_offsets([text])
        ids = tokens.ids.tolist()
        [decoded] = adapter.decode([ids])
    return Split(
        name=entry.name,
        vocab_size=adapter.size,
        pieces=list(map(functools.cache(adapter.piece), ids)),
        ids=ids,
        offsets=list(zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True)),
        unknown_id=adapter.unknown_id,
        decoded=decoded,
        losses=losses(adapter, text, tokens, decoded),
    )


@functools.cache
def _shipped_entries() -> list[Entry]:
    """Loads the built-in trie, which comes first, and the rivals that ship with the package."""
    return [
        Entry("Trie", TrieAdapter(load())),
        *(rival.shipped() for rival in RIVALS),
        byte_entry(),
    ]
