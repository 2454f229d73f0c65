"""Regenerate the two tables in hf_trie_tokenizer/core/unicode.

    python scripts/make_unicode_tables.py /usr/share/unicode

`ucd.json` comes from the Unicode Character Database (Debian's `unicode-data`). `stock.json` records
what the `tokenizers` library does to each code point, since its tables are of several ages and
match no one Unicode version. Saved tokenizers depend on both, so a change needs a new file format.
"""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import tokenizers
from tokenizers import AddedToken, models, normalizers, pre_tokenizers

UNICODE_VERSION = "15.0.0"
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)  # They decompose by formula, so no table lists them.
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
Table = dict[str, object]


def spell(text: str) -> str:
    return " ".join(f"{ord(char):X}" for char in text)


def parse(codes: str) -> str:
    return "".join(chr(int(code, 16)) for code in codes.split())


def spell_map(mapping: dict[str, str]) -> dict[str, str]:
    return {
        spell(source): spell(target)
        for source, target in sorted(mapping.items())
        if source != target and ord(source[0]) not in HANGUL_SYLLABLES
    }


def ranges(characters: Iterable[str]) -> list[str]:
    runs: list[list[int]] = []
    for code in sorted(map(ord, characters)):
        if runs and runs[-1][1] == code - 1:
            runs[-1][1] = code
        else:
            runs.append([code, code])
    return [f"{first:X} {last:X}" for first, last in runs]


def records(path: Path) -> Iterator[list[str]]:
    for line in path.read_text(encoding="utf-8").splitlines():
        if content := line.partition("#")[0].strip():
            yield [field.strip() for field in content.split(";")]


def read_database(folder: Path) -> Table:
    exclusions = folder / "CompositionExclusions.txt"
    if UNICODE_VERSION not in exclusions.read_text(encoding="utf-8").partition("\n")[0]:
        raise SystemExit(f"{folder} does not hold Unicode {UNICODE_VERSION}")
    classes, canonical, any_kind, lowercase = {}, {}, {}, {}
    categories: dict[str, list[str]] = {"L": [], "M": [], "N": []}
    for fields in records(folder / "UnicodeData.txt"):
        char, (tag, _, parts) = parse(fields[0]), fields[5].rpartition(">")
        if (members := categories.get(fields[2][0])) is not None:
            # A large range is listed by its first and last characters alone.
            first = ord(members[-1]) + 1 if fields[1].endswith("Last>") else ord(char)
            members += map(chr, range(first, ord(char) + 1))
        if int(fields[3]):
            classes[char] = int(fields[3])
        if parts:
            any_kind[char] = parse(parts)
        if parts and not tag:
            canonical[char] = parse(parts)
        if fields[13]:
            lowercase[char] = parse(fields[13])
    for code, lower, _, _, condition, *_ in records(folder / "SpecialCasing.txt"):
        if not condition:
            lowercase[parse(code)] = parse(lower)

    def expand(text: str, steps: dict[str, str]) -> str:
        return "".join(expand(steps[char], steps) if char in steps else char for char in text)

    excluded = {parse(fields[0]) for fields in records(exclusions)}
    compatible = {char: expand(char, any_kind) for char in any_kind}
    return {
        "source": f"Unicode Character Database {UNICODE_VERSION}, (c) Unicode, Inc.",
        "licence": "https://www.unicode.org/license.txt",
        "classes": {spell(char): value for char, value in classes.items()},
        "canonical": spell_map({char: expand(char, canonical) for char in canonical}),
        "compatible": spell_map(
            {char: full for char, full in compatible.items() if full != expand(char, canonical)}
        ),
        "compositions": spell_map(
            {
                parts: char
                for char, parts in canonical.items()
                if len(parts) == 2 and char not in excluded and parts[0] not in classes
            }
        ),
        "lowercase": spell_map(lowercase),
        "letters": ranges(categories["L"]),
        "marks": ranges(categories["M"]),
        "numbers": ranges(categories["N"]),
    }


def bert_step(name: str) -> Callable[[str], str]:
    steps = dict.fromkeys(
        ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False
    )
    return normalizers.BertNormalizer(**steps | {name: True}).normalize_str


def probe_classes(decompose: Callable[[str], str], stable: list[str]) -> dict[str, int]:
    """Rank the marks by how they reorder. U+0334 has the lowest class, and U+0345 the highest."""

    def swaps(first: str, second: str) -> bool:
        return decompose(first + second) != first + second

    marks = decompose("".join(c for c in stable if swaps("\u0345", c) or swaps(c, "\u0334")))
    ranks, rank = {}, 1
    for before, mark in zip(marks[0] + marks, marks, strict=False):
        rank += swaps(mark, before)
        ranks[spell(mark)] = rank
    return ranks


def probe_split(splitter: pre_tokenizers.PreTokenizer) -> dict[int, list[str]]:
    """Group characters by how many words they make between two letters."""
    groups: dict[int, list[str]] = {1: [], 2: [], 3: []}
    for char in CHARACTERS:
        groups[len(splitter.pre_tokenize_str(f"a{char}a"))].append(char)
    return groups


def probe_added_token(flag: str) -> list[str]:
    """The characters that stop a `single_word` token before them, or that `rstrip` takes."""
    tokenizer = tokenizers.Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.add_tokens([AddedToken("<t>", **{flag: True})])
    encodings = tokenizer.encode_batch_fast([f"<t>{char}" for char in CHARACTERS])
    return [char for char, found in zip(CHARACTERS, encodings, strict=True) if len(found) == 1]


def probe_stock() -> Table:
    decompose = normalizers.NFD().normalize_str
    clean, pad, strip, lower = map(
        bert_step, ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"]
    )
    stable = [char for char in CHARACTERS if decompose(char) == char]
    bert_split = probe_split(pre_tokenizers.BertPreTokenizer())
    word_split = probe_split(pre_tokenizers.Whitespace())
    spaces = bert_split[2]
    others = [word_split[2], probe_split(pre_tokenizers.WhitespaceSplit())[2]]
    if any(other != spaces for other in [*others, probe_added_token("rstrip")]):
        raise SystemExit("tokenizers has more than one idea of whitespace")
    if word_split[1] != probe_added_token("single_word"):
        raise SystemExit("tokenizers has more than one idea of a word character")
    return {
        "source": f"probed from tokenizers {tokenizers.__version__}",
        "space": ranges(spaces),
        "word": ranges(word_split[1]),
        "punctuation": ranges(bert_split[3]),
        "cleaned_away": ranges(char for char in CHARACTERS if not clean(char)),
        "cleaned_to_space": ranges(char for char in CHARACTERS if clean(char) == " "),
        "cjk": ranges(char for char in CHARACTERS if pad(char) != char),
        "accents": ranges(char for char in stable if not strip(char)),
        "classes": probe_classes(decompose, stable),
        "canonical": spell_map({char: decompose(char) for char in CHARACTERS}),
        "lowercase": spell_map({char: lower(char) for char in CHARACTERS}),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerate the Unicode tables.")
    parser.add_argument("database", type=Path, help="the folder with UnicodeData.txt")
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parents[1] / "hf_trie_tokenizer/core/unicode"
    )
    arguments = parser.parse_args()
    for name, table in [("ucd", read_database(arguments.database)), ("stock", probe_stock())]:
        lines = [
            f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in table.items()
        ]
        (arguments.out / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
