"""Chooses which files to read from a folder, or from a glob that matches several kinds of file.

This module also detects held-out splits among those files. It looks only at paths and sizes.
docs/corpora.md states the rules under "Which files".
"""

import enum
import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from .names import SUFFIX_FORMATS, UNKNOWN_FORMAT, is_source_code, suffix_of, unpacked_name


class Kind(enum.StrEnum):
    """Classifies a file by its purpose. Files that are left out are counted under these values."""

    RECORDS = "files of records"
    TEXT = "plain text files"
    CODE = "source code files"
    PROJECT = "files that describe the project"
    BINARY = "pictures and other binary files"
    UNREADABLE = "files in a format that is not read"


_PROJECT_TEXT = re.compile(
    r"((?i:readme|licen[cs]e|changelog)|AUTHORS|CITATION|CODE_OF_CONDUCT|CONTRIBUTING|COPYING"
    r"|NOTICE|SECURITY)([._-][A-Za-z]+(-[\w.]+)?)?(?i:\.md|\.txt|\.rst)?"
)
_PROJECT_FILE = re.compile(
    # Build tools and package managers read these.
    r"(package|composer|deno|renovate)(-lock)?\.json|([jt]s)?config(\.\w+)?\.(json|ya?ml)"
    r"|pyproject\.toml|setup\.cfg|cargo\.toml|go\.(mod|sum)|manifest\.in|.+\.lock"
    r"|(requirements([_-]\w+)?|cmakelists)\.txt|makefile|dockerfile|(md5|sha\d+)sums?(\.txt)?"
    # A tokenizer may have been saved among the texts that it learned from.
    r"|trie_vocab\.json|tokenizer(_config)?\.json|tokenization_trie\.py|chat_template\.jinja"
    # `datasets` and Spark write these beside the data. A cache file would repeat the documents.
    r"|dataset_(infos?|dict)\.json|cache-[0-9a-f]{16}\w*\.arrow"
    r"|_success|_(common_)?metadata|_(started|committed)_\d+",
    re.IGNORECASE,
)
_BINARY_SUFFIX = re.compile(
    r"\.(png|jpe?g|gif|webp|bmp|tiff?|ico|pdf|epub|mobi|docx?|pptx?|mp[34]|wav|flac|ogg|[ot]tf|eot"
    r"|woff2?|pyc|so|o|a|dll|dylib|exe|class|jar|wasm|whl|bin|idx|np[yz]|pkl|pth?|safetensors)"
)

# This template matches a whole word in a file name. A word starts after anything but a letter, or
# at a capital, as in `StoriesValid`.
_WORD = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{})(?![a-z])"
_TRAINING = re.compile(_WORD.format(r"train(ing)?(set|data)?"))
_HELD_OUT = re.compile(
    _WORD.format(
        r"(test(ing|[ab])?|dev(test|el)?|val(id(ation)?)?|eval(uation)?|h[eo]ld[_-]?out)(set|data)?"
    )
)
# These words are ignored when paths are compared, so that `web-small` matches `web-valid`.
_IGNORED_WORD = re.compile(_WORD.format("of|split|tiny|small|medium|large|full"))
# This matches a hash or a UUID, and otherwise a number such as `007`, `v2` or `100M`.
_NUMBER = re.compile(r"[0-9a-f]{8,}(-[0-9a-f]{4,})*|v?\d+([kmbgt]b?(?![a-z]))?", re.IGNORECASE)
_MANUAL_SUFFIXES = (".md", ".rst", ".html", ".htm", ".tex")


