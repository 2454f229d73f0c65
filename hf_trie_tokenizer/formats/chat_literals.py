"""Extracts the literals of a Jinja chat template, and makes copies with other literals.

A literal is a stretch of plain text between tags, or a string constant inside a tag.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

import jinja2
from jinja2 import nodes

from .chat_templates import parsed

# These string methods and filters search a text for their first argument, and do not output it.
_SEARCH_METHODS = {
    *("split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "count", "replace"),
    *("startswith", "endswith", "removeprefix", "removesuffix"),
    *("strip", "lstrip", "rstrip", "trim"),
}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class Literals:
    """Holds the plain text and the string constants of a template.

    Attributes:
        texts: The value of each literal, in the order of the source.
        patterns: The indexes in `texts` of the literals that the template searches for or compares
            with, as it does with `"</think>"` in `content.split("</think>")`.
        roles: The strings with which the template compares the role of a message.
        searched_for: The names of the variables whose values the template searches a text for.
    """

    def __init__(self, template: str) -> None:
        tree = parsed(template)
        self.roles = sorted(set(_compared_roles(tree)))
        self.searched_for = {
            node.name for node in _searched_nodes(tree) if isinstance(node, nodes.Name)
        }
        lexer = jinja2.Environment(keep_trailing_newline=True)
        # The lexer drops the whitespace before `{%-`. A space is put back, because a `{` just
        # before the tag would otherwise become part of it when the source is joined again.
        self._lexemes = [
            (kind, f" {source}" if kind.endswith("_begin") and source[2:3] == "-" else source)
            for _, kind, source in lexer.lex(template)
        ]
        self._literal_indexes = [
            index for index, (kind, _) in enumerate(self._lexemes) if kind in ("data", "string")
        ]
        self.texts = [_literal_value(*self._lexemes[index]) for index in self._literal_indexes]
        # The syntax tree does not say which lexeme a constant came from. So each literal is
        # replaced by its index, and the indexes are read from the tree. The `;` separates adjacent
        # strings, which Jinja joins.
        numbered = parsed(self.replaced([str(number) + ";" for number in range(len(self.texts))]))
        constants = (each for node in _pattern_nodes(numbered) for each in _string_constants(node))
        self.patterns = {int(number) for text in constants for number in text.split(";")[:-1]}

    def replaced(self, texts: Sequence[str]) -> str:
        """Returns the template's source with `texts` in place of its literals."""
        sources = [source for _, source in self._lexemes]
        for index, old, new in zip(self._literal_indexes, self.texts, texts, strict=True):
            if new != old:
                is_string = self._lexemes[index][0] == "string"
                sources[index] = jinja_string(new) if is_string else new
        return "".join(sources)


def jinja_string(text: str) -> str:
    """Returns the text as a string constant that every implementation of Jinja reads alike."""
    return f'"{text.translate(_ESCAPES)}"'


def longest_match_pattern(tokens: Iterable[str]) -> re.Pattern[str]:
    """Returns a pattern that matches any of the tokens, and prefers the longest at each offset."""
    return _compile_any_of(frozenset(tokens))


@functools.lru_cache(32)
def _compile_any_of(tokens: frozenset[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")


def _literal_value(kind: str, source: str) -> str:
    """Returns the text that a lexeme stands for, with a string's escapes decoded as Jinja does."""
    if kind == "data":
        return source
    return source[1:-1].encode("ascii", "backslashreplace").decode("unicode-escape")


def _pattern_nodes(template: nodes.Template) -> Iterator[nodes.Node]:
    """Yields each comparison, each test, and each expression that a text is searched for."""
    yield from template.find_all((nodes.Compare, nodes.Test))
    yield from _searched_nodes(template)


def _searched_nodes(template: nodes.Template) -> Iterator[nodes.Node]:
    """Yields each expression that the template looks for, with `in`, a method or a filter."""
    for comparison in template.find_all(nodes.Compare):
        if comparison.ops[0].op in ("in", "notin"):
            yield comparison.expr
    for call in template.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and call.node.attr in _SEARCH_METHODS:
            yield from call.args[:1]
    for filter_ in template.find_all(nodes.Filter):
        if filter_.name in _SEARCH_METHODS:
            yield from filter_.args[:1]


def _compared_roles(template: nodes.Template) -> Iterator[str]:
    """Yields the strings that are compared with `role`, `x.role` or `x["role"]`."""
    for comparison in template.find_all(nodes.Compare):
        match comparison.expr:
            case (
                nodes.Name(name="role")
                | nodes.Getattr(attr="role")
                | nodes.Getitem(arg=nodes.Const(value="role"))
            ):
                yield from _string_constants(comparison.ops[0])


def _string_constants(node: nodes.Node) -> list[str]:
    found = [node] if isinstance(node, nodes.Const) else node.find_all(nodes.Const)
    return [each.value for each in found if isinstance(each.value, str)]
