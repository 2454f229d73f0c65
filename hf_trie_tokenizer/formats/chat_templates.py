"""What a Jinja chat template spells out, which must stay in step with the added tokens."""

import re
from collections.abc import Collection, Mapping

import jinja2
from jinja2 import nodes

from ..core.vocabulary import brief

# Templates put these between `<|` and `|>`, and so write tokens that they never spell.
ROLE_NAMES = (
    *("system", "developer", "user", "human", "assistant", "model", "bot"),
    *("tool", "function", "ipython", "observation", "environment"),
)
# The guard of an exported template stands between these two lines.
GUARD_START = (
    "{#- This guard refuses a chat in which anything but the template writes a turn marker. -#}"
)
GUARD_END = "{#- The guard ends here, and the template follows. #}"


def literals(template: str) -> list[str]:
    """Its text and its string constants, in order. Raises `ValueError` if it is no template."""
    found = parsed(template).find_all((nodes.TemplateData, nodes.Const))
    values = (
        node.data if isinstance(node, nodes.TemplateData) else vars(node)["value"] for node in found
    )
    return [value for value in values if isinstance(value, str)]


def _identifiers(template: str) -> list[str]:
    found = parsed(template).find_all((nodes.Name, nodes.Getattr, nodes.Filter, nodes.Test))
    return [vars(node).get("name") or vars(node)["attr"] for node in found]


def without_guard(template: str) -> str:
    is_guarded = template.startswith(GUARD_START) and f"{GUARD_END}\n" in template
    return template.partition(f"{GUARD_END}\n")[2] if is_guarded else template


def without_generation_tags(template: str) -> str:
    """Only transformers knows the tag for assistant masks. This puts a plain block in its place."""
    template = re.sub(r"(\{%[-+]?\s*)generation\b", r"\1if true", template)
    return re.sub(r"(\{%[-+]?\s*end)generation\b", r"\1if", template)


def parsed(template: str) -> nodes.Template:
    source = without_generation_tags(template)
    try:
        return jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(source)
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(
            f"the chat template has an error in line {error.lineno}: {error}"
        ) from None


def renamed_in(template: str, names: Mapping[str, str], added: Collection[str]) -> str:
    """The template that writes the new names. Raises `ValueError` if that cannot be made sure."""
    tokens = re.compile("|".join(map(re.escape, sorted(added, key=len, reverse=True))))

    def rename(text: str) -> str:
        return tokens.sub(lambda found: names.get(found[0], found[0]), text)

    before, result = literals(template), rename(template)
    rests = [part for literal in before for part in tokens.split(literal) if part]
    try:
        is_sure = literals(result) == list(map(rename, before))
        is_sure &= _identifiers(result) == _identifiers(template)
    except ValueError:
        is_sure = False
    if not is_sure or any(_can_assemble(old, rests) for old in names):
        raise ValueError(
            f"the chat template cannot follow the renaming of {', '.join(map(brief, names))}, "
            "since it builds or quotes such a token. Set chat_template to None first, or delete "
            "a folder's chat_template.jinja, and then write one for the new names"
        )
    return result


def _can_assemble(token: str, parts: list[str]) -> bool:
    """Whether the end of one part, whole parts or roles, and the start of another spell it."""
    middles = {
        *parts,
        *(case(role) for role in ROLE_NAMES for case in (str, str.upper, str.title)),
    }
    reached = {n for n in range(1, len(token)) if any(part.endswith(token[:n]) for part in parts)}
    for start in range(1, len(token)):
        if start in reached:
            if any(part.startswith(token[start:]) for part in middles):
                return True
            reached |= {start + len(part) for part in middles if token.startswith(part, start)}
    return False