def kind_of(path: str, format: str, all_paths: Collection[str]) -> Kind:
    """Returns a file's kind, given its path and the format in which it would be read.

    `all_paths` holds every path of the same input.
    """
    name, suffix = path.rpartition("/")[2], suffix_of(path)
    is_prose = suffix not in SUFFIX_FORMATS and not is_source_code(path)
    if _PROJECT_FILE.fullmatch(name) or (is_prose and _PROJECT_TEXT.fullmatch(name)):
        return Kind.PROJECT
    # `save_to_disk` writes these two together. Anywhere else, `state.json` may well be data.
    if name == "state.json" and path.removesuffix(name) + "dataset_info.json" in all_paths:
        return Kind.PROJECT
    if format not in ("text", UNKNOWN_FORMAT):
        return Kind.RECORDS
    if _BINARY_SUFFIX.fullmatch(suffix):
        return Kind.BINARY
    if format == UNKNOWN_FORMAT:
        return Kind.UNREADABLE
    return Kind.CODE if is_source_code(path) else Kind.TEXT


def kind_to_read(sizes: Mapping[Kind, list[int]]) -> Kind:
    """Chooses the one kind of file to read, given the sizes of a folder's files by kind."""
    counts = {kind: len(sizes.get(kind, [])) for kind in Kind}
    text_or_code = Kind.CODE if counts[Kind.CODE] > counts[Kind.TEXT] else Kind.TEXT
    preferred = (Kind.RECORDS, text_or_code, Kind.UNREADABLE, Kind.BINARY, Kind.PROJECT)
    chosen = next(kind for kind in preferred if counts[kind])
    # If unreadable files outweigh the chosen ones, as a large archive does a download script, they
    # are probably the corpus. Choosing them makes the caller refuse the folder.
    if sum(sizes.get(Kind.UNREADABLE, [])) > sum(sizes[chosen]):
        return Kind.UNREADABLE
    return chosen


def held_out_pair(paths: list[str]) -> tuple[str, str] | None:
    """Returns a path of a held-out split and a path of the data that it belongs with, or None.

    The paths must be relative to the deepest folder that contains all of them.
    """
    held_out = dict.fromkeys(path for path in paths if any(map(_is_held_out, path.split("/"))))
    if not held_out:
        return None
    others = {key: path for path in paths if path not in held_out for key in _match_keys(path)}
    training = {start: path for path in paths for start in _parents_of_word(_TRAINING, path)}
    for path in held_out:
        # `train.jsonl` and `test_public.jsonl` are splits of one set, whatever follows the word.
        for start in training.keys() & _parents_of_word(_HELD_OUT, path):
            if training[start] not in held_out:
                return path, training[start]
        depth = next(n for n, part in enumerate(path.split("/"), 1) if _is_held_out(part))
        for key in _match_keys(path, depth):
            if key in others:
                return path, others[key]
    return None


def _parents_of_word(word: re.Pattern[str], path: str) -> list[str]:
    """Returns the parent folder of each path component that starts with `word`.

    A component with a space is ignored, because it is a title such as `Train to Busan.txt`.
    """
    parts = path.split("/")
    depths = (depth for depth, part in enumerate(parts) if word.match(part) and " " not in part)
    return ["/".join(parts[:depth]) for depth in depths]


def _is_held_out(name: str) -> bool:
    return bool(_HELD_OUT.search(name)) and not _TRAINING.search(name)


def _match_keys(path: str, min_depth: int = 0) -> list[str]:
    """Returns the keys by which a path is matched with the paths of other splits.

    A key is a prefix of the path without numbers, sizes, names of splits and punctuation. There is
    one key for each prefix of at least `min_depth` components. So `test/` matches `train/`
    whatever their files are called, and a bare `test.jsonl` matches the folder that it is in.

    A page of a manual, such as `dev.md`, has such a name for other reasons, so it gets only the key
    of its whole path.
    """
    keys = [""]
    for part in [*path.split("/")[:-1], PurePosixPath(unpacked_name(path)).stem]:
        for pattern in (_HELD_OUT, _TRAINING, _IGNORED_WORD, _NUMBER):
            part = pattern.sub(" ", part)
        keys.append(keys[-1] + re.sub(r"[\W_]+", "", part.lower()))
    return keys[-1:] if suffix_of(path) in _MANUAL_SUFFIXES else keys[min_depth:]
