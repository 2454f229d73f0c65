"""Parses a Jinja chat template, and renames tokens in it."""

import re
from collections.abc import Collection, Mapping

import jinja2
from jinja2 import nodes

from ..core.vocabulary import quote

# These are the usual roles of messages. A template may put a role between `<|` and `|>`, and so
# write a token that its source never spells in full.
ROLE_NAMES = (
    *("system", "developer", "user", "human", "assistant", "model", "bot"),
    *("tool", "function", "ipython", "observation", "environment"),
)


def literals(template: str) -> list[str]:
    """Returns the template's plain text and string constants, in order.

    Raises:
        ValueError: If the template is not valid Jinja.
    """
    found = parsed(template).find_all((nodes.TemplateData, nodes.Const))
    values = (
        node.data if isinstance(node, nodes.TemplateData) else vars(node)["value"] for node in found
    )
    return [value for value in values if isinstance(value, str)]


def _identifiers(template: str) -> list[str]:
    """Returns the names of the variables, attributes, filters and tests that a template uses."""
    found = parsed(template).find_all((nodes.Name, nodes.Getattr, nodes.Filter, nodes.Test))
    return [vars(node).get("name") or vars(node)["attr"] for node in found]


def without_generation_tags(template: str) -> str:
    """Returns the template with `{% if true %}` in place of each `{% generation %}` block.

    That tag marks text for assistant masks, and only transformers can parse it.
    """
    template = re.sub(r"(\{%[-+]?\s*)generation\b", r"\1if true", template)
    return re.sub(r"(\{%[-+]?\s*end)generation\b", r"\1if", template)


def parsed(template: str) -> nodes.Template:
    """Returns the template's syntax tree, or raises `ValueError` if it is not valid Jinja."""
    source = without_generation_tags(template)
    try:
        return jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(source)
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(
            f"the chat template has an error in line {error.lineno}: {error}"
        ) from None


def renamed_in(template: str, names: Mapping[str, str], added: Collection[str]) -> str:
    """Returns the template with each token of `names` replaced by its new name.

    Args:
        template: The source of the chat template.
        names: Maps each old name to the new one.
        added: The texts of all added tokens, so that an old name inside a longer token stays.

    Raises:
        ValueError: If the result might still write an old name, or if the replacement would change
            more than the text of the literals.
    """
    tokens = re.compile("|".join(map(re.escape, sorted(added, key=len, reverse=True))))

    def rename(text: str) -> str:
        return tokens.sub(lambda found: names.get(found[0], found[0]), text)

    before, result = literals(template), rename(template)
    fragments = [part for literal in before for part in tokens.split(literal) if part]
    try:
        only_literals_changed = literals(result) == list(map(rename, before))
        only_literals_changed &= _identifiers(result) == _identifiers(template)
    except ValueError:
        only_literals_changed = False
    if not only_literals_changed or any(_can_assemble(old, fragments) for old in names):
        raise ValueError(
            f"the chat template cannot follow the renaming of {', '.join(map(quote, names))}, "
            "since it builds or quotes such a token. Set chat_template to None first, or delete "
            "a folder's chat_template.jinja, and then write one for the new names"
        )
    return result


def _can_assemble(token: str, parts: list[str]) -> bool:
    """Tells whether a template could build the token by joining several of its literals.

    The token would then consist of a suffix of one of the `parts`, any number of whole parts or
    roles, and a prefix of another part or role.
    """
    connectors = {
        *parts,
        *(case(role) for role in ROLE_NAMES for case in (str, str.upper, str.title)),
    }
    # This holds the lengths of the prefixes of the token that can be built.
    reached = {n for n in range(1, len(token)) if any(part.endswith(token[:n]) for part in parts)}
    for start in range(1, len(token)):
        if start in reached:
            if any(part.startswith(token[start:]) for part in connectors):
                return True
            reached |= {start + len(part) for part in connectors if token.startswith(part, start)}
    return False
