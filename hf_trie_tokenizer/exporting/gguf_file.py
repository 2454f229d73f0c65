"""Writes the GGUF file for llama.cpp: the vocabulary, the chat template and any weights."""

import contextlib
import importlib.util
from pathlib import Path
from typing import Any

from ..core.vocabulary import quote
from ..formats.chat_guard import with_guarded_templates
from ..support.display import count_with_noun
from ..support.progress import progress_bar
from ..tokenizer import Tokenizer, engine_of
from . import gguf_checksum, gguf_vocabulary
from .checking import Checker
from .model_files import ADAPTER_CONFIG, adapter_folders
from .report import ExportReport
from .stock_folder import check_size, model_config
from .weights import MODEL_CONFIG, is_weight_file

# llama.cpp b9222 ends generation at a token with one of these names, whichever end tokens the
# file's metadata gives.
END_NAMES = frozenset(
    {
        *("</s>", "<eos>", "[EOS]", "<EOT>", "_<EOT>", "[EOT]", "<|end|>", "<|endoftext|>"),
        *("<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<end_of_turn>", "<turn|>"),
        *("<end_of_utterance>", "<|return|>", "<|call|>", "<|calls|>", "<|flush|>"),
        *("<|tool_response>", "<\uff5cend\u2581of\u2581sentence\uff5c>", "<|file_sep|>"),
        *("<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"),
        *("<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"),
    }
)


def write(
    tokenizer: Tokenizer,
    source: Path | None,
    path: Path,
    checker: Checker,
    inexact: bool,
    progress: bool | None,
) -> ExportReport:
    """Writes a GGUF file to `path`, reads it back, and checks its vocabulary with `checker`.

    If the folder `source` has a model, its weights are included. Otherwise the file holds only the
    vocabulary and the chat template. Unless `inexact` is set, a tokenizer for which llama.cpp would
    give other ids is refused with `ValueError`.
    """
    if importlib.util.find_spec("gguf") is None:
        raise ValueError('GGUF needs the extra of that name, as in: pip install ".[gguf]"')
    import gguf

    from . import gguf_model

    engine = engine_of(tokenizer)
    notes = gguf_vocabulary.check_ids(engine, inexact)
    vocab_size = len(tokenizer)
    tensors, stop_ids = [], []
    if source:
        _refuse_adapters(source)
    if source and (source / MODEL_CONFIG).is_file():
        config = gguf_model.read_config(source)
        vocab_size = config.vocab_size
        check_size(vocab_size, tokenizer)
        tensors = gguf_model.list_tensors(source, config)
        stop_ids = _read_stop_ids(source, tokenizer)
        # The file gets no `general.name`, because llama.cpp guesses a model's family from it, and
        # would take a model called `delphi3` for Phi-3.
        writer = gguf.GGUFWriter(path, gguf_model.graph_name(config))
        gguf_model.add_settings(writer, config, tensors)
        if (context := gguf_model.context_length(config)) < config.max_position_embeddings:
            notes.append(
                f"The context is limited to the sliding window of {context:,} tokens, because "
                "llama.cpp has no such window for this architecture."
            )
    elif source and any(map(is_weight_file, source.iterdir())):
        raise ValueError(
            f"{source} has weights and no {MODEL_CONFIG}: save the model with save_pretrained"
        )
    else:
        writer = gguf.GGUFWriter(path, "llama")
        notes.append("The source has no model, so this is a vocabulary alone.")
    writer.add_string(gguf_checksum.KEY, gguf_checksum.PLACEHOLDER)
    names, types = gguf_vocabulary.token_list(engine, vocab_size)
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list(names)
    writer.add_token_types(types)
    if gguf_vocabulary.TokenType.CONTROL in types:
        notes.append(
            "llama.cpp reads the text of a control token as that token, even a user's, and "
            "ignores flags such as lstrip."
        )
    notes += _add_special_token_ids(writer, tokenizer, names, stop_ids)
    if template := with_guarded_templates(engine.definition).settings.get("chat_template"):
        named = {"default": template} if isinstance(template, str) else template
        writer.add_chat_template([{"name": name, "template": text} for name, text in named.items()])
        notes.append("To chat, run llama.cpp with --jinja. Without it, it guesses a chat format.")
    _write_file(writer, path, tensors, progress)
    gguf_checksum.fill_in(path)
    return ExportReport(
        path, _check_vocabulary(tokenizer, gguf.GGUFReader(path), checker, inexact), notes
    )


