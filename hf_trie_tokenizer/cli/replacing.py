"""Keeps a command from saving over what the user could not make again.

Without `--overwrite`, a command replaces only the same tokenizer, an earlier version of it, or the
source that it converts. Beside weights, that conversion must be a drop-in.
"""

import itertools
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..core.config import ROLES
from ..core.definition import Definition
from ..formats import trie_vocab
from ..formats.folder_reading import read_folder
from ..formats.folder_writing import is_trie_tokenizer_folder, other_tokenizers_files
from ..formats.replacing import has_weights, is_same_or_later_version
from ..tokenizer import Tokenizer, engine_of

OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Replace another tokenizer, even beside weights.")
]
# `save_pretrained` writes these settings whether or not anyone chose them, so losing them is fine.
_DERIVED_SETTINGS = ("model_input_names", "extra_special_tokens")


class Destination:
    """The folder that `--out` names, which refuses a save that would destroy something.

    `source` is the folder from which the new tokenizer is made, if there is one.
    """

    def __init__(self, folder: Path, overwrite: bool, source: Path | None = None) -> None:
        self.folder, self._overwrite = folder, overwrite
        self._is_source = bool(
            source and source.is_dir() and folder.is_dir() and source.samefile(folder)
        )

    def check_before_training(self, start: Tokenizer, size: int) -> None:
        """Raises now if the result of a long training run could not be saved.

        `start` is the tokenizer that training starts from, and `size` is the size that it aims for.
        """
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
            # Training is deterministic, so a tokenizer of the same size and config may be an
            # earlier result of this command. `save_trained` checks that once the result is known.
            old = self._existing_definition()
            if not (old and (len(old.vocabulary), old.config) == (size, definition.config)):
                raise self._refusal(obstacle)

    def save_trained(self, tokenizer: Tokenizer) -> None:
        """Saves a trained tokenizer.

        If the destination refuses it, the tokenizer goes to a new numbered folder beside the
        destination, so that the work is not lost, and a ValueError names that folder.
        """
        if obstacle := self._obstacle(engine_of(tokenizer).definition):
            names = (f"{self.folder.resolve()}-{number}" for number in itertools.count(2))
            fallback_folder = next(Path(name) for name in names if not Path(name).exists())
            tokenizer.save(fallback_folder)
            raise ValueError(
                f"{self._refusal(obstacle)} What was trained is saved in {fallback_folder}."
            )
        tokenizer.save(self.folder, overwrite=True)

    def save(self, tokenizer: Tokenizer, *, is_drop_in: bool = False) -> None:
        """Saves the tokenizer, or raises a ValueError that says what the save would destroy.

        `is_drop_in` says that the tokenizer gives the same ids as the source folder's own
        tokenizer.
        """
        if obstacle := self._obstacle(engine_of(tokenizer).definition, is_drop_in):
            raise self._refusal(obstacle)
        tokenizer.save(self.folder, overwrite=True)

    def _obstacle(self, new: Definition, is_drop_in: bool = False) -> str | None:
        """Describes what saving `new` would destroy, or returns None if the save is safe.

        The description completes the sentence "The folder holds ...".
        """
        if self._overwrite or not self.folder.is_dir():
            return None
        weights = "weights that may get other ids"
        if is_trie_tokenizer_folder(self.folder) and (self.folder / trie_vocab.FILE_NAME).exists():
            if (old := self._existing_definition()) is None:
                return "a tokenizer that cannot be read as it is"
            if not is_same_or_later_version(new, old):
                other = "another tokenizer, and no earlier version of this"
                return weights if has_weights(self.folder) else other
            new_choices = _user_choices(new)
            lost = [
                name
                for name, value in _user_choices(old).items()
                if value not in (None, new_choices.get(name))
            ]
            if lost and not self._is_source:
                return f"a {lost[0]} that this tokenizer lacks"
            return None
        if has_weights(self.folder) and not (self._is_source and is_drop_in):
            return weights
        if not self._is_source and other_tokenizers_files(self.folder):
            return "a tokenizer of another kind"
        return None

    def _existing_definition(self) -> Definition | None:
        """Returns the trie tokenizer that the folder holds, or None if it cannot be read."""
        try:
            return read_folder(self.folder)
        except (ValueError, OSError):
            return None

    def _refusal(self, obstacle: str) -> ValueError:
        message = f"{self.folder} holds {obstacle}. Give --out another folder, or pass --overwrite."
        if not self._is_source:
            message += (
                " To build on what is there, name it with -t in extend, or as convert's source."
            )
        return ValueError(message)


def _user_choices(definition: Definition) -> dict[str, object]:
    """Returns the roles and settings that a user chose, which the fingerprint does not cover."""
    roles = {f"{role}_token": getattr(definition.config, role) for role in ROLES}
    return roles | {k: v for k, v in definition.settings.items() if k not in _DERIVED_SETTINGS}
