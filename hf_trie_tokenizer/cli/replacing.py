"""What a command may save over: the same tokenizer, or an earlier version of it."""

import itertools
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..core.config import ROLES
from ..core.definition import Definition
from ..formats import trie_vocab
from ..formats.folder_reading import read_folder
from ..formats.folder_writing import is_ours, other_tokenizers_files
from ..formats.replacing import continues, has_weights
from ..tokenizer import Tokenizer, engine_of

OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace another tokenizer, even beside weights.")
]
# `save_pretrained` writes these whether or not anyone chose them.
_DERIVED_SETTINGS = ("model_input_names", "extra_special_tokens")


class Destination:
    """The folder of `--out`. `source` is the folder that the new tokenizer is made from, if any."""

    def __init__(self, folder: Path, overwrite: bool, source: Path | None = None) -> None:
        self.folder, self._overwrite = folder, overwrite
        self._is_source = bool(
            source and source.is_dir() and folder.is_dir() and source.samefile(folder)
        )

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
        tokenizer.save(self.folder, overwrite=True)

    def save(self, tokenizer: Tokenizer, *, is_drop_in: bool = False) -> None:
        if obstacle := self._obstacle(engine_of(tokenizer).definition, is_drop_in):
            raise self._refusal(obstacle)
        tokenizer.save(self.folder, overwrite=True)

    def _obstacle(self, new: Definition, is_drop_in: bool = False) -> str | None:
        if self._overwrite or not self.folder.is_dir():
            return None
        weights = "weights that may get other ids"
        if is_ours(self.folder) and (self.folder / trie_vocab.FILE_NAME).exists():
            if (old := self._old()) is None:
                return "a tokenizer that cannot be read as it is"
            if not continues(new, old):
                other = "another tokenizer, and no earlier version of this"
                return weights if has_weights(self.folder) else other
            kept = _choices(new)
            lost = [
                name for name, value in _choices(old).items() if value not in (None, kept.get(name))
            ]
            return (
                f"a {lost[0]} that this tokenizer lacks" if lost and not self._is_source else None
            )
        if has_weights(self.folder) and not (self._is_source and is_drop_in):
            return weights
        if not self._is_source and other_tokenizers_files(self.folder):
            return "a tokenizer of another kind"
        return None

    def _old(self) -> Definition | None:
        try:
            return read_folder(self.folder)
        except (ValueError, OSError):
            return None

    def _refusal(self, obstacle: str) -> ValueError:
        advice = " To build on what is there, name it with -t in extend, or as convert's source."
        return ValueError(
            f"{self.folder} holds {obstacle}. Give --out another folder, or pass --overwrite."
            + advice * (not self._is_source)
        )


def _choices(definition: Definition) -> dict[str, object]:
    """What people set, and no fingerprint covers."""
    roles = {f"{role}_token": getattr(definition.config, role) for role in ROLES}
    return roles | {k: v for k, v in definition.settings.items() if k not in _DERIVED_SETTINGS}
