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
            groups["document"] = (utf8(text).decode() for text in self._corpus)
        found = []
        for noun, texts in groups.items():
            total, same = self._count(ours, theirs, texts, may_differ)
            if not total:
                raise ValueError("the corpus holds no text")
            found.append(f"{same:,} of " * (same < total) + counted(total, noun))
        return " and ".join(found)

    def _count(
        self, ours: Encode, theirs: Encode, texts: Iterable[str], may_differ: bool
    ) -> tuple[int, int]:
        total = same = size = 0
        with progress_bar("Checking", None, shown=self._progress) as report:
            for batch in batches(texts, len, 2**20):
                for text, own, other in zip(batch, ours(batch), theirs(batch), strict=True):
                    if own != other and not may_differ:
                        raise ValueError(
                            "nothing was exported, because the result treats this text "
                            f"differently: {brief(_shortened(text, ours, theirs))}"
                        )
                    total, same, size = total + 1, same + (own == other), size + len(text)
                report(size)
        return total, same

    def _hard_texts(self) -> Iterator[str]:
        """With every piece and added token, each alone and between its neighbours."""
        yield from _HARD_TEXTS
        vocabulary = self._engine.definition.vocabulary
        pieces = filter(None, (as_text(piece or b"") for piece in self._engine.matchable))
        while group := list(itertools.islice(pieces, 200)):
            yield from ("".join(group), "\n".join(group))
        for token in vocabulary.added.values():
            yield f"{token.text}a{token.text}{token.text}" + f" {token.text} b" * (
                not token.special
            )


def _shortened(text: str, ours: Encode, theirs: Encode) -> str:
    """A part that still differs."""
    while len(text) > 40:
        size = len(text) * 3 // 4
        shorter = (part for part in (text[:size], text[-size:]) if ours([part]) != theirs([part]))
        if not (found := next(shorter, None)):
            break
        text = found
    return text
