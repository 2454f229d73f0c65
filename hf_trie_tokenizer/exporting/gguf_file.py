"""One file for llama.cpp: the vocabulary, the chat template and the end tokens, and any model."""

import contextlib
import importlib.util
from pathlib import Path
from typing import Any

from ..core.vocabulary import brief
from ..formats.chat_guard import with_guarded_templates
from ..support.display import counted
from ..support.progress import progress_bar
from ..tokenizer import Tokenizer, engine_of
from . import gguf_checksum, gguf_vocabulary
from .checking import Checker
from .model_files import ADAPTER_CONFIG, adapter_folders
from .report import ExportReport
from .stock_folder import check_size, model_config
from .weights import MODEL_CONFIG, is_weight_file

# llama.cpp b9222 ends generation at a token with one of these names, whatever the file says.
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
    if importlib.util.find_spec("gguf") is None:
        raise ValueError('GGUF needs the extra of that name, as in: pip install ".[gguf]"')
    import gguf

    from . import gguf_model

    engine = engine_of(tokenizer)
    notes = gguf_vocabulary.check_ids(engine, inexact)
    size, tensors, ends = len(tokenizer), [], []
    if source:
        _refuse_adapters(source)
    if source and (source / MODEL_CONFIG).is_file():
        config = gguf_model.read_config(source)
        check_size(size := config.vocab_size, tokenizer)
        tensors, ends = gguf_model.list_tensors(source, config), _end_ids(source, tokenizer)
        # It gets no name: by one such as `delphi3`, llama.cpp would take it for another model.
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
    names, types = gguf_vocabulary.token_list(engine, size)
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list(names)
    writer.add_token_types(types)
    if gguf_vocabulary.TokenType.CONTROL in types:
        notes.append(
            "llama.cpp reads the text of a control token as that token, even a user's, and "
            "ignores flags such as lstrip."
        )
    notes += _add_roles(writer, tokenizer, names, ends)
    if template := with_guarded_templates(engine.definition).settings.get("chat_template"):
        named = {"default": template} if isinstance(template, str) else template
        writer.add_chat_template([{"name": name, "template": text} for name, text in named.items()])
        notes.append("To chat, run llama.cpp with --jinja. Without it, it guesses a chat format.")
    _write_file(writer, path, tensors, progress)
    gguf_checksum.fill_in(path)
    return ExportReport(path, _check(tokenizer, gguf.GGUFReader(path), checker, inexact), notes)


def _refuse_adapters(source: Path) -> None:
    """Raises `ValueError` if the model has an adapter, which the GGUF file would lack."""
    for folder in (source, *adapter_folders(source)):
        if (folder / ADAPTER_CONFIG).exists():
            raise ValueError(
                f"{folder} has an adapter, which the GGUF file would lack. Merge it with PEFT's "
                "merge_and_unload and save the result to a new folder, or move the adapter away"
            )


def _end_ids(folder: Path, tokenizer: Tokenizer) -> list[int]:
    """Gives the added tokens at which `generate` stops. A config's default of 2 may be a piece."""
    if not (path := folder / "generation_config.json").is_file():
        path = folder / MODEL_CONFIG
    listed = model_config(path).get("eos_token_id")
    added = engine_of(tokenizer).definition.vocabulary.added
    ids = listed if isinstance(listed, list) else [listed]
    return [id_ for id_ in ids if isinstance(id_, int) and id_ in added]


def _add_roles(writer: Any, tokenizer: Tokenizer, names: list[str], ends: list[int]) -> list[str]:
    """Records the special tokens, and gives notes on where llama.cpp will stop otherwise."""
    config = tokenizer.config
    writer.add_add_bos_token(False)
    for role in ("bos", "pad"):
        if text := getattr(config, role):
            getattr(writer, f"add_{role}_token_id")(tokenizer.id(text))
    ends = list(dict.fromkeys([tokenizer.id(config.eos), *ends] if config.eos else ends))
    # llama.cpp stops at any of these three.
    for role, id_ in zip(("eos", "eot", "eom"), ends, strict=False):
        getattr(writer, f"add_{role}_token_id")(id_)

    notes = []
    if not ends:
        notes.append("There is no eos token, so llama.cpp will not know where to stop.")
    if missed := [names[id_] for id_ in ends[3:] if names[id_] not in END_NAMES]:
        notes.append(f"llama.cpp will not stop at {', '.join(map(brief, missed))}.")
    if extra := [name for id_, name in enumerate(names) if name in END_NAMES and id_ not in ends]:
        notes.append(f"llama.cpp may also stop at {', '.join(map(brief, extra))}, by name alone.")
    return notes


def _write_file(writer: Any, path: Path, tensors: list[Any], progress: bool | None) -> None:
    for tensor in tensors:
        writer.add_tensor_info(tensor.name, tensor.shape, None, tensor.size, tensor.type)
    with contextlib.closing(writer):
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    done, total = 0, sum(tensor.size for tensor in tensors)
    # The library would write the data through NumPy, whose errors do not say that a disk is full.
    with (
        path.open("ab") as file,
        progress_bar("Writing", total, shown=progress if tensors else False) as report,
    ):
        writer.write_padding(file, file.tell())
        for tensor in tensors:
            file.write(tensor.read())
            writer.write_padding(file, tensor.size)
            report(done := done + tensor.size)


def _check(tokenizer: Tokenizer, reader: Any, checker: Checker, inexact: bool) -> list[str]:
    fields = (reader.fields[f"tokenizer.ggml.{name}"] for name in ("tokens", "token_type"))
    theirs = gguf_vocabulary.LlamaCppTokenizer(*(field.contents() for field in fields))
    texts = checker.compare(
        lambda batch: list(tokenizer.tokenize_batch(batch, allow_special=True).tolist()),
        lambda batch: list(map(theirs.tokenize, batch)),
        may_differ=inexact,
    )
    return [
        f"The file reads back with {counted(len(reader.tensors), 'tensor')}. Its vocabulary, "
        f"matched by llama.cpp's rules, gives the same ids for {texts}. llama.cpp itself "
        "was not run."
    ]
