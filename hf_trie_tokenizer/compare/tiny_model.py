"""The small GPT that every tokenizer gets, and how it is trained and scored. It needs torch."""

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
_SCORED_ROWS = 8
_MUON_RATE, _EMBEDDING_RATE, _OUTPUT_RATE = 0.01, 0.1, 0.008
_COOLING_SHARE = 0.6  # Of the steps: in these the learning rates fall to 0.

# Is told of tokens as they are done, and whether they were scored. It may raise to stop the run.
TokensDone = Callable[[int, bool], None]


def _norm(states: Tensor) -> Tensor:
    return functional.layer_norm(states, states.shape[-1:])


def _rotated(heads: Tensor, rotations: Tensor) -> Tensor:
    """Applies rotary position embeddings, by treating each pair of numbers as a complex one."""
    pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotations).flatten(-2)


class _Block(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.out_proj = nn.Linear(WIDTH, WIDTH, bias=False)
        self.up_proj = nn.Linear(WIDTH, 4 * WIDTH, bias=False)
        self.down_proj = nn.Linear(4 * WIDTH, WIDTH, bias=False)

    def forward(self, states: Tensor, rotations: Tensor, causal_mask: Tensor) -> Tensor:
        parts = self.qkv(_norm(states)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        query, key, value = parts.flatten(1, 2)
        query, key = _rotated(query, rotations), _rotated(key, rotations)
        # On a CPU this is three times as fast as torch's own attention, at so short a context.
        scores = torch.baddbmm(causal_mask, query, key.mT, alpha=key.shape[-1] ** -0.5)
        attended = (scores.softmax(-1) @ value).unflatten(0, (-1, HEADS))
        states = states + self.out_proj(attended.transpose(1, 2).flatten(2))
        return states + self.down_proj(functional.gelu(self.up_proj(_norm(states))))


class _Network(nn.Module):  # type: ignore[misc]
    """Ids must be in order of use: the adaptive softmax gives rarer ones less of its work."""

    def __init__(self, size: int, generator: torch.Generator) -> None:
        super().__init__()
        with torch.device("meta"):  # Or else torch would draw on the caller's random numbers.
            self.embedding = nn.Embedding(size, WIDTH)
            self.blocks = nn.ModuleList(_Block() for _ in range(LAYERS))
            cutoffs = sorted({max(1, size // part) for part in (32, 8, 3)})
            self.output = nn.AdaptiveLogSoftmaxWithLoss(WIDTH, size, cutoffs, 1.5, head_bias=True)
        self.to_empty(device="cpu")
        for name, weight in self.named_parameters():
            starts_at_zero = name.endswith(("out_proj.weight", "down_proj.weight", "bias"))
            spread = 0 if starts_at_zero else weight.shape[-1] ** -0.5
            nn.init.normal_(weight, 0, spread, generator)
        angles = torch.outer(
            torch.arange(CONTEXT), 1000 ** -torch.linspace(0, 1, WIDTH // HEADS // 2)
        )
        self.register_buffer("rotations", torch.polar(torch.ones_like(angles), angles))
        self.register_buffer("causal_mask", torch.full((CONTEXT, CONTEXT), -math.inf).triu(1))
        self._uses_bfloat16 = _has_bfloat16()
        for part in (self.output.head, *self.output.tail):
            part.register_forward_hook(lambda _part, _given, logits: logits.float())

    def forward(self, given: Tensor, wanted: Tensor) -> Tensor:
        """The log-probability of each wanted id."""
        with torch.autocast(_device(), torch.bfloat16, self._uses_bfloat16):
            states = _norm(self.embedding(given))
            for block in self.blocks:
                states = block(states, self.rotations, self.causal_mask)
            return self.output(_norm(states).flatten(0, 1), wanted.flatten()).output


def _device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def _has_bfloat16() -> bool:
    """Tells whether the hardware has bfloat16. Emulated, it is slower than float32."""
    if _device() == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def uses_gpu() -> bool:
    return _device() != "cpu"


def hardware() -> str:
    return f"a {'GPU' if uses_gpu() else 'CPU'}, in {'bfloat16' if _has_bfloat16() else 'float32'}"


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def pretrain(
    ids: Ids, held_out: Sequence[Ids], size: int, seed: int, report: TokensDone
) -> list[float]:
    """Train once over `ids`, and give the bits of each held-out stream."""
    ranks = np.argsort(np.argsort(-np.bincount(ids, minlength=size), kind="stable")).astype(
        np.int32
    )
    generator = torch.Generator().manual_seed(seed)
    network = _Network(size, generator).to(_device())
    given, wanted = _windows(ranks[ids])
    # The best batch grows with about the square root of the budget.
    rows = max(2, round(math.sqrt(len(ids)) / CONTEXT))
    batches = torch.randperm(len(ids) // CONTEXT, generator=generator).split(rows)
    optimizers = _optimizers(network)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: _rate(step, len(batches)))
        for each in optimizers
    ]
    for batch in batches:
        (-network(_placed(given[batch]), _placed(wanted[batch])).mean()).backward()
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            schedule.step()
        network.zero_grad()
        report(len(batch) * CONTEXT, False)
    return [_bits(network, ranks[stream], report) for stream in held_out]


def try_device() -> None:
    """Trains for one step and scores the result, and raises whatever that raises.

    torch calls a GPU available even if it has no kernels for it, or its memory is taken. Reading
    the score waits for the GPU, whose errors would otherwise surface later.
    """
    ids = np.arange(2 * CONTEXT, dtype=np.int32)
    [bits] = pretrain(ids, [ids], len(ids), 0, lambda *_: None)
    if not math.isfinite(bits):
        raise ArithmeticError(f"one step of training gave a loss of {bits}")


def _optimizers(network: _Network) -> list[torch.optim.Optimizer]:
    others = [
        {"params": network.embedding.parameters(), "lr": _EMBEDDING_RATE},
        {"params": network.output.parameters(), "lr": _OUTPUT_RATE},
    ]
    return [
        torch.optim.Muon(network.blocks.parameters(), _MUON_RATE, weight_decay=0, momentum=0.9),
        torch.optim.Adam(others, betas=(0.8, 0.99), fused=True),
    ]


def _rate(step: int, steps: int) -> float:
    return min(1, (step + 1) / (1 + steps // 50), (1 - step / steps) / _COOLING_SHARE)


@torch.no_grad()  # type: ignore[untyped-decorator]
def _bits(network: _Network, ids: Ids, report: TokensDone) -> float:
    """Every id is predicted once, from what comes before it in its window."""
    nats, left = 0.0, len(ids)
    for given, wanted in zip(*(each.split(_SCORED_ROWS) for each in _windows(ids)), strict=True):
        scores = network(_placed(given), _placed(wanted))[:left]
        nats -= scores.sum().item()
        left -= len(scores)
        report(len(scores), True)
    return nats / math.log(2)


def _windows(ids: Ids) -> tuple[Tensor, Tensor]:
    """What is given and what is wanted. The id 0 comes before the first, and fills the last row."""
    padded = torch.from_numpy(np.pad(ids, (1, -len(ids) % CONTEXT)))
    return padded[:-1].view(-1, CONTEXT), padded[1:].view(-1, CONTEXT)


def _placed(ids: Tensor) -> Tensor:
    return ids.to(_device(), torch.int64)
