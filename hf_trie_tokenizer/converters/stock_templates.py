"""Translates a tokenizer.json's post-processor into our templates."""

from collections.abc import Iterator

from ..core.config import SEQUENCES
from ..core.vocabulary import quote
from ..formats.schema import Json
from .imported import Imported
from .stock_pipeline import steps


def read_post_processor(imported: Imported, processor: Json | None) -> None:
    """Sets the single and pair templates of `imported`, and records steps that are left out."""
    for step in steps(processor):
        kind = step["type"]
        if kind == "TemplateProcessing":
            _read_templates(imported, step)
        elif kind in ("BertProcessing", "RobertaProcessing"):
            first, last = (_checked_token(imported, *step[role]) for role in ("cls", "sep"))
            single = imported.config["template"] = [(first, 0), ("$A", 0), (last, 0)]
            bert, roberta = [("$B", 1), (last, 1)], [(last, 0), ("$B", 0), (last, 0)]
            second = bert if kind == "BertProcessing" else roberta
            imported.config["pair_template"] = single + second
        elif kind != "ByteLevel":
            imported.cannot_honour(f"the post-processor {kind}")
        # False is not stored, so that the default applies, which a mask token can switch on.
        if step.get("trim_offsets"):
            imported.settings["trim_offsets"] = True


def _read_templates(imported: Imported, step: Json) -> None:
    """Reads a TemplateProcessing step, in which one name can stand for several special tokens."""
    special = {
        name: [
            _checked_token(imported, *each)
            for each in zip(entry["tokens"], entry["ids"], strict=True)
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


def _checked_token(imported: Imported, text: str, id_: int) -> str:
    """Returns the text of a template's token, after checking the id that the template gives it.

    A stock template holds its own ids, which can differ from the vocabulary's. Ours cannot.
    """
    if imported.find(text) != id_:
        imported.cannot_honour(f"the id {id_} that the template gives {quote(text)}")
    return text
