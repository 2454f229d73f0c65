"""Defines, trains and scores the small GPT by which tokenizers are compared. It needs torch."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.backend import Ids

LAYERS, WIDTH, HEADS, CONTEXT = 4, 128, 4, 256
DESCRIPTION = f"a GPT of {LAYERS} layers of width {WIDTH}, with a context of {CONTEXT} tokens"
_SCORING_BATCH_SIZE = 8
_MUON_LR, _EMBEDDING_LR, _OUTPUT_LR = 0.01, 0.1, 0.008
# The learning rates decay linearly to 0 over this final fraction of the steps.
_DECAY_FRACTION = 0.6

# The callback gets the number of tokens in each finished batch, and True if the batch was scored
# rather than trained on. It may raise an exception to stop the run.
TokenCallback = Callable[[int, bool], None]


def _layer_norm(hidden: Tensor) -> Tensor:
    return functional.layer_norm(hidden, hidden.shape[-1:])


def _apply_rope(heads: Tensor, rotations: Tensor) -> Tensor:
    """Applies rotary position embeddings, by treating each pair of numbers as a complex one."""
    pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotations).flatten(-2)


class _TransformerBlock(nn.Module):  # type: ignore[misc]
    """Applies causal self-attention and then an MLP, each with pre-norm and a residual."""

    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out_proj = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up_proj = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down_proj = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, hidden: Tensor, rotations: Tensor, causal_mask: Tensor) -> Tensor:
        qkv = self.qkv(_layer_norm(hidden)).unflatten(-1, (3, HEADS, -1))
        # The query, key and value each have the shape (batch * heads, context, head size).
        query, key, value = qkv.permute(2, 0, 3, 1, 4).flatten(1, 2)
        query, key = _apply_rope(query, rotations), _apply_rope(key, rotations)
        # Attention is written out because, on a CPU and with so short a context, this is about
        # three times as fast as torch's built-in attention.
        scores = torch.baddbmm(causal_mask, query, key.mT, alpha=key.shape[-1] ** -0.5)
        attended = (scores.softmax(-1) @ value).unflatten(0, (-1, HEADS))
        hidden = hidden + self.out_proj(attended.transpose(1, 2).flatten(2))
        return hidden + self.down_proj(functional.gelu(self.up_proj(_layer_norm(hidden))))


class _GPT(nn.Module):  # type: ignore[misc]
    """Predicts the next token with a decoder-only transformer and an adaptive softmax.

    The ids must be numbered from the most frequent to the least, because the adaptive softmax
    spends less computation on higher ids.
    """

    def __init__(self, vocab_size: int, generator: torch.Generator) -> None:
        super().__init__()
        # On the meta device the layers skip their default initialization, which would advance the
        # caller's global random generator.
        with torch.device("meta"):
            self.embedding = nn.Embedding(vocab_size, WIDTH)
            self.blocks = nn.ModuleList(_TransformerBlock() for _ in range(LAYERS))
            cutoffs = sorted({max(1, vocab_size // part) for part in (32, 8, 3)})
            self.output = nn.AdaptiveLogSoftmaxWithLoss(
                WIDTH, vocab_size, cutoffs, 1.5, head_bias=True
            )
        self.to_empty(device="cpu")
        for name, weight in self.named_parameters():
            starts_at_zero = name.endswith(("out_proj.weight", "down_proj.weight", "bias"))
            std = 0 if starts_at_zero else weight.shape[-1] ** -0.5
            nn.init.normal_(weight, 0, std, generator)
        angles = torch.outer(
            torch.arange(CONTEXT), 1000 ** -torch.linspace(0, 1, WIDTH // HEADS // 2)
        )
        self.register_buffer("rotations", torch.polar(torch.ones_like(angles), angles))
        self.register_buffer("causal_mask", torch.full((CONTEXT, CONTEXT), -math.inf).triu(1))
        self._uses_bfloat16 = _has_bfloat16()
        # Casting the logits keeps the softmax in float32 under autocast.
        for part in (self.output.head, *self.output.tail):
            part.register_forward_hook(lambda _part, _inputs, logits: logits.float())

    def forward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        """Returns the log-probability of each target id, as one flat tensor."""
        with torch.autocast(_device(), torch.bfloat16, self._uses_bfloat16):
            hidden = _layer_norm(self.embedding(inputs))
            for block in self.blocks:
                hidden = block(hidden, self.rotations, self.causal_mask)
            return self.output(_layer_norm(hidden).flatten(0, 1), targets.flatten()).output


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _has_bfloat16() -> bool:
    """Tells whether the hardware has native bfloat16. Emulated bfloat16 is slower than float32."""
    if _device() == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def uses_gpu() -> bool:
    return _device() != "cpu"


def hardware() -> str:
    """Describes the device and the precision, for the report and for the cache key of a run."""
    return f"a {'GPU' if uses_gpu() else 'CPU'}, in {'bfloat16' if _has_bfloat16() else 'float32'}"


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Sets the number of threads that torch uses, and restores it afterwards."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def pretrain(
    ids: Ids, held_out: Sequence[Ids], vocab_size: int, seed: int, report: TokenCallback
) -> list[float]:
    """Trains a new model for one epoch on `ids`, and returns its bits for each held-out sequence.

    The bits of a sequence are its total negative log-likelihood, in base 2. `seed` decides the
    initial weights and the order of the batches.
    """
    # The adaptive softmax needs the ids renumbered by their frequency in the training text.
    ids_by_frequency = np.argsort(-np.bincount(ids, minlength=vocab_size), kind="stable")
    ranks = np.argsort(ids_by_frequency).astype(np.int32)
    generator = torch.Generator().manual_seed(seed)
    model = _GPT(vocab_size, generator).to(_device())
    inputs, targets = _inputs_and_targets(ranks[ids])
    # The best batch size grows roughly with the square root of the number of training tokens.
    batch_size = max(2, round(math.sqrt(len(ids)) / CONTEXT))
    batches = torch.randperm(len(ids) // CONTEXT, generator=generator).split(batch_size)
    optimizers = _optimizers(model)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: _lr_multiplier(step, len(batches)))
        for each in optimizers
    ]
    for batch in batches:
        loss = -model(_to_device(inputs[batch]), _to_device(targets[batch])).mean()
        loss.backward()
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        model.zero_grad()
        report(len(batch) * CONTEXT, False)
    return [_total_bits(model, ranks[stream], report) for stream in held_out]


def try_device() -> None:
    """Trains for one step and scores the result, so that an unusable device raises an error now.

    torch calls a GPU available even if it has no kernels for that GPU, or if its memory is taken.
    Reading the score waits for the GPU, whose errors would otherwise surface later.
    """
    ids = np.arange(2 * CONTEXT, dtype=np.int32)
    [bits] = pretrain(ids, [ids], len(ids), 0, lambda *_: None)
    if not math.isfinite(bits):
        raise ArithmeticError(f"one step of training gave a loss of {bits}")


def _optimizers(model: _GPT) -> list[torch.optim.Optimizer]:
    """Returns Muon for the transformer blocks, and Adam for the embedding and the output layer."""
    others = [
        {"params": model.embedding.parameters(), "lr": _EMBEDDING_LR},
        {"params": model.output.parameters(), "lr": _OUTPUT_LR},
    ]
    return [
        torch.optim.Muon(model.blocks.parameters(), _MUON_LR, weight_decay=0, momentum=0.9),
        torch.optim.Adam(others, betas=(0.8, 0.99), fused=True),
    ]


def _lr_multiplier(step: int, steps: int) -> float:
    """Warms the learning rate up over the first 2% of the steps, holds it, and then decays it."""
    warmup = (step + 1) / (1 + steps // 50)
    decay = (1 - step / steps) / _DECAY_FRACTION
    return min(1, warmup, decay)


@torch.no_grad()  # type: ignore[untyped-decorator]
def _total_bits(model: _GPT, ids: Ids, report: TokenCallback) -> float:
    """Returns the negative log-likelihood of `ids` in bits.

    Every id is predicted once, from the ids before it in its window. Padding is not scored.
    """
    nats, remaining = 0.0, len(ids)
    all_inputs, all_targets = _inputs_and_targets(ids)
    input_batches = all_inputs.split(_SCORING_BATCH_SIZE)
    target_batches = all_targets.split(_SCORING_BATCH_SIZE)
    for inputs, targets in zip(input_batches, target_batches, strict=True):
        log_probs = model(_to_device(inputs), _to_device(targets))[:remaining]
        nats -= log_probs.sum().item()
        remaining -= len(log_probs)
        report(len(log_probs), True)
    return nats / math.log(2)


def _inputs_and_targets(ids: Ids) -> tuple[Tensor, Tensor]:
    """Cuts `ids` into windows of `CONTEXT` tokens, and returns the inputs and their next tokens.

    The id 0 serves as the input before the first token, and pads the last window.
    """
    padded = torch.from_numpy(np.pad(ids, (1, -len(ids) % CONTEXT)))
    return padded[:-1].view(-1, CONTEXT), padded[1:].view(-1, CONTEXT)


def _to_device(ids: Tensor) -> Tensor:
    return ids.to(_device(), torch.int64)
