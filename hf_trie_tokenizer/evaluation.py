"""Defines a model for lm-eval that scores choices rightly where a token spans the context's end.

`python -m hf_trie_tokenizer.evaluation` runs lm-eval's own command, in which `--model hf-trie` then
selects this model.
"""

import functools
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .converters import convert
from .converters.stock_pipeline import OTHER_UNICODE_TABLES
from .core.coverings import Coverings
from .core.healing import leading_ids
from .core.plan import Recognize
from .hf.healing import heal_encoded
from .hf.scoring import Pass, Question, Row, Score
from .hf.tokenizer import TrieTokenizer
from .tokenizer import Tokenizer, coverings_of, engine_of

try:
    import torch
    from lm_eval.api.registry import register_model
    from lm_eval.models.huggingface import HFLM
    from lm_eval.models.utils import Collator
    from tqdm import tqdm
except ImportError as error:
    raise ImportError('this needs the extra lm-eval, as in: pip install ".[lm-eval]"') from error

__all__ = ["TrieLM"]


@register_model("hf-trie")
class TrieLM(HFLM):  # type: ignore[misc]
    """Score each of lm-eval's choices by its probability given the text of the context.

    lm-eval's `hf` model encodes context and choice together, and drops as many ids as the context
    has alone. If ` of` and ` the` become one token, it has nothing left to score. This subclass
    heals the context, and divides by the probability of the text that was taken back.

    Args:
        *args: The positional arguments of the `hf` model.
        **kwargs: The keywords of the `hf` model, such as `pretrained`.

    Raises:
        ValueError: If the model is causal and its tokenizer does not use longest match.

    Example:
        >>> from lm_eval.api.registry import get_model
        >>> get_model("hf-trie") is TrieLM
        True
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.backend == "causal" and not self._uses_longest_match():
            raise ValueError(
                "the model's tokenizer does not split text by longest match alone, so hf-trie "
                "cannot heal it. Use --model hf"
            )

    def loglikelihood(self, requests: list[Any], disable_tqdm: bool = False) -> list[Score]:
        """Returns each request's log-probability, and whether greedy generation would write it."""
        # An encoder-decoder encodes context and choice separately, so no token spans them. With
        # `enable_thinking`, the base class raises its own error.
        if self.backend != "causal" or self.enable_thinking:
            stock: list[Score] = super().loglikelihood(requests, disable_tqdm=disable_tqdm)
            return stock
        choices: dict[str, list[str]] = defaultdict(list)
        for context, choice in dict.fromkeys(request.args for request in requests):
            choices[context].append(choice)
        questions = dict(each for item in choices.items() for each in self._questions(*item))
        scores: dict[tuple[str, str], Score] = {}
        for question, done, log_probs in self._run(list(questions), disable_tqdm):
            if answers := question.read(done, log_probs):
                for pair, score in zip(questions[question], answers, strict=True):
                    scores[pair] = score
                    self.cache_hook.add_partial("loglikelihood", pair, score)
        return [scores[request.args] for request in requests]

    def _questions(
        self, context: str, choices: list[str]
    ) -> Iterator[tuple[Question, list[tuple[str, str]]]]:
        """Heals a context, and yields each `Question` for it with its (context, choice) pairs.

        There is one question, unless the choices leave room for different amounts of a long
        context.
        """
        allow_special = not self.tokenizer.split_special_tokens
        ids = self._text_ids(context)
        healed = heal_encoded(self._core, context, ids, allow_special)
        coverings = coverings_of(healed)
        has_template = context and self.tok_encode(context) != ids
        start = leading_ids(engine_of(self._core)) if has_template else []
        given = tuple(start + healed.ids or [self.prefix_token_id])
        groups: dict[Row, dict[tuple[str, str], Row]] = defaultdict(dict)
        for choice in choices:
            scored = self._scored_ids(context, choice, healed.ids, coverings)
            # The choice and the divisor must be conditioned on the same ids, so the context is cut
            # to fit the longer of the two. The last id is only predicted, and needs no position.
            room = self.max_length + 1 - max(len(scored), coverings.depth, 1)
            if room < 1:
                raise ValueError(
                    f"the choice {choice!r:.60} and the end of its context need more than the "
                    f"{self.max_length} tokens that the model reads. Raise max_length"
                )
            groups[given[-room:]][context, choice] = tuple(scored)
        for fitting, group in groups.items():
            yield Question(fitting, coverings, group.values()), list(group)

    def _scored_ids(
        self, context: str, choice: str, kept: list[int], coverings: Coverings
    ) -> list[int]:
        """Returns the ids of context and choice together that follow the ids which healing kept."""
        ids = self._text_ids(context + choice)
        if not context:
            return ids[1:] if ids[:1] == [self.prefix_token_id] else ids
        scored = ids[len(kept) :]
        if ids[: len(kept)] == kept and (not coverings.depth or coverings.covered_by(scored)):
            return scored
        # The choice changes the context's own text, as a combining accent does under NFC.
        recognize = Recognize.ORDINARY if self.tokenizer.split_special_tokens else Recognize.ALL
        apart = engine_of(self._core).encode_arrays((choice,), recognize, starts_text=False)
        return [*coverings.own, *apart.ids.tolist()]

    def _text_ids(self, text: str) -> list[int]:
        """Returns a text's ids from the model's tokenizer, and raises if `_core` gives others."""
        ids: list[int] = self.tok_encode(text, add_special_tokens=False)
        if not isinstance(self.tokenizer, TrieTokenizer):
            allow_special = not self.tokenizer.split_special_tokens
            if self._core.tokenize(text, allow_special=allow_special) != ids:
                raise ValueError(
                    f"the model's tokenizer does not split {text!r:.60} by longest match, so "
                    "hf-trie cannot heal it. Use --model hf"
                )
        return ids

    def _uses_longest_match(self) -> bool:
        """Tells whether the model's tokenizer is known to match text as its trie copy does.

        An inexact export differs from its copy only in the normalizer's Unicode tables. It is
        accepted, because `_text_ids` refuses the rare text on which those tables disagree.
        """
        if isinstance(self.tokenizer, TrieTokenizer):
            return True
        report = self._converted.report
        assert report is not None, "convert always gives a report"
        if differences := report.not_honoured:
            return all(each.startswith(OTHER_UNICODE_TABLES) for each in differences)
        return report.is_drop_in

    @property
    def _core(self) -> Tokenizer:
        """The trie tokenizer that heals the contexts."""
        return self.tokenizer.core if isinstance(self.tokenizer, TrieTokenizer) else self._converted

    @functools.cached_property
    def _converted(self) -> Tokenizer:
        """A trie copy of the model's stock tokenizer, such as an exported model has."""
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            self.tokenizer.save_pretrained(folder)
            return convert(folder)

    def _run(
        self, questions: list[Question], disable_tqdm: bool
    ) -> Iterator[tuple[Question, Pass, Any]]:
        """Runs every pass, and yields its question, itself, and the log-probabilities for its row.

        The passes run longest first and in batches, as those of the `hf` model do.
        """
        # lm-eval's search for a batch size reads a job's last two items as the ids of a context and
        # of a choice. A choice's last id is never input, so a placeholder follows each row.
        jobs = [
            ((question, each), list(question.given), [*each.row, self.prefix_token_id])
            for question in questions
            for each in question.passes
        ]
        collator = Collator(jobs, sort_fn=lambda job: -len(job[1]) - len(job[2]))
        if self.batch_size == "auto":
            self.batch_sizes: dict[int, int] = {}
            batches = collator.get_batched(n=0, batch_fn=self._batch_scheduler)
        else:
            batches = collator.get_batched(n=self.batch_size)
        is_hidden = disable_tqdm or self.rank != 0
        with tqdm(total=len(jobs), disable=is_hidden, desc="Running loglikelihood passes") as bar:
            for batch in batches:
                rows = [torch.tensor(given + scored[:-1]) for _, given, scored in batch]
                inputs = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self.device)
                # Prompt tuning puts the logits of its virtual tokens before those of the row.
                outputs = self._model_call(inputs)[:, -inputs.shape[1] :]
                for ((question, each), given, _), logits in zip(batch, outputs, strict=True):
                    wanted = logits[len(given) - 1 : len(given) + len(each.row)]
                    dtype = self.softmax_dtype or torch.float32
                    yield question, each, wanted.log_softmax(-1, dtype=dtype)
                bar.update(len(batch))


if __name__ == "__main__":
    from lm_eval.__main__ import cli_evaluate

    cli_evaluate()
