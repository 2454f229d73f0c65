"""Telling a dataset's held-out files from its training files, by their names."""

import fnmatch
import glob
import re
import shlex
from typing import NamedTuple

from .names import is_source_code, suffix_of

_SPLIT = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(?:(?P<train>train(?:ing)?)|test(?:ing)?|dev(?:test|el)?|val(?:id(?:ation)?)?"
    r"|eval(?:uation)?|h[eo]ld[_-]?out)(?:set|data)?)(?![a-z])"
)
_MOST_GLOBS = 4


class _Label(NamedTuple):
    is_training: bool
    before: str  # The path up to the word.
    word: str
    rest: str  # Of the word's file or folder name, without numbers.

    @property
    def is_whole_name(self) -> bool:
        """As in `test.jsonl` or `test-00000-of-00002.parquet`."""
        return re.fullmatch(r"([_=-]|of|split)*(\.\w+)?(\.\w{2,4})?", self.rest) is not None


def refuse_held_out(folder: str, formats: dict[str, str]) -> None:
    """`formats` has the format of each file, by its path within the folder."""
    is_text = set(formats.values()) == {"text"}
    if is_text and 2 * sum(map(is_source_code, formats)) > len(formats):
        return
    labels = {path: _label(path) for path in formats if not (is_text and is_source_code(path))}
    training = {(each.before, each.rest) for each in labels.values() if each and each.is_training}
    places = {before for before, _ in training}

    def is_held_out(path: str, label: _Label) -> bool:
        if not is_text:
            return bool(training) or label.is_whole_name
        # Prose has these words in its titles, and manuals in their folders, so more must agree.
        is_placed = label.before in places or ("/" not in path and suffix_of(path) == ".txt")
        return (label.before, label.rest) in training or (label.is_whole_name and is_placed)

    held_out = [
        path
        for path, label in labels.items()
        if label and not label.is_training and is_held_out(path, label)
    ]
    if 0 < len(held_out) < len(labels):
        kept = {path: labels[path] for path in labels.keys() - held_out}
        folder = glob.escape(folder.rstrip("/"))
        globs = " ".join(shlex.quote(f"{folder}/{each}") for each in _globs(kept, held_out))
        raise ValueError(
            f"{folder} has held-out data beside other data, such as {held_out[0]}. To leave it "
            f"out, name {globs or 'the other files'} instead. "
            f"To read everything, name {shlex.quote(f'{folder}/**')}."
        )


def _label(path: str) -> _Label | None:
    """By the first part of the path that names one kind of split, as `train_test/` does not."""
    for part in re.finditer("[^/]+", path):
        words = list(_SPLIT.finditer(part[0]))
        if len({bool(word["train"]) for word in words}) == 1:
            word = words[0]
            rest = part[0][: word.start()] + part[0][word.end() :]
            before = path[: part.start() + word.start()]
            return _Label(bool(word["train"]), before, word[0], re.sub(r"\d+", "", rest))
    return None


def _globs(kept: dict[str, _Label | None], held_out: list[str]) -> list[str]:
    """A few that give all the kept files and no other, or none."""
    exact = {
        glob.escape(label.before + label.word) + "*"
        if label and label.is_training
        else re.sub(r"\d+", "[0-9]*", glob.escape(path))
        for path, label in kept.items()
    }
    wide = {re.sub("[^/]+/", "*/", each) for each in exact}
    for globs in (exact, wide):
        if len(globs) <= _MOST_GLOBS and not any(
            all(map(fnmatch.fnmatchcase, path.split("/"), each.split("/")))
            for each in globs
            for path in held_out
        ):
            return sorted(globs)
    return []
