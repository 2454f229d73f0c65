"""What every conversion must satisfy."""

from pathlib import Path

from hf_trie_tokenizer import Tokenizer, convert

from ._support import TEXTS, check_works, unless_refused


def check_conversion(
    source: Path, folder: Path, lossless: bool, format: str | None
) -> Tokenizer | None:
    """Returns None if the source was refused. As a `Path`, it is never taken for a Hub name."""
    tokenizer = unless_refused(
        lambda: convert(source, lossless=lossless, format=format, sample=TEXTS[1:]), folder
    )
    if tokenizer is not None:
        assert tokenizer.report
        assert not (lossless and tokenizer.report.losses)
        str(tokenizer.report)
        check_works(tokenizer, folder / "saved")
    return tokenizer
