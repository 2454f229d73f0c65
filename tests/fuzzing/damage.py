"""Strategies that damage valid files. A folder is a dict of name to bytes."""

import json

from hypothesis import strategies as st

ODD_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 255, 256, 2000, 2**31, 2**63, 10**30),
    *(0.0, 1.0, 1.5, 1e300, float("inf"), float("nan"), [], {}, [[]], [None], [{}], ["x"]),
    *("", " ", "x", "0", "\0", "\n", "\ud800", "é", "▁", "Ġ", "##", "$A", "$B", "a:1", "<0x41>"),
    *("İ" * 500, "a" * 1024, "a" * 1025, "9" * 5000, "a/b", ".", "<long>", "<deep>", "<deeper>"),
]
# What `json.dumps` cannot write, by the odd value that stands for it.
UNWRITABLE = {
    '"<long>"': "9" * 5000,
    '"<deep>"': "[" * 400 + "]" * 400,
    '"<deeper>"': "[" * 3000 + "]" * 3000,
}
ODD_TEXT = st.text(' \t\r\n01-,"\\#[(/A▁Ġé', max_size=2)


def as_folder(files):
    """From contents that are bytes, text, or values to write as JSON."""
    texts = {n: c if isinstance(c, str | bytes) else json.dumps(c) for n, c in files.items()}
    return {name: t.encode() if isinstance(t, str) else t for name, t in texts.items()}


def damaged(seeds):
    """One of the folders that `seeds()` lists, with one to three faults in its files."""
    return st.deferred(lambda: _folders(seeds(), _fields(seeds())))


@st.composite
def _folders(draw, seeds, fields):
    files = dict(_pick(draw, seeds))
    for _ in range(_pick(draw, [1, 1, 1, 2, 3])):
        name = _pick(draw, list(files))
        files[name] = _damage(draw, files[name], fields)
    return files


def _damage(draw, content, fields):
    """Mostly keeps JSON valid and lines whole, to get past the first stage of a parser."""
    if (tree := _parsed(content)) is not None and _pick(draw, [True] * 9 + [False]):
        text = json.dumps(_edit_json(draw, tree, None, fields))
        for name, source in UNWRITABLE.items():
            text = text.replace(name, source)
        return text.encode()
    if len(lines := content.split(b"\n")) > 1 and _pick(draw, [True] * 3 + [False]):
        at = _pick(draw, range(len(lines)))
        new = _damage(draw, _pick(draw, [lines[at], _pick(draw, lines)]), fields)
        lines[at : at + 1] = _pick(draw, [[new], [new], [lines[at], new], [lines[at]] * 2, []])
        return b"\n".join(lines)
    return _splice(draw, content, st.binary(max_size=3) | ODD_TEXT.map(str.encode))


def _edit_json(draw, node, name, fields):
    """A walk from the root, so that a long list is edited no more often than a short one."""
    actions = ["enter"] * 12 + ["insert", "insert", "delete", "move", "replace"]
    action = _pick(draw, actions) if node and isinstance(node, dict | list) else "replace"
    if action == "replace":
        return _other_value(draw, node, name, fields)
    items = list(node.items()) if isinstance(node, dict) else [(name, each) for each in node]
    key, value = items.pop(at := _pick(draw, range(len(items))))
    new_key = _pick(draw, [*fields, "", "\ud800", "-1", "7"])
    if action == "enter":
        items.insert(at, (key, _edit_json(draw, value, key, fields)))
    elif action == "insert":
        items[at:at] = [(key, value), (new_key, _other_value(draw, value, new_key, fields))]
    elif action == "move":
        items.append((new_key, value))
    return dict(items) if isinstance(node, dict) else [each for _, each in items]


def _other_value(draw, old, name, fields):
    kind = _pick(draw, ["odd", "near", "borrowed"])
    if kind == "near" and isinstance(old, int):
        return not old if isinstance(old, bool) else old + _pick(draw, [-2, -1, 1, 2, 100])
    if kind == "near" and isinstance(old, str):
        return _splice(draw, old, ODD_TEXT)
    borrowed = [each for each in fields.get(name, []) if each != old]
    return _pick(draw, borrowed if borrowed and kind != "odd" else ODD_VALUES)


def _splice(draw, sequence, inserts):
    at = _pick(draw, range(len(sequence) + 1))
    return sequence[:at] + draw(inserts) + sequence[at + _pick(draw, [1, 0, 2, len(sequence)]) :]


def _fields(seeds):
    """The values that each key has in any seed, because another of them often makes sense."""
    found = {}

    def note(pairs):
        for key, value in pairs[:30]:  # Or else a vocabulary's names would crowd out other keys.
            found.setdefault(key, []).append(value)
        return dict(pairs)

    for content in dict.fromkeys(content for files in seeds for content in files.values()):
        for source in [content, *content.split(b"\n")]:
            _parsed(source, object_pairs_hook=note)
    return found


def _parsed(source, **options):
    try:
        return json.loads(source, **options) if source.startswith((b"{", b"[")) else None
    except (ValueError, RecursionError):
        return None


def _pick(draw, options):
    return options[draw(st.sampled_from(range(len(options))))]
