"""Telling a dataset's held-out files from its training files, by their names."""

import fnmatch
import glob
import re
import shlex
from typing import NamedTuple

from .names import is_source_code, suffix_of

_SPLIT = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"(?i:(?:(?P<train>train(?:ing)?)|test(?:ing|[ab])?|dev(?:test|el)?|val(?:id(?:ation)?)?"
    r"|eval(?:uation)?|h[eo]ld[_-]?out)(?:set|data)?)(?![a-z])"
)
_MANUAL_SUFFIXES = (".md", ".rst", ".html", ".htm", ".tex")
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
    labels = {path: _label(path) for path in formats if not (is_text and is_source_code(path))}
    if is_text and 2 * len(labels) < len(formats) and not any(map(is_training_text, labels)):
        return  # A source tree.
    training = {path: each for path, each in labels.items() if each and each.is_training}
    shapes = {(each.before, each.rest) for each in training.values()}
    places = {each.before for each in training.values()}
    neighbours = {path.rpartition("/")[0] for path in training if _is_like_data(path)}
    stems = set(map(_stem, labels))

    def is_held_out(path: str, label: _Label) -> bool:
        if _stem(label.before + path[len(label.before + label.word) :]) in stems:
            return True  # As `data_test.jsonl` beside `data.jsonl`.
        if not is_text:
            return bool(training) or label.is_whole_name
        # Prose has these words in its titles, and manuals in their folders, so more must agree.
        is_data = "/" not in path[len(label.before) :] and _is_like_data(path)
        if is_data and (label.is_whole_name or path.rpartition("/")[0] in neighbours):
            return True
        return (label.before, label.rest) in shapes or (
            label.is_whole_name and label.before in places
        )

    suspects = {path: each for path, each in labels.items() if each and not each.is_training}
    held_out = [path for path, label in suspects.items() if is_held_out(path, label)]
    if 0 < len(held_out) < len(labels):
        if len(suspects) < len(labels):  # The advice must name none of them.
            held_out += suspects.keys() - held_out
        kept = {path: labels[path] for path in labels.keys() - held_out}
        folder = glob.escape(folder.rstrip("/"))
        globs = " ".join(shlex.quote(f"{folder}/{each}") for each in _globs(kept, held_out))
        raise ValueError(
            f"{folder} has held-out data beside other data, such as {held_out[0]}. To leave it "
            f"out, name {globs or 'the other files'} instead. "
            f"To read everything, name {shlex.quote(f'{folder}/**')}."
        )


def is_training_text(path: str) -> bool:
    """Whether a file at the top of a folder, such as `train.txt`, shows it to be a dataset."""
    label = _label(path)
    is_data = "/" not in path and _is_like_data(path) and not is_source_code(path)
    return bool(label and label.is_training and label.is_whole_name and is_data)


def _is_like_data(path: str) -> bool:
    return " " not in path.rpartition("/")[2] and suffix_of(path) not in _MANUAL_SUFFIXES


def _stem(path: str) -> str:
    return re.sub(r"[._-]+", ".", path).strip(".")


def _label(path: str) -> _Label | None:
    """By a part of the path that names one kind of split, as `train_test/` does not."""
    labels = []
    for part in re.finditer("[^/]+", path):
        words = list(_SPLIT.finditer(part[0]))
        if len({bool(word["train"]) for word in words}) == 1:
            word = words[0]
            rest = part[0][: word.start()] + part[0][word.end() :]
            before = path[: part.start() + word.start()]
            labels.append(_Label(bool(word["train"]), before, word[0], re.sub(r"\d+", "", rest)))
    # `train/test.jsonl` is held out, and `train/blood_test.txt` is not.
    held_out = (each for each in labels if not each.is_training and each.is_whole_name)
    return next(held_out, labels[0] if labels else None)


def _globs(kept: dict[str, _Label | None], held_out: list[str]) -> list[str]:
    """A few that give all the kept files and no other, or none."""
    numbered = {path: re.sub(r"\d+", "[0-9]*", glob.escape(path)) for path in kept}
    exact = {
        glob.escape(label.before + label.word) + "*"
        if label and label.is_training
        else numbered[path]
        for path, label in kept.items()
    }
    wide = {re.sub("[^/]+/", "*/", each) for each in exact}
    for globs in (exact, wide, set(numbered.values())):
        if len(globs) <= _MOST_GLOBS and not any(
            all(map(fnmatch.fnmatchcase, path.split("/"), each.split("/")))
            for each in globs
            for path in held_out
        ):
            return sorted(globs)
    return []
