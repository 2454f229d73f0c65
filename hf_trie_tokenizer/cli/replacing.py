"""What a command may save over: the same tokenizer, or an earlier version of it."""

import itertools
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..core.definition import Definition
from ..formats import trie_vocab
from ..formats.folder_reading import read_folder
from ..formats.folder_writing import is_ours, other_tokenizers_files
from ..tokenizer import Tokenizer, engine_of

OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace another tokenizer, even beside weights.")
]
_WEIGHTS = (
    *("*.safetensors", "pytorch_model*.bin", "*.pt", "*.pth", "*.ckpt"),
    *("*.gguf", "*.onnx", "*.h5", "*.msgpack"),
)
_WRITTEN_BY_HAND = ("chat_template", "response_template")


class Destination:
    """The folder of `--out`. `sets_chat_template` is whether the user has asked for a new one."""

    def __init__(self, folder: Path, overwrite: bool, *, sets_chat_template: bool = False) -> None:
        self.folder, self._overwrite = folder, overwrite
        self._protected = _WRITTEN_BY_HAND[sets_chat_template:]

    def check_before_training(self, start: Tokenizer, size: int) -> None:
        """Training takes long, so whatever can be known about the result is checked first."""
        parents = (self.folder, *self.folder.absolute().parents)
        nearest = next(path for path in parents if path.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is a file: a tokenizer is saved to a folder")
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(nearest)) from None
        definition = engine_of(start).definition
        if obstacle := self._obstacle(definition):
            # The same command gives the same tokenizer again.
            old = self._old()
            if not (old and (len(old.vocabulary), old.config) == (size, definition.config)):
                raise self._refusal(obstacle)

    def save_trained(self, tokenizer: Tokenizer) -> None:
        if obstacle := self._obstacle(engine_of(tokenizer).definition):
            names = (f"{self.folder.resolve()}-{number}" for number in itertools.count(2))
            spare = next(Path(name) for name in names if not Path(name).exists())
            tokenizer.save(spare)
            raise ValueError(f"{self._refusal(obstacle)} What was trained is saved in {spare}.")
        tokenizer.save(self.folder)

    def save(self, tokenizer: Tokenizer, *, is_converted_here: bool = False) -> None:
        """`is_converted_here` is whether the tokenizer comes from this folder's own files."""
        is_drop_in = bool(tokenizer.report and tokenizer.report.is_drop_in)
        if obstacle := self._obstacle(
            engine_of(tokenizer).definition, is_converted_here, is_drop_in
        ):
            raise self._refusal(obstacle)
        tokenizer.save(self.folder)

    def _obstacle(
        self, new: Definition, is_converted_here: bool = False, is_drop_in: bool = False
    ) -> str | None:
        if self._overwrite or not self.folder.is_dir():
            return None
        has_weights = any(any(self.folder.glob(pattern)) for pattern in _WEIGHTS)
        weights = "weights that would get other ids"
        if is_ours(self.folder) and (self.folder / trie_vocab.FILE_NAME).exists():
            if (old := self._old()) is None:
                return "a tokenizer that cannot be read"
            if (
                old.version > new.version
                or new.at_version(old.version).fingerprint != old.fingerprint
            ):
                return (
                    weights
                    if has_weights
                    else "another tokenizer, which is no earlier version of this one"
                )
            lost = [
                n for n in self._protected if old.settings.get(n) not in (None, new.settings.get(n))
            ]
            return f"a {lost[0].replace('_', ' ')} that this tokenizer lacks" if lost else None
        if has_weights and not is_drop_in:
            return weights
        if not is_converted_here and other_tokenizers_files(self.folder):
            return "a tokenizer of another kind"
        return None

    def _old(self) -> Definition | None:
        """With the edits to its folder, or else what the vocabulary file alone holds."""
        for path in (self.folder, self.folder / trie_vocab.FILE_NAME):
            try:
                return read_folder(path, follows_policies=True)
            except (ValueError, OSError):
                continue
        return None

    def _refusal(self, obstacle: str) -> ValueError:
        return ValueError(
            f"{self.folder} holds {obstacle}. Give --out another folder, or pass --overwrite. To "
            "build on the tokenizer there, name it with -t in extend, or as the source of convert."
        )
