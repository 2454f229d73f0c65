"""Adds a guard to an exported chat template, which refuses a chat whose data has a turn marker.

Other programs render a chat to a string, which does not show whether the template or a message
wrote a token. So the guard is Jinja code that first renders a copy of the template in which the
template's own markers have aliases. Any marker that this rendering still spells has come from the
data, and the guard then raises an error.
"""

import re
from collections.abc import Mapping
from dataclasses import replace

from ..core.definition import Definition
from .chat_aliases import Aliases
from .chat_literals import Literals, jinja_string
from .chat_templates import without_generation_tags
from .schema import GUARD_END, GUARD_START, without_guard
from .tokenizer_config import tokenizer_options
from .turn_markers import chat_tokens

_REFUSAL = "A message, tool or document holds a control token that only the template may write: "


def with_guarded_templates(definition: Definition) -> Definition:
    """Returns the definition with a guard at the start of each chat template.

    A definition that has no template, or has `sanitize_control_tokens=False`, is returned
    unchanged.
    """
    options = tokenizer_options(definition)
    if not (given := options.get("chat_template")) or not options["sanitize_control_tokens"]:
        return definition
    variables = {
        name: value
        for name, value in options.items()
        if name.endswith("_token") and isinstance(value, str)
    }
    if isinstance(given, str):
        guarded: object = _add_guard(given, definition, variables)
    else:
        guarded = {name: _add_guard(text, definition, variables) for name, text in given.items()}
    return replace(definition, settings={**definition.settings, "chat_template": guarded})


def _add_guard(template: str, definition: Definition, variables: Mapping[str, str]) -> str:
    """Returns the template with one guard before it, or with none if it has no turn markers.

    `variables` has the special tokens that the template can use by name, such as `eos_token`.
    """
    literals = Literals(template := without_guard(template))
    tokens = chat_tokens(
        literals, definition, variables, definition.settings.get("chat_control_tokens")
    )
    if not tokens.markers:
        return template
    aliases = Aliases(literals, tokens, tokens.markers)
    markers = sorted(tokens.markers)

    # Each pair is a text that the copy must not render, and the marker to name in the error.
    # Besides the markers themselves, these are the markers that a crafted role could complete at a
    # joint, where the roles of an ordinary chat do not.
    forbidden = [(marker, marker) for marker in markers]
    for joint, alias in aliases.joints.items():
        forbidden += [
            (marker[:index] + alias + marker[index + 1 :], marker)
            for marker in markers
            for index, character in enumerate(marker)
            if character == aliases.originals[alias] and (marker, index) not in joint.tokens
        ]

    def jinja_list(texts: list[str]) -> str:
        return f"[{', '.join(map(jinja_string, texts))}]"

    # In llama.cpp's Jinja, a `set` block has no scope of its own. So the copy runs inside a loop of
    # one iteration, which keeps its variables from reaching the real template.
    lines = [GUARD_START, "{%- for once in [0] -%}", "{%- set chat_without_own_markers -%}"]
    # A marker that the template writes through a variable needs its alias too.
    for name, token in sorted(variables.items()):
        if token not in tokens.markers or not re.search(rf"\b{re.escape(name)}\b", template):
            continue
        if name in literals.searched_for:
            raise ValueError(
                f"the chat template cannot be guarded, because it looks for {name} in a text. "
                f"Write {jinja_string(token)} there in place of the variable"
            )
        lines.append(
            f"{{%- if {name} == {jinja_string(token)} -%}}"
            f"{{%- set {name} = {jinja_string(aliases.in_text(token))} -%}}{{%- endif -%}}"
        )
    lines += [
        without_generation_tags(aliases.template()),
        "{%- endset -%}",
        f"{{%- for forbidden in [{', '.join(jinja_list(list(pair)) for pair in forbidden)}] -%}}",
        "  {%- if forbidden[0] in chat_without_own_markers -%}",
        f"    {{{{- raise_exception({jinja_string(_REFUSAL)} ~ forbidden[1]) -}}}}",
        "  {%- endif -%}",
        "{%- endfor -%}",
        "{%- endfor -%}",
        GUARD_END,
        template,
    ]
    return "\n".join(lines)
