"""A tokenizer.json's post-processor, as templates."""

from collections.abc import Iterator

from ..core.config import SEQUENCES
from ..core.vocabulary import brief
from ..formats.schema import Json
from .imported import Imported
from .stock_pipeline import steps


def read_post_processor(imported: Imported, processor: Json | None) -> None:
    for step in steps(processor):
        kind = step["type"]
        if kind == "TemplateProcessing":
            _read_templates(imported, step)
        elif kind in ("BertProcessing", "RobertaProcessing"):
            first, last = (_checked(imported, *step[role]) for role in ("cls", "sep"))
            single = imported.config["template"] = [(first, 0), ("$A", 0), (last, 0)]
            bert, roberta = [("$B", 1), (last, 1)], [(last, 0), ("$B", 0), (last, 0)]
            second = bert if kind == "BertProcessing" else roberta
            imported.config["pair_template"] = single + second
        elif kind != "ByteLevel":
            imported.cannot_honour(f"the post-processor {kind}")
        # Otherwise it is left to the default, so that a mask token can switch it on.
        if step.get("trim_offsets"):
            imported.settings["trim_offsets"] = True


def _read_templates(imported: Imported, step: Json) -> None:
    special = {
        name: [
            _checked(imported, *each) for each in zip(entry["tokens"], entry["ids"], strict=True)
        ]
        for name, entry in step["special_tokens"].items()
    }

    def template(items: list[Json]) -> Iterator[tuple[str, int]]:
        for item in items:
            ((kind, fields),) = item.items()
            texts = [f"${fields['id']}"] if kind == "Sequence" else special[fields["id"]]
            yield from ((text, fields["type_id"]) for text in texts)

    imported.config["template"] = list(template(step["single"]))
    pair = list(template(step["pair"]))
    if sorted(text for text, _ in pair if text in SEQUENCES) == list(SEQUENCES):
        imported.config["pair_template"] = pair
    else:
        imported.cannot_honour("the pair template, which does not hold each text once")


def _checked(imported: Imported, text: str, id_: int) -> str:
    """A stock template gives its own ids, which need not be the vocabulary's."""
    if imported.find(text) != id_:
        imported.cannot_honour(f"the id {id_} that the template gives {brief(text)}")
    return text
