"""A sample in which each source has its share of the bytes."""

import warnings
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from .sample import Chunk, Parts, Sample, as_sample, chunks, draw_chunks


def draw_mix(
    sources: Mapping[str, tuple[Parts, Fraction]], budget: int, least: int, seed: int
) -> Sample:
    """From each source's text and share. No text is repeated.

    A short source shrinks the whole sample, so that the shares hold. That stops at `least` bytes,
    or a quarter of the text if that is less, since one tiny source must not starve the rest.
    """
    drawn, sizes, supported = {}, {}, {}
    short, most = [], budget
    for name, (parts, share) in sources.items():
        drawn[name], has_more = draw_chunks(parts, int(budget * share), seed, is_share=True)
        if not (size := sum(len(text) for *_, text in drawn[name])):
            raise ValueError(f"the source {name!r} holds no text, and its weight is not 0")
        sizes[name], supported[name] = size, int(size / share)
        if has_more:  # Very short records can fill its memory before its share.
            most = min(most, supported[name])
        elif supported[name] < budget:
            short.append(name)
    total = min(most, max(min(supported.values()), min(least, sum(sizes.values()) // 4)))
    samples = {
        name: as_sample(_first_bytes(drawn[name], round(total * share)), False)
        for name, (_, share) in sources.items()
    }
    mix = _interleaved(samples, is_over_budget=not short)
    if limiting := [name for name in short if supported[name] <= total]:
        wanted = (
            f"{n!r} has {sizes[n]:,} bytes, too few for {float(sources[n][1]):.1%}"
            for n in limiting
        )
        warnings.warn(
            f"{'; '.join(wanted)} of a sample of {budget:,}. No text is repeated, so the sample "
            f"has {mix.size:,} bytes: {shares_in_words(mix)}",
            stacklevel=6,
        )
    return mix


def shares_in_words(mix: Sample) -> str:
    return ", ".join(f"{size / mix.size:.1%} {name}" for name, size in mix.sources.items())


def _first_bytes(drawn: list[Chunk], room: int) -> list[Chunk]:
    kept: list[Chunk] = []
    for document, section, text in drawn:
        if len(text) >= room:
            start, _ = next(iter(chunks([(text, True)], max(room, 16))))
            return [*kept, (document, section, start)]
        kept.append((document, section, text))
        room -= len(text)
    return kept


def _interleaved(samples: Mapping[str, Sample], is_over_budget: bool) -> Sample:
    """So that every stretch has the same shares: a round of the search may read only one."""
    texts = [text for sample in samples.values() for text in sample.texts]
    places, documents = [], []
    first = 0
    for sample in samples.values():
        sizes = np.array(list(map(len, sample.texts)))
        places.append((np.cumsum(sizes) - sizes / 2) / sample.size)
        own = np.unique(sample.documents, return_inverse=True)[1]
        documents.append(own + first)
        first += len(own)
    order = np.argsort(np.concatenate(places), kind="stable")
    return Sample(
        tuple(texts[i] for i in order.tolist()),
        np.concatenate(documents)[order],
        is_over_budget,
        {name: sample.size for name, sample in samples.items()},
    )
