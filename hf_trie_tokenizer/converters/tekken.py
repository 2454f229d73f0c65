"""Reads Mistral's tekken.json.

The first ids are a block of special tokens, and the ranked pieces follow. The file may list more
ranks than the model uses, and those are left out.
"""

import base64
from typing import Any

from ..core.vocabulary import AddedToken, checked_id, place_at_ids
from .imported import Imported
from .tiktoken_ranks import compare_with_tiktoken

# Files before version 11 do not list their special tokens, which are these.
_EARLY_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)


def read(file: dict[str, Any]) -> Imported:
    config = file["config"]
    special_count = checked_id(config["default_num_special_tokens"], "the first piece")
    size = checked_id(config["default_vocab_size"], "the last piece")
    entries = [
        (base64.b64decode(entry["token_bytes"], validate=True), special_count + entry["rank"])
        for entry in file["vocab"]
        if 0 <= entry["rank"] < size - special_count
    ]
    if len(entries) != size - special_count:
        raise ValueError(
            f"it has {len(entries):,} ranks, and its config needs {size - special_count:,}"
        )
    imported = Imported("Tekken", list(place_at_ids(entries)))
    if listed := file.get("special_tokens"):
        names = {each["rank"]: each["token_str"] for each in listed}
    else:
        names = dict(enumerate(_EARLY_SPECIAL_TOKENS[:special_count]))
    if not all(0 <= id_ < special_count for id_ in names):
        raise ValueError(
            f"it lists special tokens beyond the {special_count:,} that its config allows"
        )
    for id_ in range(special_count):
        imported.add_token(AddedToken(names.get(id_, f"<SPECIAL_{id_}>")), id_)
    if "<s>" in names.values():
        imported.config["template"] = "<s> $A"
    imported.cannot_honour("the BPE merges, which the ranks imply")
    compare_with_tiktoken(imported, dict(entries), config["pattern"])
    return imported
