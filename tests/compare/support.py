"""Provides prose and code from the standard library, and text that is hard to display safely."""

import functools
import inspect
import random
from pydoc_data.topics import topics

# This text has HTML, template syntax, rich markup and terminal control codes.
HOSTILE = (
    '</style></ol><script>document.title="hacked"</script><img src=x onerror="alert(1)"> '
    "{{ 7 * 7 }} &amp; [red]red[/red] :smile: \x1b[31m\x1b]0;title\x07\x9b2J \u202eback\0\r"
)
# This text has wide characters, joined emoji, combining marks and right-to-left script.
WIDE = "你好，世界 👨‍👩‍👧 👍🏽 ❤️ 🇩🇪 e\u0301\u0323 \u1112\u1161\u11ab नमस्ते مرحبا بالعالم ｗｉｄｅ"


@functools.cache
def prose():
    paragraphs = (part for name in sorted(topics) for part in topics[name].split("\n\n"))
    return list(dict.fromkeys(part for part in paragraphs if len(part) > 100))[:300]


@functools.cache
def code():
    return [part for part in inspect.getsource(random).split("\n\n") if part.strip()]
