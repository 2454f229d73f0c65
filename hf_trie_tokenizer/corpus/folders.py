"""The rule that chooses the files of a folder, or of a glob that matches several kinds of file."""

import enum
import re
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath

from .names import SUFFIX_FORMATS, UNKNOWN_FORMAT, is_source_code, suffix_of, unpacked_name


class Kind(enum.StrEnum):
    """What a file is for. The files that are left out are counted under these words."""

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
    # `datasets` and Spark write these beside the data. A cache repeats the documents.
    r"|dataset_(infos?|dict)\.json|cache-[0-9a-f]{16}\w*\.arrow"
    r"|_success|_(common_)?metadata|_(started|committed)_\d+",
    re.IGNORECASE,
)
_BINARY_SUFFIX = re.compile(
    r"\.(png|jpe?g|gif|webp|bmp|tiff?|ico|pdf|epub|mobi|docx?|pptx?|mp[34]|wav|flac|ogg|[ot]tf|eot"
    r"|woff2?|pyc|so|o|a|dll|dylib|exe|class|jar|wasm|whl|bin|idx|np[yz]|pkl|pth?|safetensors)"
)

# A word starts after anything but a letter, or at a capital, as in `StoriesValid`.
_WORD = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))(?i:{})(?![a-z])"
_TRAINING = re.compile(_WORD.format(r"train(ing)?(set|data)?"))
_HELD_OUT = re.compile(
    _WORD.format(
        r"(test(ing|[ab])?|dev(test|el)?|val(id(ation)?)?|eval(uation)?|h[eo]ld[_-]?out)(set|data)?"
    )
)
_FILLER = re.compile(_WORD.format("of|split|tiny|small|medium|large|full"))
# This matches a hash or a UUID, and otherwise a number such as `007`, `v2` or `100M`.
_NUMBER = re.compile(r"[0-9a-f]{8,}(-[0-9a-f]{4,})*|v?\d+([kmbgt]b?(?![a-z]))?", re.IGNORECASE)
_MANUAL_SUFFIXES = (".md", ".rst", ".html", ".htm", ".tex")


def kind_of(path: str, format: str, all_paths: Collection[str]) -> Kind:
    """Tell a file's kind from its path, and from the format in which it would be read."""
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
    """Choose among the kinds that a folder has, given the size of each of their files."""
    counts = {kind: len(sizes.get(kind, [])) for kind in Kind}
    commoner = Kind.CODE if counts[Kind.CODE] > counts[Kind.TEXT] else Kind.TEXT
    preferred = (Kind.RECORDS, commoner, Kind.UNREADABLE, Kind.BINARY, Kind.PROJECT)
    chosen = next(kind for kind in preferred if counts[kind])
    # A script beside a large archive is not the corpus. The archive is, and it will be refused.
    if sum(sizes.get(Kind.UNREADABLE, [])) > sum(sizes[chosen]):
        return Kind.UNREADABLE
    return chosen


def held_out_pair(paths: list[str]) -> tuple[str, str] | None:
    """Find a path that names a held-out split, and another path that it matches.

    The paths start below the folders that all of them share.
    """
    held_out = dict.fromkeys(path for path in paths if any(map(_is_held_out, path.split("/"))))
    if not held_out:
        return None
    others = {key: path for path in paths if path not in held_out for key in _keys(path)}
    training = {start: path for path in paths for start in _before(_TRAINING, path)}
    for path in held_out:
        # `train.jsonl` and `test_public.jsonl` are splits of one set, whatever follows the word.
        for start in training.keys() & _before(_HELD_OUT, path):
            if training[start] not in held_out:
                return path, training[start]
        depth = next(n for n, part in enumerate(path.split("/"), 1) if _is_held_out(part))
        for key in _keys(path, depth):
            if key in others:
                return path, others[key]
    return None


def _before(word: re.Pattern[str], path: str) -> list[str]:
    """Gives the folder of each part of a path that starts with the word, and is no title."""
    parts = path.split("/")
    depths = (depth for depth, part in enumerate(parts) if word.match(part) and " " not in part)
    return ["/".join(parts[:depth]) for depth in depths]


def _is_held_out(name: str) -> bool:
    return bool(_HELD_OUT.search(name)) and not _TRAINING.search(name)


def _keys(path: str, least_depth: int = 0) -> list[str]:
    """Give what remains of a path, and of its folders, without numbers, sizes and splits.

    Folders count, so that `test/` matches `train/` whatever their files are called, and a bare
    `test.jsonl` matches the folder that it is in. Manuals have such names for other reasons, so
    only their whole paths count.
    """
    keys = [""]
    for part in [*path.split("/")[:-1], PurePosixPath(unpacked_name(path)).stem]:
        for pattern in (_HELD_OUT, _TRAINING, _FILLER, _NUMBER):
            part = pattern.sub(" ", part)
        keys.append(keys[-1] + re.sub(r"[\W_]+", "", part.lower()))
    return keys[-1:] if suffix_of(path) in _MANUAL_SUFFIXES else keys[least_depth:]
