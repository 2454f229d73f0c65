"""Lets threads share a `TrieTokenizer`: a call reads one state, and a change is one step."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

from .twin import refuse_edits

Method = TypeVar("Method", bound=Callable[..., Any])
Owner = TypeVar("Owner")

# What a change can touch. None of these is ever changed in place.
_TOKENS = ("_special_tokens_map", "_extra_special_tokens")
_STATE = ("_core", *_TOKENS, "chat_template", "chat_control_tokens")
# Not on the instance, which must pickle.
_CHANGE_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_CHANGE_LOCK.acquire,
        after_in_parent=_CHANGE_LOCK.release,
        after_in_child=_CHANGE_LOCK.release,
    )


def on_snapshot(method: Method) -> Method:
    """Runs on a shallow copy, so that a change on another thread cannot land between two reads."""

    @functools.wraps(method)
    def pinned(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        refuse_edits(self)
        return method(_snapshot(self), *args, **kwargs)

    return cast(Method, pinned)


@contextlib.contextmanager
def drafting(owner: Owner) -> Iterator[Owner]:
    """A copy to change freely. If nothing raises, its tokens and core then replace the owner's."""
    with _CHANGE_LOCK:
        draft = _snapshot(owner)
        state = vars(draft)
        state.update({name: state[name].copy() for name in _TOKENS})
        yield draft
        vars(owner).update({name: state[name] for name in _STATE if name in state})


def _snapshot(owner: Owner) -> Owner:
    snapshot = object.__new__(type(owner))
    vars(snapshot).update(vars(owner))
    return snapshot
