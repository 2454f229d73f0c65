"""A model for lm-eval that scores choices rightly where a token spans the end of the context.

`python -m hf_trie_tokenizer.evaluation` is lm-eval's own command, with `--model hf-trie`.
"""

from collections import defaultdict
from typing import Any

from .support.sequences import shared_length

try:
    from lm_eval.api.registry import register_model
    from lm_eval.models.huggingface import HFLM
except ImportError as error:
    raise ImportError('this needs the extra lm-eval, as in: pip install ".[lm-eval]"') from error

__all__ = ["TrieLM"]


@register_model("hf-trie")
class TrieLM(HFLM):  # type: ignore[misc]
    """lm-eval's `hf` model, but for where it divides a context from its choices.

    That model encodes context and choice together, and drops as many ids as the context has alone.
    If ` of` and ` the` become one token, it then scores nothing. This one scores every choice from
    the longest run of ids that the context and all its choices share.

    Args:
        *args: Those of the `hf` model.
        **kwargs: Its keywords, such as `pretrained`.

    Example:
        >>> from lm_eval.api.registry import get_model
        >>> get_model("hf-trie") is TrieLM
        True
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)

    def loglikelihood(
        self, requests: list[Any], disable_tqdm: bool = False
    ) -> list[tuple[float, bool]]:
        questions = defaultdict(list)
        for place, request in enumerate(requests):
            questions[request.task_name, request.doc_id, request.args[0]].append(place)
        divided: dict[int, tuple[list[int], list[int]]] = {}
        for (_, _, context), places in questions.items():
            choices = [requests[place].args[1] for place in places]
            divided.update(zip(places, self._divide(context, choices), strict=True))
        scores: list[tuple[float, bool]] = self._loglikelihood_tokens(
            [(request.args, *divided[place]) for place, request in enumerate(requests)],
            disable_tqdm=disable_tqdm,
        )
        return scores

    def _divide(self, context: str, choices: list[str]) -> list[tuple[list[int], list[int]]]:
        """For each choice, the ids that are given and those that are scored."""
        if context and self.backend != "causal":
            return [self._encode_pair(context, choice) for choice in choices]
        if not context:
            rows = [self.tok_encode(choice, add_special_tokens=False) for choice in choices]
            return list(map(self._from_the_start, rows))
        rows = [self.tok_encode(context + choice) for choice in choices]
        # As in the `hf` model, spaces at the end of the context count as part of each choice.
        given = self.tok_encode(context.rstrip())
        shared = shared_length([given, *(row[:-1] for row in rows)])
        return [(r[:shared], r[shared:]) if shared else self._from_the_start(r) for r in rows]

    def _from_the_start(self, row: list[int]) -> tuple[list[int], list[int]]:
        return [self.prefix_token_id], row[row[:1] == [self.prefix_token_id] :]


if __name__ == "__main__":
    from lm_eval.__main__ import cli_evaluate

    cli_evaluate()
