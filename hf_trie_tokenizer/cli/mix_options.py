"""Defines and parses the flags that give each source of a corpus its share."""

from typing import Annotated

import typer

WeightsOption = Annotated[
    str | None,
    typer.Option(
        metavar="0.7,0.3",
        help="Each input's share of the text, in order. With --by, give the shares by name, as in "
        "en=0.5,hi=0.1. The values that are not named divide the rest by size.",
    ),
]
BalanceOption = Annotated[
    float | None,
    typer.Option(
        help="Give each source a share in proportion to its size raised to this power: 1 keeps the "
        "sizes, and 0 makes all sources equal."
    ),
]


def weights_by_name(weights: str) -> dict[str, float]:
    """Parses weights such as `en=0.5,hi=0.1` into a mapping from each name to its weight."""
    shares: dict[str, float] = {}
    for entry in weights.split(","):
        name, _, number = (part.strip() for part in entry.rpartition("="))
        if not name:
            raise ValueError(
                f"with --by, --weights takes names, such as en=0.5,hi=0.1, not {weights!r:.60}"
            )
        if name in shares:
            raise ValueError(f"--weights names {name!r} twice")
        shares[name] = _number(number, weights)
    return shares


def weights_in_order(weights: str, names: list[str]) -> dict[str, float]:
    """Parses weights such as `0.7,0.3`, and pairs them in order with the inputs' `names`."""
    if "=" in weights:
        raise ValueError(
            "--weights with names needs --by, the field that has those names. For inputs, give "
            "numbers in order, such as 0.7,0.3"
        )
    shares = [_number(number, weights) for number in weights.split(",")]
    if len(shares) != len(names):
        raise ValueError(
            f"--weights needs one number for each input: it has {len(shares)}, for {len(names)}. "
            "Quote a glob, so that its files are one input"
        )
    return dict(zip(names, shares, strict=True))


def _number(text: str, weights: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(
            f"--weights takes numbers, such as 0.7,0.3 or en=0.5,hi=0.1, not {weights!r:.60}"
        ) from None
