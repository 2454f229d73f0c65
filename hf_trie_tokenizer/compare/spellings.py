"""Finding the words for which a tokenizer has one token.

A token's name does not say what it spells: `Ġa`, `▁a`, `##a` and `a</w>` are conventions of some
tokenizers, and plain text in others. So the tokenizer itself is asked.
"""

import functools
from collections.abc import Callable

from .adapters import Adapter, id_rows

# Is given a word, with its leading space if it has one, and tells whether it is one piece.
PieceTest = Callable[[str], bool]

_FIRST_WORD = "a"
_PROBE = "a.a a"  # It has a word without a space before it, and one with.


def piece_test(adapter: Adapter) -> PieceTest:
    """Reads the whole vocabulary through the decoder, if that gives each token's own text."""
    [probe] = id_rows(adapter, [_PROBE])
    if "".join(_spellings(adapter, probe)).removeprefix(" ") == _PROBE:
        return frozenset(_spellings(adapter, adapter.ordinary_ids())).__contains__
    return functools.cache(functools.partial(_is_encoded_whole, adapter))


def _spellings(adapter: Adapter, ids: list[int]) -> list[str]:
    """Each id is decoded after a word, since a decoder may drop the space that starts a text."""
    [first] = id_rows(adapter, [_FIRST_WORD])
    start, *decoded = adapter.decode([first, *([*first, id_] for id_ in ids)])
    return [text.removeprefix(start) for text in decoded]


def _is_encoded_whole(adapter: Adapter, word: str) -> bool:
    """Asks the encoder, where the decoder makes up the spaces between words, as WordPiece's does.

    The word is put on a second line, since an encoder may add a space at the start of a text.
    """
    [tokens] = adapter.trace([f"\n{word}"])
    ids = tokens.ids[tokens.ends > 1].tolist()
    if len(ids) != 1 or ids[0] == adapter.unknown_id:
        return False
    # A tokenizer that lowercases has one token for `Path`, but that token does not spell it.
    return word.removeprefix(" ") in adapter.decode([ids])[0]
