"""The name of an input in whatever gets shared: a manifest, a report or a card."""

import re
from collections import Counter
from collections.abc import Iterable

# In other schemes a name alone before the `@` is no secret, but a container or a revision.
_URL_SECRETS = re.compile(
    r"(?<=://)[^/:\[]*:(?!\d+[/?])[^@]*@([^/@]*@)*|(?:(?<=http://)|(?<=https://))[^/]*@|[?#].*",
    re.I,
)
_HOME = re.compile(r"([A-Za-z]:)?[/\\](home|Users)[/\\][^/\\]+(?=[/\\].)")
_LOCAL_SCHEME = re.compile(r"(file|local):(//)?(?=/|\w:)", re.IGNORECASE)
_OUTSIDE = re.compile(r"[/\\~]|[A-Za-z]:[/\\]|(.*[/\\])?\.\.([/\\]|$)")


def is_url(name: str) -> bool:
    return re.match(r"[a-zA-Z][\w+.-]+(://|::.*://)", name) is not None


def public_names(names: Iterable[str]) -> list[str]:
    """Without credentials, queries, or the folders above the one where the user works.

    A path from outside that folder keeps as few of its last parts as tell it from the others.
    """
    given = list(names)
    shown = {name: _tail(name, 1) for name in given}
    for depth in range(2, 64):
        counts = Counter(shown.values())
        longer = {name: _tail(name, depth) for name, now in shown.items() if counts[now] > 1}
        if longer.items() <= shown.items():
            break
        shown |= longer
    return [shown[name] for name in given]


def public_name(name: str) -> str:
    return public_names([name])[0]


def numbered_repeats(names: Iterable[str]) -> list[str]:
    """For names that are keys. Two addresses may differ only in what is left out of them."""
    counts: Counter[str] = Counter()
    numbered = []
    for name in names:
        counts[name] += 1
        numbered.append(f"{name} ({counts[name]})" if counts[name] > 1 else name)
    return numbered


def _tail(name: str, depth: int) -> str:
    # fsspec joins several with `::`, as in an archive on a server. Brackets hold an IPv6 address.
    links = re.split(r"::(?![^\[]*\])", name) if is_url(name) else [name]
    return "::".join(_link_tail(link, depth) for link in links)


def _link_tail(name: str, depth: int) -> str:
    if scheme := _LOCAL_SCHEME.match(name):
        name = name[scheme.end() :]
    if is_url(name):
        return _URL_SECRETS.sub("", name)
    if not _OUTSIDE.match(name):
        return name
    parts = [
        part for part in re.split(r"[/\\]", _HOME.sub("", name)) if part not in ("", ".", "..")
    ]
    return "/".join(parts[-depth:]) or "."
