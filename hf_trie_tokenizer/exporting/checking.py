"""Compares an exported tokenizer with the original, on built-in hard texts and on a corpus."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from ..core.vocabulary import as_text, quote
from ..support.display import count_with_noun
from ..support.errors import refuse_dataframe
from ..support.progress import progress_bar
from ..support.sampling import batches
from ..support.text import utf8
from ..tokenizer import Tokenizer, engine_of

# An `Encode` function returns one result for each text, such as its ids, or its ids and their
# decoded text. Two tokenizers agree on a text if their results for it are equal.
Encode = Callable[[list[str]], list[object]]

# The `tokenizers` library needs about 200 bytes of memory for each character that it encodes at
# once. So a longer document is checked in chunks of this many characters, and each batch has about
# as many.
_CHUNK_LENGTH = 2**16

_HARD_TEXTS = (
    *("", " ", "\n", "a", " a", "a ", "  two  spaces  ", "\ttab\r\nand\rline\n\n\n", " " * 300),
    "One of the oldest questions, of theory and of the world: it's 1,250.50 or 20240131?",
    "def f(x):\n    return {'a': x[0] * 2}  # \\x41 \\n \\\\ [UNK] ##s <0x41> ▁ Ġ X \0\x1b\x7f",
    "naïve café 你好，世界 こんにちは 한국어 Привет नमस्ते مرحبا می\u200cروم สวัสดี",
    "🥝 👨‍👩‍👧 ❤️ 🇩🇪 e\u0301 \ufeff\ufffd\u00a0\u2028\U0010ffff",
    "=" * 3000,
)


class Checker:
    """Runs two tokenizers over the hard texts and the user's corpus, and compares their results."""

    def __init__(
        self, tokenizer: Tokenizer, corpus: Iterable[str] | None, progress: bool | None
    ) -> None:
        refuse_dataframe(corpus, "corpus")
        self._engine, self._corpus, self._progress = engine_of(tokenizer), corpus, progress

    def compare(self, ours: Encode, theirs: Encode, *, may_differ: bool = False) -> str:
        """Compares two encoders, and returns a phrase like "9 built-in test texts and 3 documents".

        The phrase counts the texts on which the encoders agree, for use in the report.

        Raises:
            ValueError: If the corpus is empty, or at the first difference unless `may_differ` is
                set.
        """
        groups = {"built-in test text": self._hard_texts()}
        if self._corpus is not None:
            groups["document"] = iter(self._corpus)
        summaries = []
        for noun, texts in groups.items():
            total, same = self._count_matches(ours, theirs, texts, may_differ)
            if not total:
                raise ValueError("the corpus holds no text")
            count = count_with_noun(total, noun)
            summaries.append(count if same == total else f"{same:,} of {count}")
        return " and ".join(summaries)

    def _count_matches(
        self, ours: Encode, theirs: Encode, texts: Iterable[str], may_differ: bool
    ) -> tuple[int, int]:
        """Returns the number of texts, and the number on which both encoders agree."""
        total = differing = last_differing = size = 0
        with progress_bar("Checking", None, shown=self._progress) as report_progress:
            for batch in batches(
                _numbered_chunks(texts), lambda each: len(each[1]) + 1, _CHUNK_LENGTH
            ):
                chunks = [chunk for _, chunk in batch]
                for (number, chunk), own, other in zip(
                    batch, ours(chunks), theirs(chunks), strict=True
                ):
                    if own != other and not may_differ:
                        raise ValueError(
                            "nothing was exported, because the exported tokenizer treats this "
                            f"text differently: {quote(_shrink_mismatch(chunk, ours, theirs))}"
                        )
                    if own != other and number != last_differing:
                        differing += 1
                        last_differing = number
                    total = number
                    size += len(chunk)
                report_progress(size)
        return total, total - differing

    def _hard_texts(self) -> Iterator[str]:
        """Yields the fixed hard texts, then texts that hold the pieces and the added tokens.

        They hold each piece that text can match and that is valid UTF-8, both back to back and on a
        line of its own.
        """
        yield from _HARD_TEXTS
        vocabulary = self._engine.definition.vocabulary
        pieces = filter(None, (as_text(piece or b"") for piece in self._engine.matchable))
        while group := list(itertools.islice(pieces, 200)):
            yield from ("".join(group), "\n".join(group))
        # A special token is not tried beside spaces. llama.cpp ignores its `lstrip` and `rstrip`,
        # and `_needs_flags` in `gguf_vocabulary.py` decides whether that matters.
        for token in vocabulary.added.values():
            text = f"{token.text}a{token.text}{token.text}"
            yield text if token.special else f"{text} {token.text} b"


def _numbered_chunks(texts: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields each chunk of each text, with the number of its text, counted from 1."""
    for number, text in enumerate(texts, 1):
        # The round trip through UTF-8 replaces each lone surrogate with U+FFFD.
        whole = utf8(text).decode()
        for start in range(0, len(whole) or 1, _CHUNK_LENGTH):
            yield number, whole[start : start + _CHUNK_LENGTH]


def _shrink_mismatch(text: str, ours: Encode, theirs: Encode) -> str:
    """Returns a short stretch of `text` on which the encoders still differ, for an error."""
    while len(text) > 40:
        size = len(text) * 3 // 4
        shorter = (part for part in (text[:size], text[-size:]) if ours([part]) != theirs([part]))
        if not (found := next(shorter, None)):
            break
        text = found
    return text
