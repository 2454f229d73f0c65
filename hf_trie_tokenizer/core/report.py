"""Defines the report of a conversion. The converters fill it in, and a `Tokenizer` carries it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    r"""What a conversion changed. `str(report)` is what `hf-trie convert` prints.

    Args:
        source: The name of the file, folder or Hub model that was converted.
        format: The format that the source was read as, in words for people.
        source_size: The source's highest id + 1.
        size: The result's highest id + 1, which includes any appended bytes and special tokens.
        is_drop_in: Whether weights trained with the source get the ids that they expect.
        losses: What encoding and then decoding a text loses. A lossless tokenizer has none.
        not_honoured: The source's rules that were not carried over.
        warnings: What may be wrong with the source.
        notes: What was assumed or chosen.
        sample_size: How many texts the next three fields were measured on. A field that was not
            measured is None. Without a sample, a field is given only if it holds for any text.
        round_trips: The share of the sample texts that decode to exactly themselves.
        same_ids: The share of the sample texts that get the source's ids.
        token_ratio: The result's number of tokens for the sample, divided by the source's.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("pieces.txt").write_text("play\ning\n")
        >>> report = convert("pieces.txt").report
        >>> report.format, report.source_size, report.size, report.losses
        ('list of pieces', 2, 258, ())
    """

    source: str
    format: str
    source_size: int
    size: int
    is_drop_in: bool
    losses: tuple[str, ...]
    not_honoured: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    sample_size: int
    round_trips: float | None
    same_ids: float | None
    token_ratio: float | None

    @property
    def appended(self) -> range:
        """The ids that were appended for missing bytes and special tokens."""
        return range(self.source_size, self.size)

    @property
    def cautions(self) -> list[str]:
        """The sentences about what needs the user's attention, which `convert` warns with."""
        cautions = list(self.warnings)
        if self.appended:
            cautions.append(
                f"{len(self.appended):,} missing bytes or special tokens were appended, so the "
                f"size is {self.size:,}, up from {self.source_size:,}. "
                "An existing embedding may be too small: resize it."
            )
        if self.not_honoured:
            cautions.append(f"Not carried over: {'; '.join(self.not_honoured)}.")
        if not self.is_drop_in:
            cautions.append(
                "Its ids or their number can differ from the source's, so this is no drop-in for "
                "existing weights. Use it to train a new model."
            )
        return cautions

    def facts(self) -> dict[str, str]:
        """Returns the label and the text of each line in the printed report's table."""
        appended = self.appended
        facts = {
            "Source": f"{self.source}, {self.format}",
            "Size": f"{self.size:,} ids",
            "Appended": f"ids {appended[0]} to {appended[-1]}" if appended else "nothing",
            "Drop-in": "yes" if self.is_drop_in else "no",
            "Round trip": f"loses {'; '.join(self.losses)}" if self.losses else "lossless",
        }
        if self.round_trips is not None:
            facts["Comes back"] = f"{self.round_trips:.1%} of {self.sample_size:,} sample texts"
        if self.same_ids is not None:
            facts["Same ids"] = f"{self.same_ids:.1%} of {self.sample_size:,} sample texts"
        if self.token_ratio is not None:
            facts["Tokens"] = f"{self.token_ratio:.3f} times the source's"
        return facts

    def __str__(self) -> str:
        facts = [f"{name:<12}{value}" for name, value in self.facts().items()]
        return "\n".join([*facts, *self.notes, *self.cautions])
