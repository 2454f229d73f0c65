"""One file for llama.cpp: the vocabulary, the chat template and the end tokens, and any model."""

import importlib.util
from pathlib import Path
from typing import Any

from ..core.vocabulary import brief
from ..formats.chat_guard import with_guarded_templates
from ..support.display import counted
from ..support.progress import progress_bar
from ..tokenizer import Tokenizer, engine_of
from . import gguf_vocabulary
from .checking import Checker
from .report import ExportReport
from .stock_folder import MODEL_CONFIG, check_size, model_config


def write(
    tokenizer: Tokenizer, source: Path | None, path: Path, checker: Checker, progress: bool | None
) -> ExportReport:
    if importlib.util.find_spec("gguf") is None:
        raise ValueError('GGUF needs the extra of that name, as in: pip install ".[gguf]"')
    import gguf

    from . import gguf_llama

    engine = engine_of(tokenizer)
    gguf_vocabulary.check_policies(engine)
    writer, notes = gguf.GGUFWriter(path, "llama"), gguf_vocabulary.limits(engine)
    size, tensors, ends = len(tokenizer), [], []
    if source and (source / MODEL_CONFIG).is_file():
        config = gguf_llama.read_config(source)
        check_size(size := config.vocab_size, tokenizer)
        tensors, ends = gguf_llama.list_tensors(source, config), _end_ids(source, tokenizer)
        # It gets no name: by one such as `delphi3`, llama.cpp would take it for another model.
        gguf_llama.add_settings(writer, config, tensors)
    elif source and any(source.glob("*.safetensors")):
        raise ValueError(f"{source} has weights and no {MODEL_CONFIG}. Merge an adapter first")
    else:
        notes.append("The source has no model, so this is a vocabulary alone.")
    texts, types = gguf_vocabulary.token_list(engine, size)
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list(texts)
    writer.add_token_types(types)
    notes += _add_roles(writer, tokenizer, ends)
    if template := with_guarded_templates(engine.definition).settings.get("chat_template"):
        named = {"default": template} if isinstance(template, str) else template
        writer.add_chat_template([{"name": name, "template": text} for name, text in named.items()])
    _write_tensors(writer, tensors, progress)
    return ExportReport(path, _check(tokenizer, gguf.GGUFReader(path), checker), notes)


def _end_ids(folder: Path, tokenizer: Tokenizer) -> list[int]:
    """Those at which `generate` stops. A config's default, such as 2, is no special token."""
    if not (path := folder / "generation_config.json").is_file():
        path = folder / MODEL_CONFIG
    listed = model_config(path).get("eos_token_id")
    added = engine_of(tokenizer).definition.vocabulary.added
    ids = listed if isinstance(listed, list) else [listed]
    return [id_ for id_ in ids if isinstance(id_, int) and id_ in added]


def _add_roles(writer: Any, tokenizer: Tokenizer, ends: list[int]) -> list[str]:
    config = tokenizer.config
    writer.add_add_bos_token(False)
    for role in ("bos", "pad"):
        if text := getattr(config, role):
            getattr(writer, f"add_{role}_token_id")(tokenizer.id(text))
    ends = list(dict.fromkeys([tokenizer.id(config.eos), *ends] if config.eos else ends))
    # llama.cpp stops at any of these three.
    for name, id_ in zip(("eos", "eot", "eom"), ends, strict=False):
        getattr(writer, f"add_{name}_token_id")(id_)
    if not ends:
        return ["There is no eos token, so llama.cpp will not know where to stop."]
    return [f"llama.cpp may not stop at {brief(tokenizer.piece(id_))}." for id_ in ends[3:]]


def _write_tensors(writer: Any, tensors: list[Any], progress: bool | None) -> None:
    for tensor in tensors:
        writer.add_tensor_info(tensor.name, tensor.shape, None, tensor.size, tensor.type)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done, total = 0, sum(tensor.size for tensor in tensors)
        with progress_bar("Writing", total, shown=progress if tensors else False) as report:
            for tensor in tensors:
                writer.write_tensor_data(tensor.read())
                report(done := done + tensor.size)
    finally:
        writer.close()


def _check(tokenizer: Tokenizer, reader: Any, checker: Checker) -> list[str]:
    fields = (reader.fields[f"tokenizer.ggml.{name}"] for name in ("tokens", "token_type"))
    encode = gguf_vocabulary.encoder(*(field.contents() for field in fields))
    texts = checker.compare(
        lambda batch: list(tokenizer.tokenize_batch(batch, allow_special=True).tolist()),
        lambda batch: list(map(encode, batch)),
    )
    return [
        f"The file reads back with {counted(len(reader.tensors), 'tensor')}. Its vocabulary, "
        f"matched by llama.cpp's rules, gives the same ids for {texts}. llama.cpp itself "
        "was not run."
    ]
