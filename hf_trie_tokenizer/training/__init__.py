"""Learns a vocabulary for greedy matching. docs/training.md describes the method.

`trainer.py` checks the arguments and runs these steps:

1. `texts.py` and `counting.py` read the corpus once, and count its units.
2. `stages.py` gives ids to characters, then to words, and then to phrases.
3. For words and for phrases, `search.py` chooses among the candidates of `candidates.py`.

The modules share these terms:

- A *source* is a named part of the corpus, which can be given a share of the training text.
- A *unit* is the text between two positions that no piece can span, such as ` word`. It gets the
  same tokens wherever it stands, so the trainer keeps each distinct unit once, with a weight.
- A *key* is a piece as the trie holds it. The two differ only in WordPiece, where the piece `play`
  has the key ` play`, and the piece `##ing` has the key `ing`.
- An *outline* is a string with each character replaced by a letter for its kind (`kinds.py`).
"""

from .trainer import train

__all__ = ["train"]