def _refuse_adapters(source: Path) -> None:
    """Raises `ValueError` if the model has an adapter, which the GGUF file would lack."""
    for folder in (source, *adapter_folders(source)):
        if (folder / ADAPTER_CONFIG).exists():
            raise ValueError(
                f"{folder} has an adapter, which the GGUF file would lack. Merge it with PEFT's "
                "merge_and_unload and save the result to a new folder, or move the adapter away"
            )


def _read_stop_ids(folder: Path, tokenizer: Tokenizer) -> list[int]:
    """Returns the ids of the added tokens at which the model's `generate` stops.

    Other ids are ignored, because a config's default `eos_token_id` of 2 may be an ordinary piece.
    """
    if not (path := folder / "generation_config.json").is_file():
        path = folder / MODEL_CONFIG
    listed = model_config(path).get("eos_token_id")
    added = engine_of(tokenizer).definition.vocabulary.added
    ids = listed if isinstance(listed, list) else [listed]
    return [id_ for id_ in ids if isinstance(id_, int) and id_ in added]


def _add_special_token_ids(
    writer: Any, tokenizer: Tokenizer, names: list[str], stop_ids: list[int]
) -> list[str]:
    """Writes the ids of the BOS, padding and end tokens to the file's metadata.

    Returns notes on each way in which llama.cpp will stop at other tokens than the model does.
    """
    config = tokenizer.config
    writer.add_add_bos_token(False)
    for role in ("bos", "pad"):
        if text := getattr(config, role):
            getattr(writer, f"add_{role}_token_id")(tokenizer.id(text))
    if config.eos:
        stop_ids = [tokenizer.id(config.eos), *stop_ids]
    stop_ids = list(dict.fromkeys(stop_ids))
    # GGUF has three keys for end tokens, and llama.cpp stops at the token of each.
    for role, id_ in zip(("eos", "eot", "eom"), stop_ids, strict=False):
        getattr(writer, f"add_{role}_token_id")(id_)

    notes = []
    if not stop_ids:
        notes.append("There is no eos token, so llama.cpp will not know where to stop.")
    if missed := [names[id_] for id_ in stop_ids[3:] if names[id_] not in END_NAMES]:
        notes.append(f"llama.cpp will not stop at {', '.join(map(quote, missed))}.")
    if extra := [
        name for id_, name in enumerate(names) if name in END_NAMES and id_ not in stop_ids
    ]:
        notes.append(f"llama.cpp may also stop at {', '.join(map(quote, extra))}, by name alone.")
    return notes


def _write_file(writer: Any, path: Path, tensors: list[Any], progress: bool | None) -> None:
    """Writes the metadata and then the tensors, of which only one is in memory at a time."""
    for tensor in tensors:
        writer.add_tensor_info(tensor.name, tensor.shape, None, tensor.size, tensor.type)
    with contextlib.closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.size for tensor in tensors)
    # The `gguf` library would write the tensors through NumPy, whose errors do not say that a disk
    # is full.
    with (
        path.open("ab") as file,
        progress_bar("Writing", total, shown=progress if tensors else False) as report_progress,
    ):
        writer.write_padding(file, file.tell())
        for tensor in tensors:
            file.write(tensor.read())
            writer.write_padding(file, tensor.size)
            done += tensor.size
            report_progress(done)


def _check_vocabulary(
    tokenizer: Tokenizer, reader: Any, checker: Checker, inexact: bool
) -> list[str]:
    """Matches text against the file's vocabulary by llama.cpp's rules, and compares the ids.

    Returns the sentences for the report's `checked`.
    """
    fields = (reader.fields[f"tokenizer.ggml.{name}"] for name in ("tokens", "token_type"))
    theirs = gguf_vocabulary.LlamaCppTokenizer(*(field.contents() for field in fields))
    texts = checker.compare(
        lambda batch: list(tokenizer.tokenize_batch(batch, allow_special=True).tolist()),
        lambda batch: list(map(theirs.tokenize, batch)),
        may_differ=inexact,
    )
    return [
        f"The file reads back with {count_with_noun(len(reader.tensors), 'tensor')}. Its "
        f"vocabulary, matched by llama.cpp's rules, gives the same ids for {texts}. llama.cpp "
        "itself was not run."
    ]
