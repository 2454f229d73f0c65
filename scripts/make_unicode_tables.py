"""Regenerate the two tables in hf_trie_tokenizer/core/unicode.

    python scripts/make_unicode_tables.py /usr/share/unicode

`ucd.json` comes from the Unicode Character Database (Debian's `unicode-data`). `stock.json` records
what the `tokenizers` library does to each code point, since that library's own tables come from
several Unicode versions. The ids of saved tokenizers depend on both files, so a change to either
needs a new version of the file format.
"""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import tokenizers
from tokenizers import AddedToken, models, normalizers, pre_tokenizers

UNICODE_VERSION = "15.0.0"
# Hangul syllables decompose by a formula, so the tables leave them out.
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
Table = dict[str, object]


def to_hex(text: str) -> str:
    """Writes each code point in hexadecimal, separated by spaces, as Unicode's data files do."""
    return " ".join(f"{ord(char):X}" for char in text)


def from_hex(codes: str) -> str:
    return "".join(chr(int(code, 16)) for code in codes.split())


def to_hex_map(mapping: dict[str, str]) -> dict[str, str]:
    """Writes a mapping in hexadecimal, without unchanged characters and Hangul syllables."""
    return {
        to_hex(source): to_hex(target)
        for source, target in sorted(mapping.items())
        if source != target and ord(source[0]) not in HANGUL_SYLLABLES
    }


def ranges(characters: Iterable[str]) -> list[str]:
    """Returns each run of consecutive code points as "FIRST LAST", in hexadecimal."""
    runs: list[list[int]] = []
    for code in sorted(map(ord, characters)):
        if runs and runs[-1][1] == code - 1:
            runs[-1][1] = code
        else:
            runs.append([code, code])
    return [f"{first:X} {last:X}" for first, last in runs]


def records(path: Path) -> Iterator[list[str]]:
    """Yields the semicolon-separated fields of each line of a Unicode data file."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if content := line.partition("#")[0].strip():
            yield [field.strip() for field in content.split(";")]


def read_database(folder: Path) -> Table:
    """Builds the content of `ucd.json` from the Unicode Character Database in `folder`."""
    exclusions = folder / "CompositionExclusions.txt"
    if UNICODE_VERSION not in exclusions.read_text(encoding="utf-8").partition("\n")[0]:
        raise SystemExit(f"{folder} does not hold Unicode {UNICODE_VERSION}")
    classes, canonical, any_kind, lowercase = {}, {}, {}, {}
    categories: dict[str, list[str]] = {"L": [], "M": [], "N": []}
    # The fields used are the code point (0), name (1), general category (2), combining class (3),
    # decomposition (5) and lowercase mapping (13). A <tag> marks a compatibility decomposition.
    for fields in records(folder / "UnicodeData.txt"):
        char, (tag, _, parts) = from_hex(fields[0]), fields[5].rpartition(">")
        if (members := categories.get(fields[2][0])) is not None:
            # A large range is listed by its first and last characters alone.
            first = ord(members[-1]) + 1 if fields[1].endswith("Last>") else ord(char)
            members += map(chr, range(first, ord(char) + 1))
        if int(fields[3]):
            classes[char] = int(fields[3])
        if parts:
            any_kind[char] = from_hex(parts)
        if parts and not tag:
            canonical[char] = from_hex(parts)
        if fields[13]:
            lowercase[char] = from_hex(fields[13])
    for code, lower, _, _, condition, *_ in records(folder / "SpecialCasing.txt"):
        if not condition:
            lowercase[from_hex(code)] = from_hex(lower)

    def expand(text: str, steps: dict[str, str]) -> str:
        return "".join(expand(steps[char], steps) if char in steps else char for char in text)

    excluded = {from_hex(fields[0]) for fields in records(exclusions)}
    compatible = {char: expand(char, any_kind) for char in any_kind}
    return {
        "source": f"Unicode Character Database {UNICODE_VERSION}, (c) Unicode, Inc.",
        "licence": "https://www.unicode.org/license.txt",
        "classes": {to_hex(char): value for char, value in classes.items()},
        "canonical": to_hex_map({char: expand(char, canonical) for char in canonical}),
        "compatible": to_hex_map(
            {char: full for char, full in compatible.items() if full != expand(char, canonical)}
        ),
        "compositions": to_hex_map(
            {
                parts: char
                for char, parts in canonical.items()
                if len(parts) == 2 and char not in excluded and parts[0] not in classes
            }
        ),
        "lowercase": to_hex_map(lowercase),
        "letters": ranges(categories["L"]),
        "marks": ranges(categories["M"]),
        "numbers": ranges(categories["N"]),
    }


def bert_step(name: str) -> Callable[[str], str]:
    """Returns BERT's normalizer with only the named step turned on."""
    steps = dict.fromkeys(
        ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False
    )
    return normalizers.BertNormalizer(**steps | {name: True}).normalize_str


def probe_classes(decompose: Callable[[str], str], stable: list[str]) -> dict[str, int]:
    """Ranks the combining marks by the order into which `decompose` sorts them.

    The library does not expose combining classes, so they are inferred. A character is a mark if it
    changes places with U+0334, which has the lowest class, or with U+0345, which has the highest.
    `stable` lists the characters that do not decompose.
    """

    def swaps(first: str, second: str) -> bool:
        return decompose(first + second) != first + second

    marks = decompose("".join(c for c in stable if swaps("\u0345", c) or swaps(c, "\u0334")))
    ranks, rank = {}, 1
    for before, mark in zip(marks[0] + marks, marks, strict=False):
        rank += swaps(mark, before)
        ranks[to_hex(mark)] = rank
    return ranks


def probe_split(splitter: pre_tokenizers.PreTokenizer) -> dict[int, list[str]]:
    """Groups the characters by how many words result when each stands between two letters.

    A word character gives one word, whitespace gives two, and punctuation gives three.
    """
    groups: dict[int, list[str]] = {1: [], 2: [], 3: []}
    for char in CHARACTERS:
        groups[len(splitter.pre_tokenize_str(f"a{char}a"))].append(char)
    return groups


def probe_added_token(flag: str) -> list[str]:
    """Lists the characters that, directly after an added token, leave the text as one token.

    With the flag `single_word`, these are the word characters, which stop the token from matching.
    With `rstrip`, they are the whitespace that the token absorbs.
    """
    tokenizer = tokenizers.Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.add_tokens([AddedToken("<t>", **{flag: True})])
    encodings = tokenizer.encode_batch_fast([f"<t>{char}" for char in CHARACTERS])
    return [char for char, found in zip(CHARACTERS, encodings, strict=True) if len(found) == 1]


def probe_stock() -> Table:
    """Builds the content of `stock.json` by running `tokenizers` on every code point."""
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
        "canonical": to_hex_map({char: decompose(char) for char in CHARACTERS}),
        "lowercase": to_hex_map({char: lower(char) for char in CHARACTERS}),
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
