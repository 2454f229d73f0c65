"""What a conversion changed, measured where that can be done."""

from dataclasses import dataclass

from ..core.config import SentencePieceNormalization
from ..core.streaming import utf8
from ..core.unicode import is_bert
from ..tokenizer import Tokenizer
from .imported import Imported, is_library_failure

SAMPLE = [
    "The harbour froze in January, and the ferries waited for the thaw.",
    "She couldn't say whether the 1,250 replies (about 37%) were representative.",
    "Tokenization turns unstructured text into identifiers that a network can embed.",
    "Preheat the oven to 180 °C; whisk the eggs, then fold in the flour.",
    "Photosynthesis converts electromagnetic radiation into chemical energy.",
    "See https://example.org/docs/getting-started?lang=en for the installation steps.",
    "def mean(values):\n    return sum(values) / len(values)\n",
    'for (int i = 0; i < count; ++i) {\n\tprintf("%d\\n", items[i]);\n}',
    "Die Straßenbahn fährt über die Brücke zum Hauptbahnhof.",
    "L'été dernier, nous avons traversé les Pyrénées à vélo.",
    "El niño preguntó cuándo llegaría el próximo autobús.",
    "Вечером в библиотеке было тихо и почти пусто.",
    "明天早上我们坐火车去北京。",
    "駅の近くに新しい本屋ができました。",
    "오늘은 날씨가 맑아서 산책을 했습니다.",
    "وصل القطار إلى المحطة في الصباح.",
    "आज बाज़ार में बहुत भीड़ थी।",
    "Great job, everyone 🎉 see you on Monday!",
]


@dataclass(frozen=True)
class Report:
    """`str(report)` is what `hf-trie convert` prints."""

    source: str
    format: str
    source_size: int
    size: int
    is_drop_in: bool  # Whether weights trained with the source get the ids that they expect.
    losses: tuple[str, ...]  # What a round trip loses. Empty for a lossless tokenizer.
    not_honoured: tuple[str, ...]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    sample_size: int
    round_trips: float | None  # The share of sample texts that come back exactly.
    same_ids: float | None  # The share of sample texts that get the source's ids.
    token_ratio: float | None  # Our tokens over the source's.

    @property
    def appended(self) -> range:
        """The ids of the missing bytes and special tokens."""
        return range(self.source_size, self.size)

    @property
    def cautions(self) -> list[str]:
        cautions = list(self.warnings)
        if self.appended:
            cautions.append(
                f"{len(self.appended):,} missing bytes or special tokens were appended, so the "
                f"size is {self.size:,}, up from {self.source_size:,}. "
                "An existing embedding may be too small: resize it."
            )
        if self.not_honoured:
            cautions.append(f"Not carried over: {'; '.join(self.not_honoured)}.")
        if not self.is_drop_in:
            cautions.append(
                "Text can be split differently than by the source, so this is no drop-in for "
                "existing weights. Use it to train a new model."
            )
        return cautions

    def facts(self) -> dict[str, str]:
        appended = self.appended
        facts = {
            "Source": f"{self.source}, {self.format}",
            "Size": f"{self.size:,} ids",
            "Appended": f"ids {appended[0]} to {appended[-1]}" if appended else "nothing",
            "Drop-in": "yes" if self.is_drop_in else "no",
            "Round trip": f"loses {'; '.join(self.losses)}" if self.losses else "lossless",
        }
        if self.round_trips is not None:
            facts["Comes back"] = f"{self.round_trips:.1%} of {self.sample_size:,} sample texts"
        if self.same_ids is not None:
            facts["Same ids"] = f"{self.same_ids:.1%} of {self.sample_size:,} sample texts"
        if self.token_ratio is not None:
            facts["Tokens"] = f"{self.token_ratio:.3f} times the source's"
        return facts

    def __str__(self) -> str:
        facts = [f"{name:<12}{value}" for name, value in self.facts().items()]
        return "\n".join([*facts, *self.notes, *self.cautions])


def encode_with_source(imported: Imported, samples: list[str]) -> list[list[int]] | None:
    for text in samples:
        if not isinstance(text, str):
            raise TypeError(f"a sample text must be a str, not {type(text).__name__}")
    if isinstance(imported.load_encoder, str):
        imported.notes.append(f"Ids were not compared: {imported.load_encoder}.")
        return None
    try:
        return imported.load_encoder()([utf8(text).decode() for text in samples])
    except BaseException as error:
        if not is_library_failure(error):
            raise
        imported.warnings.append(
            f"The source's own library fails on it ({str(error)[:200]}), so ids were not "
            "compared. It may be damaged."
        )
        imported.is_exact = False
        return None


def make_report(
    source: str,
    imported: Imported,
    source_size: int,
    tokenizer: Tokenizer,
    samples: list[str],
    theirs: list[list[int]] | None,
) -> Report:
    ours = tokenizer.tokenize_batch(samples, allow_special=True).tolist()
    same_ids = token_ratio = round_trips = None
    if samples:
        round_trips = sum(map(str.__eq__, map(tokenizer.detokenize, ours), samples)) / len(samples)
    if theirs:
        same_ids = sum(map(list.__eq__, ours, theirs)) / len(samples)
        token_ratio = sum(map(len, ours)) / max(1, sum(map(len, theirs)))
    return Report(
        source=source,
        format=imported.format,
        source_size=source_size,
        size=len(tokenizer),
        is_drop_in=imported.is_exact and same_ids in (None, 1),
        losses=losses(tokenizer),
        not_honoured=tuple(imported.not_honoured),
        warnings=tuple(imported.warnings),
        notes=tuple(imported.notes),
        sample_size=len(samples),
        round_trips=round_trips,
        same_ids=same_ids,
        token_ratio=token_ratio,
    )


def losses(tokenizer: Tokenizer) -> tuple[str, ...]:
    config, rule = tokenizer.config, tokenizer.config.normalization
    is_mapped = isinstance(rule, SentencePieceNormalization) and bool(rule.character_map)
    added = tokenizer._definition.vocabulary.added.values()
    found = {
        "case": config.lowercase,
        "control characters, and accents where it strips them (BERT's normalizer)": is_bert(config),
        f"the characters that {rule} changes": isinstance(rule, str) and rule.startswith("nf"),
        "the characters that the model's map changes": is_mapped,
        "repeated, leading and trailing spaces": getattr(rule, "collapse_spaces", False),
        "the whitespace between words": config.wordpiece,
        f"unknown {'words' if config.wordpiece else 'characters'}": config.fallback == "unk",
        "whitespace beside some added tokens": any(token.lstrip or token.rstrip for token in added),
    }
    return tuple(loss for loss, applies in found.items() if applies)
