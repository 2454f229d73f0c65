#!/usr/bin/env python3
"""Build the benchmark corpora from Debian 12 packages.

    python benchmarks/make_corpus.py OUT_DIR [WORK_DIR]

This writes `{english,multilingual,code}.{train,test}.jsonl.xz`, with one `{"text": ...}` document
on each line. One document in five, chosen by a hash of its text, goes to the test file.
"""

import hashlib
import json
import lzma
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from html.parser import HTMLParser
from pathlib import Path

HELP_LANGUAGES = ["hi", "ja", "ko", "zh-cn", "ru", "el", "vi", "km"]
PACKAGES = [
    "python3.11-doc", "linux-doc-6.1", "postgresql-doc-15", "fortunes",
    "debian-handbook", "libreoffice-help-en-us", "fortunes-ru", "fortunes-zh",
    *(f"libreoffice-help-{language}" for language in HELP_LANGUAGES),
    "golang-1.19-src", "libpython3.11-stdlib", "perl-modules-5.36",
]  # fmt: skip
BLOCK_TAGS = {"p", "div", "li", "h1", "h2", "h3", "h4", "td", "dt", "dd", "pre", "tr"}


class Paragraphs(HTMLParser):
    """Extracts the text of an HTML file. Iterating yields one string for each block element."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in BLOCK_TAGS:
            self.parts.append("\0")

    def handle_data(self, data: str) -> None:
        self.parts.append(data)

    def __iter__(self) -> Iterator[str]:
        blocks = (" ".join(block.split()) for block in "".join(self.parts).split("\0"))
        return (block for block in blocks if block)


def files(root: Path, pattern: str) -> list[Path]:
    return sorted(p for p in root.glob(pattern) if p.is_file() and not p.is_symlink())


def read_utf8(paths: Iterable[Path]) -> Iterator[str]:
    """Yields the text of each file, and skips the files that are not valid UTF-8."""
    for path in paths:
        try:
            yield path.read_bytes().decode()
        except UnicodeDecodeError:
            continue


def pages(paths: Iterable[Path], seen: set[str]) -> Iterator[str]:
    """Yields the text of each HTML page, without the paragraphs in `seen`, which it extends.

    Dropping repeated paragraphs removes menus and text that was left untranslated.
    """
    for path in paths:
        fresh = [p for p in dict.fromkeys(Paragraphs(path)) if p not in seen]
        seen.update(fresh)
        yield "\n\n".join(fresh)


def fortunes(folder: Path, pattern: str) -> Iterator[str]:
    """Yields documents of twenty fortunes each, without those that hold terminal escape codes."""
    for text in read_utf8(p for p in files(folder, pattern) if p.suffix != ".dat"):
        cookies = [c for c in text.split("\n%\n") if "\x1b" not in c]
        for start in range(0, len(cookies), 20):
            yield "\n\n".join(cookies[start : start + 20])


def english(share: Path) -> Iterator[str]:
    yield from read_utf8(files(share, "doc/python3.11/html/_sources/**/*.txt"))
    kernel = files(share, "doc/linux-doc-6.1/html/_sources/**/*.txt")
    yield from read_utf8(p for p in kernel if "translations" not in p.parts)
    yield from pages(files(share, "doc/postgresql-doc-15/html/*.html"), set())
    yield from filter(str.isascii, fortunes(share / "games/fortunes", "*"))


def multilingual(share: Path) -> Iterator[str]:
    seen: set[str] = set()
    for root in (share / "doc/debian-handbook/html", share / "libreoffice/help"):
        # The English pages are read first, only to mark their paragraphs as seen.
        list(pages(files(root, "en-US/**/*.html"), seen))
        yield from pages(files(root, "*/**/*.html"), seen)
    yield from read_utf8(files(share, "doc/linux-doc-6.1/html/_sources/translations/**/*.txt"))
    yield from fortunes(share / "games/fortunes/ru", "*")


def code(share: Path) -> Iterator[str]:
    go = [
        p for p in files(share, "go-1.19/src/**/*.go") if not {"vendor", "testdata"} & set(p.parts)
    ]
    go = [p for p in go if not p.name.endswith("_test.go")]
    yield from (text for text in read_utf8(go) if "DO NOT EDIT" not in text)
    yield from read_utf8(files(share.parent, "lib/python3.11/**/*.py"))
    yield from read_utf8(files(share, "perl/5.36.0/**/*.pm"))


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def main() -> None:
    if not 2 <= len(sys.argv) <= 3:
        raise SystemExit(__doc__)
    out = Path(sys.argv[1])
    out.mkdir(parents=True, exist_ok=True)
    work = Path(sys.argv[2] if len(sys.argv) > 2 else tempfile.mkdtemp())
    work.mkdir(exist_ok=True)
    subprocess.run(["apt-get", "download", *PACKAGES], cwd=work, check=True)
    for package in work.glob("*.deb"):
        subprocess.run(["dpkg", "-x", package, work / "root"], check=True)
    for source in (english, multilingual, code):
        documents = sorted(
            {d for d in source(work / "root/usr/share") if len(d) >= 200}, key=digest
        )
        for split in ("train", "test"):
            chosen = [d for d in documents if (digest(d)[-1] % 5 == 0) == (split == "test")]
            with lzma.open(
                out / f"{source.__name__}.{split}.jsonl.xz", "wt", encoding="utf-8"
            ) as file:
                file.writelines(json.dumps({"text": d}, ensure_ascii=False) + "\n" for d in chosen)
            print(
                source.__name__,
                split,
                len(chosen),
                "documents",
                sum(len(d.encode()) for d in chosen),
                "bytes",
            )


if __name__ == "__main__":
    main()
