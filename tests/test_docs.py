"""The manual's links lead somewhere, and it names the whole public surface."""

import ast
import json
import posixpath
import re
from collections import Counter

import pytest

from .manual import PAGES, ROOT, blocks, prose

FIXTURES = ROOT / "tests" / "fixtures"
# test_promises.py holds this record equal to the code.
SURFACE = (FIXTURES / "public_surface.txt").read_text().splitlines()
COMMANDS = sorted({line.split()[1] for line in SURFACE if line.startswith("hf-trie ")})


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def code_spans(*pages):
    return {span for page in pages for span in re.findall(r"`([^`]+)`", prose(page))}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(page), name)) if name else page
        return anchor not in anchors(target) if anchor else not (ROOT / target).exists()

    assert list(filter(is_broken, re.findall(r"\]\((?!https:)([^)]+)\)", prose(page)))) == []


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES if f"]({page})" not in PAGES["README.md"]] == ["README.md"]


def test_every_public_name_is_given_with_its_signature():
    def bare(name):
        return re.sub(r"^(\w+\.)+", "", name).replace('"', "'")

    given = set(map(bare, code_spans(*PAGES)))
    wanted = {bare(line) for line in SURFACE if not line.startswith("hf-trie ")}
    # A table gives the fields of Config, which the record also lists one by one.
    assert {name for name in wanted - given if not name.startswith("Config(")} == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_synopsis_has_exactly_the_flags_and_their_defaults(command):
    [synopsis] = [
        block.code.replace("'", "")
        for block in blocks("docs/cli.md")
        if block.language == "text" and block.code.startswith(f"hf-trie {command} ")
    ]
    flags, defaults = set(), []
    for line in SURFACE:
        if found := re.fullmatch(f"hf-trie {command} (-.+) (?:required|= (.+))", line):
            flags.update(names := found[1].split())
            if found[2] not in (None, "None", "True", "False"):
                value = found[2].strip("[]")  # A flag that may be repeated has a list.
                defaults.append(f"[{names[0]} {value}]".replace("'", ""))
    assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", synopsis)) == flags
    assert [default for default in defaults if default not in synopsis] == []


@pytest.mark.parametrize(
    ("files", "pages"),
    [
        ("tokenizers-v1/*/trie_vocab.json", ["docs/formats.md", "docs/api.md"]),
        ("tokenizers-v2/*/trie_vocab.json", ["docs/formats.md", "docs/api.md"]),
        ("shards-v1/*/manifest.json", ["docs/formats.md"]),
    ],
)
def test_every_key_of_the_stored_files_is_described(files, pages):
    def keys(value):
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield key
            if key not in ("settings", "skipped", "changed"):  # These have no fixed keys.
                yield from keys(inner)
        for inner in value if isinstance(value, list) else ():
            yield from keys(inner)

    stored = {key for path in FIXTURES.glob(files) for key in keys(json.loads(path.read_bytes()))}
    spans = code_spans(*pages)
    assert "format_version" in stored
    assert stored - spans - set(re.findall(r'"(\w+)":', " ".join(spans))) == set()


@pytest.mark.parametrize("name", ["character_map", "grown", "normalized", "wordpiece"])
def test_the_reader_of_the_manual_gets_the_stored_fingerprint(name):
    [reader] = [block.code for block in blocks("docs/formats.md") if block.language == "python"]
    exec(reader, defined := {})
    saved = json.loads((FIXTURES / "tokenizers-v1" / name / "trie_vocab.json").read_bytes())
    assert defined["fingerprint"](saved) == saved["fingerprint"]


def package_strings():
    """Adjacent literals count as one, as Python joins them."""
    paths = [ROOT / "_hf_trie_hook.py", *(ROOT / "hf_trie_tokenizer").rglob("*.py")]
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_bytes())))
    return [
        each.value for each in nodes if isinstance(each, ast.Constant) and type(each.value) is str
    ]


def test_the_package_has_each_message_that_troubleshooting_quotes():
    cells = re.findall(r"^\| (`.+?) \|", prose("docs/troubleshooting.md"), re.MULTILINE)
    quoted = [message for cell in cells for message in re.findall("`(.+?)`", cell)]
    strings = "\n".join(package_strings())
    assert len(quoted) > 15
    assert [message for message in quoted if message not in strings] == []


def test_the_reference_lists_every_environment_variable():
    read = set(re.findall(r"^HF_TRIE_\w+$", "\n".join(package_strings()), re.MULTILINE))
    assert "HF_TRIE_THREADS" in read
    assert read - code_spans("docs/api.md") == set()
