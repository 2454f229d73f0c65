"""Finds the words for which a tokenizer has a single token.

A token's name does not say what text it stands for. `Ġa`, `▁a`, `##a` and `a</w>` are conventions
in some tokenizers, and plain text in others. This module therefore runs the tokenizer's own decoder
or encoder, and never interprets a name.
"""

import functools
from collections.abc import Callable

from .adapters import Adapter, encode_to_lists

# A `PieceTest` takes a word, with its leading space if it has one, and tells whether the word is
# one piece.
PieceTest = Callable[[str], bool]

_FIRST_WORD = "a"
_PROBE = "a.a a"  # This text has a word with a space before it, and one without.


def piece_test(adapter: Adapter) -> PieceTest:
    """Returns a function that tells whether the tokenizer has a single token for a word.

    If the tokens of a probe text, decoded one by one, add up to that text, then the decoder shows
    each token's own text, and the whole vocabulary is decoded into a set. Otherwise each word is
    encoded when it is first asked about.
    """
    [probe] = encode_to_lists(adapter, [_PROBE])
    if "".join(_spellings(adapter, probe)).removeprefix(" ") == _PROBE:
        return frozenset(_spellings(adapter, adapter.ordinary_ids())).__contains__
    return functools.cache(functools.partial(_is_encoded_whole, adapter))


def _spellings(adapter: Adapter, ids: list[int]) -> list[str]:
    """Returns the text that each id decodes to.

    Each id is decoded after a fixed word, since a decoder may drop the space that starts a text.
    """
    [first] = encode_to_lists(adapter, [_FIRST_WORD])
    start, *decoded = adapter.decode([first, *([*first, id_] for id_ in ids)])
    return [text.removeprefix(start) for text in decoded]


def _is_encoded_whole(adapter: Adapter, word: str) -> bool:
    """Tells whether the encoder turns `word` into one token that spells it.

    This serves tokenizers whose decoder inserts the spaces between words, as WordPiece's does. The
    word is put on a second line, since an encoder may add a space at the start of a text.
    """
    [tokens] = adapter.encode_with_offsets([f"\n{word}"])
    ids = tokens.ids[tokens.ends > 1].tolist()
    if len(ids) != 1 or ids[0] == adapter.unknown_id:
        return False
    # A tokenizer that lowercases has one token for `Path`, but that token does not spell it.
    return word.removeprefix(" ") in adapter.decode([ids])[0]
