"""A model for lm-eval that scores choices rightly where a token spans the end of the context.

`python -m hf_trie_tokenizer.evaluation` is lm-eval's own command, with `--model hf-trie`.
"""

import functools
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .converters import convert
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
    """lm-eval's `hf` model, but it gives the probability of a choice given the context's text.

    That model encodes context and choice together, and drops as many ids as the context has alone.
    If ` of` and ` the` become one token, it then scores nothing. This one heals the context, and
    divides by the probability of the text that was taken back.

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
        if self.backend == "causal" and not self._uses_longest_match():
            raise ValueError(
                "the model's tokenizer does not split text by longest match alone, so hf-trie "
                "cannot heal it. Use --model hf"
            )

    def loglikelihood(self, requests: list[Any], disable_tqdm: bool = False) -> list[Score]:
        # An encoder-decoder reads context and choice apart, and the base class refuses thinking.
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
        """Groups a context's choices by how much of the context fits before them."""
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
            # Both probabilities of the quotient must follow the same ids.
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
        """Gives the ids of the finished text that follow those which healing kept."""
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
            return all(each.startswith("the tables of its") for each in differences)
        return report.is_drop_in

    @property
    def _core(self) -> Tokenizer:
        return self.tokenizer.core if isinstance(self.tokenizer, TrieTokenizer) else self._converted

    @functools.cached_property
    def _converted(self) -> Tokenizer:
        """An exported model has a stock tokenizer. `_text_ids` checks that this copy equals it."""
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            self.tokenizer.save_pretrained(folder)
            return convert(folder)

    def _run(
        self, questions: list[Question], disable_tqdm: bool
    ) -> Iterator[tuple[Question, Pass, Any]]:
        """Runs every pass, longest first and in batches as the `hf` model does."""
        # lm-eval's search for a batch size reads the last two items, as lists of ids.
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
