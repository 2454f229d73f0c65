"""A Llama model's settings and tensors, under the names and in the layout of llama.cpp."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from ..support.errors import FileError, blame_file, blame_library
from ..support.files import parse_json, read_limited, refuse_lfs_pointer
from .stock_folder import MODEL_CONFIG, model_config

_WEIGHTS = "model.safetensors"
# NumPy has no bfloat16, and the bits are only moved.
_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_F32 = gguf.GGMLQuantizationType.F32


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: gguf.GGMLQuantizationType
    read: Callable[[], NDArray[Any]]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * gguf.GGML_QUANT_SIZES[self.type][1]


def read_config(folder: Path) -> Any:
    from transformers import LlamaConfig

    saved = model_config(path := folder / MODEL_CONFIG)
    kinds = saved.get("architectures") or [saved.get("model_type")]
    if saved.get("model_type") != "llama" or kinds not in (["LlamaForCausalLM"], ["llama"]):
        raise ValueError(
            f"only LlamaForCausalLM can be written as GGUF, and {folder} holds {kinds!r:.80}. To "
            "run that elsewhere, export it to transformers"
        )
    with blame_library(str(path)):
        config: Any = LlamaConfig.from_dict(saved)
    rope = config.rope_parameters
    unsupported = {
        "quantized weights": "quantization_config" in saved,
        f"the activation {config.hidden_act!r}": config.hidden_act != "silu",
        f"rope_type {rope['rope_type']!r}": rope["rope_type"]
        not in ("default", "linear", "llama3"),
        "partial_rotary_factor": rope.get("partial_rotary_factor", 1) != 1,
    }
    if found := [name for name, is_there in unsupported.items() if is_there]:
        raise FileError(path, f"has {found[0]}, which the export to GGUF does not support")
    return config


def add_settings(writer: gguf.GGUFWriter, config: Any, tensors: list[Tensor]) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    usual = max(tensors, key=lambda tensor: tensor.size).type
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if usual == _F32 else f"MOSTLY_{usual.name}"])


def list_tensors(folder: Path, config: Any) -> list[Tensor]:
    """None is read yet."""
    stored = {name: each for path in _weight_files(folder) for name, each in _open(path).items()}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    tensors = []
    for name, shape in _expected(config, "lm_head.weight" in stored):
        if (found := stored.pop(name, None)) is None or found.shape != shape:
            problem = f"has the shape {found.shape}, not {shape}" if found else "is missing"
            raise ValueError(f"the weights in {folder} do not fit its config: {name} {problem}")
        if found.dtype not in _TYPES:
            raise ValueError(f"{name} in {folder} is {found.dtype}, and not F32, F16 or BF16")
        # llama.cpp computes with norms and biases only in float32.
        kind = gguf.GGMLQuantizationType[found.dtype] if shape[1:] else _F32
        read = functools.partial(_read, found, heads.get(name.split(".")[-2]))
        tensors.append(Tensor(str(names.get_name(name, (".weight", ".bias"))), shape, kind, read))
    if extra := [name for name in stored if not name.endswith("rotary_emb.inv_freq")]:
        raise ValueError(f"the weights in {folder} do not fit its config: {extra[0]} has no place")
    if config.rope_parameters["rope_type"] != "default":
        slowing = functools.partial(_rope_factors, config)
        tensors.append(Tensor("rope_freqs.weight", (config.head_dim // 2,), _F32, slowing))
    return tensors


def _expected(config: Any, has_head: bool) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, inner = config.hidden_size, config.intermediate_size
    queries, keys = (
        config.head_dim * n for n in (config.num_attention_heads, config.num_key_value_heads)
    )
    projections = {
        **{"self_attn.q": (queries, width), "self_attn.o": (width, queries)},
        **{"self_attn.k": (keys, width), "self_attn.v": (keys, width)},
        **{"mlp.gate": (inner, width), "mlp.up": (inner, width), "mlp.down": (width, inner)},
    }
    yield "model.embed_tokens.weight", (config.vocab_size, width)
    for layer in (f"model.layers.{number}" for number in range(config.num_hidden_layers)):
        for norm in ("input", "post_attention"):
            yield f"{layer}.{norm}_layernorm.weight", (width,)
        for name, shape in projections.items():
            yield f"{layer}.{name}_proj.weight", shape
            if config.mlp_bias if name.startswith("mlp") else config.attention_bias:
                yield f"{layer}.{name}_proj.bias", shape[:1]
    yield "model.norm.weight", (width,)
    if has_head or not config.tie_word_embeddings:
        yield "lm_head.weight", (config.vocab_size, width)


def _weight_files(folder: Path) -> list[Path]:
    if (folder / _WEIGHTS).is_file():
        return [folder / _WEIGHTS]
    if not (index := folder / f"{_WEIGHTS}.index.json").is_file():
        raise FileNotFoundError(f"{folder} has no {_WEIGHTS}: save the model with save_pretrained")
    with blame_file(index, "is no index of weights: {}"):
        names = parse_json(read_limited(index), index)["weight_map"].values()
        return [folder / name for name in sorted(set(names))]


def _open(path: Path) -> dict[str, LocalTensor]:
    with path.open("rb") as file:
        refuse_lfs_pointer(path, file.read(100))
    with blame_file(path, "is damaged or cut short: {}"):
        tensors = SafetensorsLocal(path).tensors
        ranges = (each.data_range for each in tensors.values())
        if max((each.offset + each.size for each in ranges), default=0) > path.stat().st_size:
            raise ValueError("it ends before its last tensor")
    return tensors


def _read(stored: LocalTensor, heads: int | None) -> NDArray[Any]:
    data: NDArray[Any] = stored.mmap_bytes().view(_TYPES[stored.dtype]).reshape(stored.shape)
    if heads:
        # transformers rotates each head's two halves together, and llama.cpp neighbouring pairs.
        data = data.reshape(heads, 2, -1, *data.shape[1:]).swapaxes(1, 2).reshape(data.shape)
    if data.ndim > 1:
        return data
    return (data.astype("<u4") << 16).view("<f4") if stored.dtype == "BF16" else data.astype("<f4")


def _rope_factors(config: Any) -> NDArray[np.float32]:
    """By how much each frequency is divided."""
    rope, pairs = config.rope_parameters, config.head_dim // 2
    kept = np.zeros(pairs)
    if rope["rope_type"] == "llama3":
        wavelengths = 2 * math.pi * rope["rope_theta"] ** (np.arange(pairs) / pairs)
        turns = rope["original_max_position_embeddings"] / wavelengths
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.clip((turns - low) / (high - low), 0, 1)
    return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), np.float32)
