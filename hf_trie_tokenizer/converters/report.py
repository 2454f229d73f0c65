"""Compares a conversion with its source, and builds the report."""

from ..core.facts import losses
from ..core.report import Report
from ..support.errors import blame_library
from ..support.text import utf8
from ..tokenizer import Tokenizer, engine_of
from .imported import Imported

# These texts are compared when the user gives no sample. They can show that ids differ, but are too
# few and too short to say how often.
PROBES = [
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
    "No vocabulary has \ue123\U00040000, nor un\U00040001likely words.",
]


def encode_with_source(imported: Imported, samples: list[str] | None) -> list[list[int]] | None:
    """Returns the ids that the source's own algorithm gives each sample, or each of `PROBES`.

    Returns None if the source cannot be run, and records the reason in `imported`.
    """
    samples = PROBES if samples is None else samples
    for text in samples:
        if not isinstance(text, str):
            raise TypeError(f"a sample text must be a str, not {type(text).__name__}")
    if isinstance(imported.load_encoder, str):
        imported.notes.append(f"Ids were not compared: {imported.load_encoder}.")
        return None
    try:
        with blame_library("The source"):
            return imported.load_encoder()([utf8(text).decode() for text in samples])
    except ValueError as error:
        imported.warnings.append(f"{error}. So ids were not compared, and it may be damaged.")
        imported.is_exact = False
        return None


def make_report(
    source: str,
    imported: Imported,
    source_size: int,
    tokenizer: Tokenizer,
    user_samples: list[str] | None,
    source_ids: list[list[int]] | None,
) -> Report:
    """Builds the report for `tokenizer`, and decides whether it is a drop-in.

    `source_ids` is what `encode_with_source` returned for the same `user_samples`.
    """
    samples = PROBES if user_samples is None else user_samples
    our_ids = tokenizer.tokenize_batch(samples, allow_special=True).tolist()
    same_ids = token_ratio = round_trips = None
    if samples:
        round_trips = sum(map(str.__eq__, map(tokenizer.detokenize, our_ids), samples)) / len(
            samples
        )
    if source_ids:
        same_ids = sum(map(list.__eq__, our_ids, source_ids)) / len(samples)
        token_ratio = sum(map(len, our_ids)) / max(1, sum(map(len, source_ids)))
    is_drop_in = (
        imported.is_exact and same_ids in (None, 1) and len(tokenizer) == len(imported.pieces)
    )
    lost = losses(engine_of(tokenizer).definition)
    if user_samples is None:
        # The probes are not representative, so report only the figures that hold for any text.
        round_trips = None if lost else round_trips
        if source_ids and not is_drop_in:
            same_ids = token_ratio = None
            imported.notes.append("To see how often ids differ, give your own text as the sample.")
    return Report(
        source=source,
        format=imported.format,
        source_size=source_size,
        size=len(tokenizer),
        is_drop_in=is_drop_in,
        losses=lost,
        not_honoured=tuple(imported.not_honoured),
        warnings=tuple(imported.warnings),
        notes=tuple(imported.notes),
        sample_size=len(samples),
        round_trips=round_trips,
        same_ids=same_ids,
        token_ratio=token_ratio,
    )
