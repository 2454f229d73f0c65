"""Running an exported tokenizer beside ours, on hard texts and on the user's."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from ..core.vocabulary import as_text, brief
from ..support.display import counted
from ..support.errors import refuse_table
from ..support.progress import progress_bar
from ..support.sampling import batches
from ..support.text import utf8
from ..tokenizer import Tokenizer, engine_of

# For each text, all that must be the same, starting with its ids.
Encode = Callable[[list[str]], list[object]]

# The stock library holds about 200 bytes for each character that it encodes at once. So a longer
# document is checked in parts of this many characters, and a batch has about as many.
_PART_LENGTH = 2**16

_HARD_TEXTS = (
    *("", " ", "\n", "a", " a", "a ", "  two  spaces  ", "\ttab\r\nand\rline\n\n\n", " " * 300),
    "One of the oldest questions, of theory and of the world: it's 1,250.50 or 20240131?",
    "def f(x):\n    return {'a': x[0] * 2}  # \\x41 \\n \\\\ [UNK] ##s <0x41> ▁ Ġ X \0\x1b\x7f",
    "naïve café 你好，世界 こんにちは 한국어 Привет नमस्ते مرحبا می\u200cروم สวัสดี",
    "🥝 👨‍👩‍👧 ❤️ 🇩🇪 e\u0301 \ufeff\ufffd\u00a0\u2028\U0010ffff",
    "=" * 3000,
)


class Checker:
    def __init__(
        self, tokenizer: Tokenizer, corpus: Iterable[str] | None, progress: bool | None
    ) -> None:
        refuse_table(corpus, "corpus")
        self._engine, self._corpus, self._progress = engine_of(tokenizer), corpus, progress

    def compare(self, ours: Encode, theirs: Encode, *, may_differ: bool = False) -> str:
        """Says on what both agree. Raises `ValueError` at the first difference, unless allowed."""
        groups = {"hard text": self._hard_texts()}
        if self._corpus is not None:
            groups["document"] = iter(self._corpus)
        found = []
        for noun, texts in groups.items():
            total, same = self._count(ours, theirs, texts, may_differ)
            if not total:
                raise ValueError("the corpus holds no text")
            count = counted(total, noun)
            found.append(count if same == total else f"{same:,} of {count}")
        return " and ".join(found)

    def _count(
        self, ours: Encode, theirs: Encode, texts: Iterable[str], may_differ: bool
    ) -> tuple[int, int]:
        total = differing = last_differing = size = 0
        with progress_bar("Checking", None, shown=self._progress) as report:
            for batch in batches(
                _numbered_parts(texts), lambda each: len(each[1]) + 1, _PART_LENGTH
            ):
                parts = [part for _, part in batch]
                for (number, part), own, other in zip(
                    batch, ours(parts), theirs(parts), strict=True
                ):
                    if own != other and not may_differ:
                        raise ValueError(
                            "nothing was exported, because the result treats this text "
                            f"differently: {brief(_shortened(part, ours, theirs))}"
                        )
                    if own != other and number != last_differing:
                        differing, last_differing = differing + 1, number
                    total, size = number, size + len(part)
                report(size)
        return total, total - differing

    def _hard_texts(self) -> Iterator[str]:
        """With every piece and added token, each alone and between its neighbours."""
        yield from _HARD_TEXTS
        vocabulary = self._engine.definition.vocabulary
        pieces = filter(None, (as_text(piece or b"") for piece in self._engine.matchable))
        while group := list(itertools.islice(pieces, 200)):
            yield from ("".join(group), "\n".join(group))
        for token in vocabulary.added.values():
            text = f"{token.text}a{token.text}{token.text}"
            yield text if token.special else f"{text} {token.text} b"


def _numbered_parts(texts: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yields each part of each text, with the number of its text, counted from 1."""
    for number, text in enumerate(texts, 1):
        whole = utf8(text).decode()
        for start in range(0, len(whole) or 1, _PART_LENGTH):
            yield number, whole[start : start + _PART_LENGTH]


def _shortened(text: str, ours: Encode, theirs: Encode) -> str:
    """A part that still differs."""
    while len(text) > 40:
        size = len(text) * 3 // 4
        shorter = (part for part in (text[:size], text[-size:]) if ours([part]) != theirs([part]))
        if not (found := next(shorter, None)):
            break
        text = found
    return text
