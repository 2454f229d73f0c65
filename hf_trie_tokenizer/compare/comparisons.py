"""What a comparison returns: its results, and the ways to show them."""

import dataclasses
import shutil
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult

from . import page, terminal
from .results import CorpusResults, TextResults


class _Shown:
    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain data, as `hf-trie compare --json` prints it.

        Example:
            >>> compare_text("Hello").to_dict()["splits"][0]["pieces"]
            ['Hello']
        """
        assert dataclasses.is_dataclass(self)
        return dataclasses.asdict(self)

    def to_html(self) -> str:
        """Give the result as a whole page, which needs no other file and no network.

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


class TextComparison(_Shown, TextResults):
    """What `compare_text` returns. It prints as text, and displays as a page in a notebook.

    Args:
        text: What was split.
        splits: One for each tokenizer: its `name`, `vocab_size`, `pieces`, `ids`, `offsets`,
            `unknown_id`, the `decoded` text, and the `losses` of that.
        notes: What to keep in mind when reading it.

    Example:
        >>> wordpiece = compare_text("two  spaces").splits[3]
        >>> wordpiece.pieces, wordpiece.losses
        (['two', 'spaces'], ('whitespace',))
    """


class CorpusComparison(_Shown, CorpusResults):
    """What `compare_corpus` returns. It prints as tables, and displays as a page in a notebook.

    Args:
        verdict: What was found, in a few sentences.
        vocab_size: The ids that each tokenizer could learn. If none was trained, this is None, as
            are `digits` and `training`.
        digits: The size of the groups into which numbers were cut, or 0.
        seed: What decided the split and the samples.
        training_files: The names of the files that tokenizers or models were trained on.
        training: The `documents` and `bytes` that were trained on.
        by: The field by which held-out records were grouped. If None, each file is a group.
        held_out: The `documents` and `bytes` that were measured, by group.
        pretraining: The `tokens`, `seeds`, `model` and `device`, if models were trained.
        tokenizers: For each: its `name`, `library`, `vocab_size`, `training_seconds`,
            `load_seconds`, `memory_mb`, `bits_per_byte_by_seed`, and its figures, by group in
            `files` and `overall`. What was not measured is None.
        examples: A `TextComparison` for each text that is shown.
        notes: What to keep in mind when reading it.
        shares: With weights or a balance, each source's `requested` share of the bytes, and the
            share that it really had in `training` and in `pretraining`.

    Example:
        >>> texts = [f"{n} {word}" for n in range(20) for word in dir(str)]
        >>> result = compare_corpus({"names": texts}, 300)
        >>> result.tokenizers[0].name, result.tokenizers[0].overall.round_trips
        ('Trie, in words', 1.0)
    """
