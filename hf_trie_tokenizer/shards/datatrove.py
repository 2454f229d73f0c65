"""A step for datatrove pipelines."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from datatrove.io import get_datafolder
from datatrove.pipeline.base import PipelineStep

from .formats import datatrove_metadata
from .writing.encoding import Encoding

__all__ = ["TrieDocumentTokenizer"]

_BATCH_CHARACTERS = 2**20
_BATCH_DOCUMENTS = 2**14


class TrieDocumentTokenizer(PipelineStep):  # type: ignore[misc]
    """Ends a pipeline as datatrove's `DocumentTokenizer` does: each task writes one `.ds` file.

    Documents keep their order. `DocumentTokenizerMerger` can shuffle and merge the files.
    """

    name = "Trie tokenizer"
    type = "🔢 - TOKENIZER"

    def __init__(
        self,
        output_folder: Any,
        *,
        tokenizer: Any = None,
        bos: bool = False,
        eos: bool = True,
        bits: int | None = None,
        allow_special: bool = False,
    ) -> None:
        super().__init__()
        self.output_folder = get_datafolder(output_folder)
        self.encoding = Encoding.choose(
            tokenizer, bos=bos, eos=eos, bits=bits, allow_special=allow_special
        )

    def run(self, data: Iterable[Any], rank: int = 0, world_size: int = 1) -> None:
        name, tokens = f"{rank:05}.ds", 0
        with contextlib.ExitStack() as stack:
            for texts in _batches(data or ()):
                with self.track_time(unit="batch"):
                    ids, lengths = self.encoding.whole(texts)
                    # datatrove's readers fail on an empty file, so a task may write none.
                    if ids and not tokens:
                        ids_file, index_file = (
                            stack.enter_context(self.output_folder.open(each, "wb"))
                            for each in (name, f"{name}.index")
                        )
                    if ids:
                        ids_file.write(ids)
                        index_file.write((tokens + lengths.cumsum()).astype("<u8").tobytes())
                        tokens += int(lengths.sum())
                for length in lengths.tolist():
                    self.stat_update("tokens", value=length)
                self.stat_update("empty documents", value=len(texts) - len(lengths), unit="batch")
        if tokens:
            fingerprint, width = self.encoding.tokenizer.fingerprint, self.encoding.dtype.itemsize
            with self.output_folder.open(f"{name}.metadata", "wb") as file:
                file.write(datatrove_metadata(fingerprint, width, tokens))


def _batches(documents: Iterable[Any]) -> Iterator[list[str]]:
    texts: list[str] = []
    size = 0
    for document in documents:
        texts.append(document.text)
        size += len(document.text)
        if size >= _BATCH_CHARACTERS or len(texts) >= _BATCH_DOCUMENTS:
            yield texts
            texts, size = [], 0
    if texts:
        yield texts
