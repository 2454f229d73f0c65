"""The literals of a Jinja chat template, and copies of the template in which they are changed."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

import jinja2
from jinja2 import nodes

from .chat_templates import parsed

# These methods and filters look for their first argument in a text, and do not write it.
_SEARCHES = {
    *("split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "count", "replace"),
    *("startswith", "endswith", "removeprefix", "removesuffix"),
    *("strip", "lstrip", "rstrip", "trim"),
}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class Literals:
    """Holds the plain text and the string constants of a template.

    Attributes:
        texts: Each literal, in order.
        patterns: The numbers of those that the template looks for or compares with, as it does
            with `"</think>"` in `content.split("</think>")`.
        roles: The roles that it compares a message's with.
        searched_for: The variables whose values it looks for in a text.
    """

    def __init__(self, template: str) -> None:
        tree = parsed(template)
        self.roles = sorted(set(_roles(tree)))
        self.searched_for = {
            node.name for node in _searched_for(tree) if isinstance(node, nodes.Name)
        }
        lexer = jinja2.Environment(keep_trailing_newline=True)
        # The lexer drops the whitespace before `{%-`. Without any, a `{` there would join the tag.
        self._parts = [
            (kind, f" {source}" if kind.endswith("_begin") and source[2:3] == "-" else source)
            for _, kind, source in lexer.lex(template)
        ]
        self._places = [
            at for at, (kind, _) in enumerate(self._parts) if kind in ("data", "string")
        ]
        self.texts = [_text_of(*self._parts[at]) for at in self._places]
        numbered = parsed(self.replaced([str(number) + ";" for number in range(len(self.texts))]))
        constants = (each for node in _patterns(numbered) for each in _constants(node))
        self.patterns = {int(number) for text in constants for number in text.split(";")[:-1]}

    def replaced(self, texts: Sequence[str]) -> str:
        """Gives the template that has these literals in place of its own."""
        sources = [source for _, source in self._parts]
        for at, old, new in zip(self._places, self.texts, texts, strict=True):
            if new != old:
                is_string = self._parts[at][0] == "string"
                sources[at] = quoted(new) if is_string else new
        return "".join(sources)


def quoted(text: str) -> str:
    """Writes a string constant that every implementation of Jinja reads alike."""
    return f'"{text.translate(_ESCAPES)}"'


def any_of(tokens: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of the tokens at the leftmost place, as a tokenizer does."""
    return _any_of(frozenset(tokens))


@functools.lru_cache(32)
def _any_of(tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")


def _text_of(kind: str, source: str) -> str:
    if kind == "data":
        return source
    return source[1:-1].encode("ascii", "backslashreplace").decode("unicode-escape")


def _patterns(template: nodes.Template) -> Iterator[nodes.Node]:
    yield from template.find_all((nodes.Compare, nodes.Test))
    yield from _searched_for(template)


def _searched_for(template: nodes.Template) -> Iterator[nodes.Node]:
    for comparison in template.find_all(nodes.Compare):
        if comparison.ops[0].op in ("in", "notin"):
            yield comparison.expr
    for call in template.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and call.node.attr in _SEARCHES:
            yield from call.args[:1]
    for used in template.find_all(nodes.Filter):
        if used.name in _SEARCHES:
            yield from used.args[:1]


def _roles(template: nodes.Template) -> Iterator[str]:
    for comparison in template.find_all(nodes.Compare):
        match comparison.expr:
            case (
                nodes.Name(name="role")
                | nodes.Getattr(attr="role")
                | nodes.Getitem(arg=nodes.Const(value="role"))
            ):
                yield from _constants(comparison.ops[0])


def _constants(node: nodes.Node) -> list[str]:
    found = [node] if isinstance(node, nodes.Const) else node.find_all(nodes.Const)
    return [each.value for each in found if isinstance(each.value, str)]
