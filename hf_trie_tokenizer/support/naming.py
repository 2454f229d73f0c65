"""Makes the names of inputs safe to share in a manifest, a report or a model card."""

import re
from collections import Counter
from collections.abc import Iterable

# This matches what may be secret in a URL: `user:password@`, a lone `token@` in HTTP, and the query
# or fragment. In other schemes, a lone name before `@` is no secret, such as an Azure container.
_URL_SECRETS = re.compile(
    r"(?<=://)[^/:\[]*:(?!\d+[/?])[^@]*@([^/@]*@)*|(?:(?<=http://)|(?<=https://))[^/]*@|[?#].*",
    re.I,
)
_HOME_FOLDER = re.compile(r"([A-Za-z]:)?[/\\](home|Users)[/\\][^/\\]+(?=[/\\].)")
_LOCAL_SCHEME = re.compile(r"(file|local):(//)?(?=/|\w:)", re.IGNORECASE)
# This matches a path that may lie outside the working folder: it is absolute, or has `~` or `..`.
_OUTSIDE_PATH = re.compile(r"[/\\~]|[A-Za-z]:[/\\]|(.*[/\\])?\.\.([/\\]|$)")


def is_url(name: str) -> bool:
    """Tells whether `name` is a URL or a chain of fsspec URLs, and not a local path."""
    return re.match(r"[a-zA-Z][\w+.-]+(://|::.*://)", name) is not None


def public_names(names: Iterable[str]) -> list[str]:
    """Returns the names without credentials, queries, or folders outside the working folder.

    A path from outside that folder keeps only as many of its last parts as it needs to differ from
    the other names.
    """
    given = list(names)
    shown = {name: _shorten(name, 1) for name in given}
    for depth in range(2, 64):
        counts = Counter(shown.values())
        longer = {name: _shorten(name, depth) for name, short in shown.items() if counts[short] > 1}
        if longer.items() <= shown.items():
            break
        shown |= longer
    return [shown[name] for name in given]


def public_name(name: str) -> str:
    return public_names([name])[0]


def numbered_repeats(names: Iterable[str]) -> list[str]:
    """Makes names unique by adding " (2)", " (3)" and so on to repeats, so that they can be keys.

    Public names can repeat, because two URLs may differ only in the parts that were removed.
    """
    counts: Counter[str] = Counter()
    numbered = []
    for name in names:
        counts[name] += 1
        numbered.append(f"{name} ({counts[name]})" if counts[name] > 1 else name)
    return numbered


def _shorten(name: str, depth: int) -> str:
    """Returns the public form of a name, in which an outside path keeps its last `depth` parts."""
    # fsspec chains URLs with `::`, as for an archive on a server. Inside brackets, `::` is part of
    # an IPv6 address.
    links = re.split(r"::(?![^\[]*\])", name) if is_url(name) else [name]
    return "::".join(_shorten_link(link, depth) for link in links)


def _shorten_link(name: str, depth: int) -> str:
    """Returns the public form of one path or URL, which may be one link of an fsspec chain."""
    if scheme := _LOCAL_SCHEME.match(name):
        name = name[scheme.end() :]
    if is_url(name):
        return _URL_SECRETS.sub("", name)
    if not _OUTSIDE_PATH.match(name):
        return name
    parts = [
        part
        for part in re.split(r"[/\\]", _HOME_FOLDER.sub("", name))
        if part not in ("", ".", "..")
    ]
    return "/".join(parts[-depth:]) or "."
