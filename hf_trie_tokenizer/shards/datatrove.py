"""Provides a step that tokenizes the documents of a datatrove pipeline."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterable
from typing import Any

from datatrove.io import get_datafolder
from datatrove.pipeline.base import PipelineStep

from ..support.sampling import batches
from ..tokenizer import TokenizerLike
from .formats import datatrove_metadata
from .writing.encoding import DocumentEncoder
from .writing.tokenizer_name import checked_name, name_in_metadata

__all__ = ["TrieDocumentTokenizer"]

_BATCH_CHARACTERS = 2**20
# A document counts as at least this many characters, so that a batch of tiny ones is bounded too.
_MIN_DOCUMENT_COST = 64


class TrieDocumentTokenizer(PipelineStep):  # type: ignore[misc]
    """End a datatrove pipeline as its `DocumentTokenizer` does: each task writes one `.ds` file.

    Documents keep their order. `DocumentTokenizerMerger` can shuffle and merge the files.

    Args:
        output_folder: A path, a URL, or anything else that datatrove takes for a folder.
        tokenizer: A `Tokenizer`, a `TrieTokenizer` or a saved folder. By default the built-in one.
        bos: Whether each document starts with the tokenizer's `bos`. By default it starts with
            the token that `Config.template` puts before a text, if there is one.
        eos: Whether each document ends with the end token.
        bits: The size of each id, 16 or 32. The default is the smallest that fits every id.
        allow_special: Whether text that spells a special token is that token.
        tokenizer_name: The folder or Hub name that nanotron is to load.
        end_token: The special token that ends a document. By default it is the tokenizer's
            `document_end_token`, or else its `eos`.

    Example:
        >>> import os
        >>> from datatrove.data import Document
        >>> TrieDocumentTokenizer("tokens").run([Document("Hello world", id="1")])
        >>> sorted(os.listdir("tokens"))
        ['00000.ds', '00000.ds.index', '00000.ds.metadata']
    """

    name = "Trie tokenizer"
    type = "🔢 - TOKENIZER"

    def __init__(
        self,
        output_folder: Any,
        *,
        tokenizer: TokenizerLike | None = None,
        bos: bool | None = None,
        eos: bool = True,
        bits: int | None = None,
        allow_special: bool = False,
        tokenizer_name: str | os.PathLike[str] | None = None,
        end_token: str | None = None,
    ) -> None:
        super().__init__()
        self.output_folder = get_datafolder(output_folder)
        self._encoder = DocumentEncoder.choose(
            tokenizer, bos=bos, eos=eos, end_token=end_token, bits=bits, allow_special=allow_special
        )
        core = self._encoder.tokenizer
        self._tokenizer_name = name_in_metadata(core, checked_name(core, tokenizer_name))

    def run(self, data: Iterable[Any], rank: int = 0, world_size: int = 1) -> None:
        """Tokenizes one task's documents into `.ds`, `.ds.index` and `.ds.metadata` files.

        The files are named after `rank`. A task without any tokens writes no files.
        """
        name, tokens = f"{rank:05}.ds", 0
        with contextlib.ExitStack() as stack:
            all_texts = (document.text for document in data or ())
            for texts in batches(
                all_texts, lambda t: max(len(t), _MIN_DOCUMENT_COST), _BATCH_CHARACTERS
            ):
                changed: Counter[str] = Counter()
                with self.track_time(unit="batch"):
                    ids, lengths = self._encoder.encode_batch(tuple(texts), changed)
                    # datatrove's readers fail on an empty file, so the files open at the first
                    # token.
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
                for cause, count in changed.items():
                    self.stat_update(cause, value=count, unit="batch")
        if tokens:
            width = self._encoder.dtype.itemsize
            with self.output_folder.open(f"{name}.metadata", "wb") as file:
                file.write(datatrove_metadata(self._tokenizer_name, width, tokens))
