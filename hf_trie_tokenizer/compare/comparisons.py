"""Defines the two public result classes, which add display methods to the data in `results.py`."""

import dataclasses
import shutil
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult

from . import page, terminal
from .results import CorpusResults, TextResults


class _Displayable:
    """Lets a result dataclass be shown in a terminal, in a notebook, as a page or as JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain data, as `hf-trie compare --json` prints it.

        Example:
            >>> compare_text("Hello").to_dict()["splits"][0]["pieces"]
            ['Hello']
        """
        assert dataclasses.is_dataclass(self)
        return dataclasses.asdict(self)

    def to_html(self) -> str:
        """Return the result as a whole HTML page, which needs no other file and no network.

        Example:
            >>> "Hello" in compare_text("Hello").to_html()
            True
        """
        return page.render(self, whole=True)

    def __str__(self) -> str:
        lines = terminal.render(self, shutil.get_terminal_size((120, 24)).columns)
        return "\n".join(line.plain.rstrip() for line in lines)

    __repr__ = __str__

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from terminal.render(self, options.max_width)

    def _repr_html_(self) -> str:
        return page.render(self, whole=False)


class TextComparison(_Displayable, TextResults):
    """Holds the result of `compare_text`. It prints as text, and displays as HTML in a notebook.

    Args:
        text: The text that was tokenized.
        splits: One entry for each tokenizer, with its `name`, `vocab_size`, `pieces`, `ids`,
            `offsets` and `unknown_id`. `decoded` is the text that the ids decode to, and `losses`
            says why that differs from `text`, if it does.
        notes: Caveats to keep in mind when reading the result.

    Example:
        >>> wordpiece = compare_text("two  spaces").splits[3]
        >>> wordpiece.pieces, wordpiece.losses
        (['two', 'spaces'], ('whitespace',))
    """


class CorpusComparison(_Displayable, CorpusResults):
    """Holds the result of `compare_corpus`. It prints as tables, and displays as HTML in notebooks.

    Args:
        verdict: The main findings, in a few sentences.
        vocab_size: The vocabulary size at which the tokenizers were trained. If none was trained,
            this is None, as are `digits` and `training`.
        digits: The size of the groups into which numbers were cut, or 0 if there was no such rule.
        seed: The random seed that chose the training text and the held-out text.
        training_files: The names of the files that tokenizers or models were trained on.
        training: The `documents` and `bytes` that the tokenizers were trained on.
        by: The field by which held-out records were grouped. If None, each file is a group.
        held_out: The `documents` and `bytes` that were measured, by group.
        pretraining: The `tokens`, `seeds`, `model` and `device`, if models were trained.
        tokenizers: One entry for each tokenizer, with its `name`, `library`, `vocab_size`,
            `training_seconds`, `load_seconds`, `memory_mb` and `bits_per_byte_by_seed`. `files`
            holds its figures for each group, and `overall` those for all groups together. A
            figure that was not measured is None.
        examples: A `TextComparison` for each text that is shown token by token.
        notes: Caveats to keep in mind when reading the result.
        shares: Each source's `requested` share of the bytes, and the share that it really had in
            `training` and in `pretraining`. This is empty without weights or a balance.

    Example:
        >>> texts = [f"{n} {word}" for n in range(20) for word in dir(str)]
        >>> result = compare_corpus({"names": texts}, 300)
        >>> result.tokenizers[0].name, result.tokenizers[0].overall.round_trips
        ('Trie, in words', 1.0)
    """
