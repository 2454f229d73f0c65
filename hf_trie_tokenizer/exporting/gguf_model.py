"""Converts a model's config and tensors to the names and the layout that llama.cpp expects."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray

from ..support.errors import FileError, blame_file, blame_library
from ..support.files import refuse_lfs_pointer
from .stock_folder import model_config
from .weights import MODEL_CONFIG, shard_of_each_tensor, weights_named_by_config

_WEIGHTS_FILE = "model.safetensors"
_EMBEDDINGS = "model.embed_tokens.weight"
_HEAD = "lm_head.weight"
# This maps each supported safetensors type to a NumPy type. NumPy has no bfloat16, but an unsigned
# integer serves, because those values are only copied and reordered.
_NUMPY_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_F32 = gguf.GGMLQuantizationType.F32


@dataclass(frozen=True)
class Architecture:
    """Describes how a family of models differs from the others, and how llama.cpp runs it."""

    # This is the class in transformers, and `graph` is the architecture that llama.cpp runs for it.
    model_class: str
    graph: gguf.MODEL_ARCH
    rope_types: tuple[str, ...] = ("default", "linear")
    # The rotary position embedding (RoPE) in transformers pairs each element of a head's first half
    # with one of its second half. This is true if llama.cpp pairs neighbouring elements instead,
    # so that the rows of the query and key projections must be reordered.
    interleaves_qk_rows: bool = False
    # These projections always have a bias.
    biases: tuple[str, ...] = ()
    # This maps a flag of the config to the further projections that have a bias when it is set.
    bias_settings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    has_qk_norm: bool = False
    # If this is false, llama.cpp requires that `head_dim * num_attention_heads == hidden_size`.
    allows_any_head_dim: bool = True


# The keys are the values of `model_type` in a config.
ARCHITECTURES = {
    "llama": Architecture(
        "LlamaForCausalLM",
        gguf.MODEL_ARCH.LLAMA,
        rope_types=("default", "linear", "llama3"),
        interleaves_qk_rows=True,
        bias_settings={"attention_bias": ("q", "k", "v", "o"), "mlp_bias": ("gate", "up", "down")},
    ),
    "mistral": Architecture("MistralForCausalLM", gguf.MODEL_ARCH.LLAMA, interleaves_qk_rows=True),
    "qwen2": Architecture(
        "Qwen2ForCausalLM", gguf.MODEL_ARCH.QWEN2, biases=("q", "k", "v"), allows_any_head_dim=False
    ),
    "qwen3": Architecture("Qwen3ForCausalLM", gguf.MODEL_ARCH.QWEN3, has_qk_norm=True),
}


@dataclass(frozen=True)
class Tensor:
    """Describes one tensor of the GGUF file. Its data is loaded only when `read` is called."""

    name: str
    shape: tuple[int, ...]
    type: gguf.GGMLQuantizationType
    read: Callable[[], NDArray[Any]]

    @property
    def size(self) -> int:
        """Returns the size of the tensor's data in bytes."""
        return math.prod(self.shape) * gguf.GGML_QUANT_SIZES[self.type][1]


def read_config(folder: Path) -> Any:
    """Returns the model's config as transformers reads it, with its defaults filled in.

    Raises:
        ValueError: If llama.cpp would not compute what transformers does for this config.
    """
    from transformers import CONFIG_MAPPING

    saved = model_config(path := folder / MODEL_CONFIG)
    model_type, classes = saved.get("model_type"), saved.get("architectures")
    architecture = ARCHITECTURES.get(str(model_type))
    if architecture is None or (classes and classes != [architecture.model_class]):
        known = ", ".join(each.model_class for each in ARCHITECTURES.values())
        raise ValueError(
            f"only {known} can be written as GGUF, and {folder} holds "
            f"{classes or model_type!r:.80}. To run that elsewhere, export it to transformers"
        )
    with blame_file(path, "has an auto_map that cannot be read: {}"):
        custom_classes = (saved.get("auto_map") or {}).keys() - {"AutoTokenizer"}
    if custom_classes:
        raise FileError(
            path,
            f"names code for {min(custom_classes)} in auto_map, which llama.cpp would not run. "
            "Export it to transformers, or remove that entry if the model does not need the code",
        )
    with blame_library(str(path)):
        config: Any = CONFIG_MAPPING[str(model_type)].from_dict(saved)
        head_dim, rope = _head_dim(config), config.rope_parameters
    heads_fill_hidden_size = head_dim * config.num_attention_heads == config.hidden_size
    unsupported = {
        "quantized weights": "quantization_config" in saved,
        f"the activation {config.hidden_act!r}": config.hidden_act != "silu",
        f"rope_type {rope['rope_type']!r}": rope["rope_type"] not in architecture.rope_types,
        "partial_rotary_factor": rope.get("partial_rotary_factor", 1) != 1,
        f"head_dim {head_dim}": not (heads_fill_hidden_size or architecture.allows_any_head_dim),
    }
    if found := [name for name, applies in unsupported.items() if applies]:
        raise FileError(
            path,
            f"has {found[0]}, which the export to GGUF does not support for "
            f"{architecture.model_class}. To run it elsewhere, export it to transformers",
        )
    return config


def graph_name(config: Any) -> str:
    """Returns the name by which llama.cpp knows the model's architecture."""
    return gguf.MODEL_ARCH_NAMES[ARCHITECTURES[config.model_type].graph]


def context_length(config: Any) -> int:
    """Returns the longest context, in tokens, for which llama.cpp agrees with transformers.

    llama.cpp has no sliding window for these architectures, so the context is limited to the length
    of the window.
    """
    longest: int = config.max_position_embeddings
    window: int | None = getattr(config, "sliding_window", None)
    layer_types = getattr(config, "layer_types", None)
    if not window or (layer_types and "sliding_attention" not in layer_types):
        return longest
    return min(longest, window)


def _head_dim(config: Any) -> int:
    return int(getattr(config, "head_dim", 0) or config.hidden_size // config.num_attention_heads)


def add_settings(writer: gguf.GGUFWriter, config: Any, tensors: list[Tensor]) -> None:
    """Writes the model's hyperparameters to the file's metadata."""
    head_dim, rope = _head_dim(config), config.rope_parameters
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(context_length(config))
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(head_dim)
    writer.add_value_length(head_dim)
    writer.add_rope_dimension_count(head_dim)
    writer.add_rope_freq_base(rope["rope_theta"])
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    main_type = max(tensors, key=lambda tensor: tensor.size).type
    file_type = "ALL_F32" if main_type == _F32 else f"MOSTLY_{main_type.name}"
    writer.add_file_type(gguf.LlamaFileType[file_type])


def list_tensors(folder: Path, config: Any) -> list[Tensor]:
    """Returns the tensors of the GGUF file, without reading their data.

    Raises:
        ValueError: If the stored tensors do not have exactly the names and shapes that the config
            implies, or if one has an unsupported type.
    """
    architecture = ARCHITECTURES[config.model_type]
    stored = {
        name: each
        for path in _weight_files(folder)
        for name, each in _open_safetensors(path).items()
    }
    if config.tie_word_embeddings and _EMBEDDINGS not in stored and _HEAD in stored:
        # When the embeddings and the output head are tied, safetensors' `save_model` stores them
        # only under the name of the head.
        stored[_EMBEDDINGS] = stored.pop(_HEAD)
    names = gguf.get_tensor_name_map(architecture.graph, config.num_hidden_layers)
    # This has the number of heads of each projection whose rows must be reordered.
    heads = {}
    if architecture.interleaves_qk_rows:
        heads = {"q_proj": config.num_attention_heads, "k_proj": config.num_key_value_heads}
    tensors = []
    for name, shape in _expected_shapes(config, _HEAD in stored):
        if (found := stored.pop(name, None)) is None or found.shape != shape:
            problem = f"has the shape {found.shape}, not {shape}" if found else "is missing"
            raise ValueError(
                f"the weights in {folder} do not fit its config: {name} {problem}. Save the model "
                "again with save_pretrained"
            )
        if found.dtype not in _NUMPY_TYPES:
            raise ValueError(f"{name} in {folder} is {found.dtype}, and not F32, F16 or BF16")
        # llama.cpp computes with norms and biases only in float32.
        tensor_type = gguf.GGMLQuantizationType[found.dtype] if len(shape) > 1 else _F32
        read = functools.partial(_read_tensor, found, heads.get(name.split(".")[-2]))
        gguf_name = str(names.get_name(name, (".weight", ".bias")))
        tensors.append(Tensor(gguf_name, shape, tensor_type, read))
    # Older checkpoints also store the rotary frequencies, which llama.cpp computes itself.
    if extra := [name for name in stored if not name.endswith("rotary_emb.inv_freq")]:
        raise ValueError(
            f"{extra[0]} in {folder} has no place in the {architecture.model_class} that llama.cpp "
            f"would build from {MODEL_CONFIG}. To run it elsewhere, export it to transformers"
        )
    if config.rope_parameters["rope_type"] == "llama3":
        factors = functools.partial(_llama3_rope_factors, config)
        tensors.append(Tensor("rope_freqs.weight", (_head_dim(config) // 2,), _F32, factors))
    return tensors


def _expected_shapes(config: Any, has_head: bool) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yields the name in transformers and the shape of each tensor that the model must have."""
    architecture = ARCHITECTURES[config.model_type]
    width, intermediate, head_dim = config.hidden_size, config.intermediate_size, _head_dim(config)
    query_size = head_dim * config.num_attention_heads
    key_value_size = head_dim * config.num_key_value_heads
    projections = [
        ("self_attn", "q", (query_size, width)),
        ("self_attn", "k", (key_value_size, width)),
        ("self_attn", "v", (key_value_size, width)),
        ("self_attn", "o", (width, query_size)),
        ("mlp", "gate", (intermediate, width)),
        ("mlp", "up", (intermediate, width)),
        ("mlp", "down", (width, intermediate)),
    ]
    biases = set(architecture.biases)
    for setting, names in architecture.bias_settings.items():
        if getattr(config, setting):
            biases.update(names)

    yield _EMBEDDINGS, (config.vocab_size, width)
    for number in range(config.num_hidden_layers):
        layer = f"model.layers.{number}"
        yield f"{layer}.input_layernorm.weight", (width,)
        yield f"{layer}.post_attention_layernorm.weight", (width,)
        if architecture.has_qk_norm:
            yield f"{layer}.self_attn.q_norm.weight", (head_dim,)
            yield f"{layer}.self_attn.k_norm.weight", (head_dim,)
        for module, name, shape in projections:
            yield f"{layer}.{module}.{name}_proj.weight", shape
            if name in biases:
                yield f"{layer}.{module}.{name}_proj.bias", shape[:1]
    yield "model.norm.weight", (width,)
    if has_head or not config.tie_word_embeddings:
        yield _HEAD, (config.vocab_size, width)


def _weight_files(folder: Path) -> list[Path]:
    """Returns the safetensors files that transformers would load for the model in `folder`."""
    candidates = [
        weights_named_by_config(folder),
        folder / _WEIGHTS_FILE,
        folder / f"{_WEIGHTS_FILE}.index.json",
    ]
    path = next((each for each in candidates if each and each.is_file()), None)
    if path is None:
        raise FileNotFoundError(
            f"{folder} has no {_WEIGHTS_FILE}: save the model with save_pretrained"
        )
    if path.suffix != ".json":
        return [path]
    return sorted(set(shard_of_each_tensor(path, folder).values()))


def _open_safetensors(path: Path) -> dict[str, LocalTensor]:
    """Returns the tensors of a safetensors file by name, and checks that the file is complete."""
    with path.open("rb") as file:
        refuse_lfs_pointer(path, file.read(100))
    with blame_file(path, "is damaged or cut short: {}"):
        tensors = SafetensorsLocal(path).tensors
        ranges = (each.data_range for each in tensors.values())
        if max((each.offset + each.size for each in ranges), default=0) > path.stat().st_size:
            raise ValueError("it ends before its last tensor")
    return tensors


def _read_tensor(stored: LocalTensor, heads: int | None) -> NDArray[Any]:
    """Returns a tensor's data, converted to float32 if it has only one dimension.

    If `heads` gives a number of attention heads, the two halves of each head's rows are
    interleaved, as `Architecture.interleaves_qk_rows` explains.
    """
    data: NDArray[Any] = stored.mmap_bytes().view(_NUMPY_TYPES[stored.dtype]).reshape(stored.shape)
    if heads:
        data = data.reshape(heads, 2, -1, *data.shape[1:]).swapaxes(1, 2).reshape(data.shape)
    if data.ndim > 1:
        return data
    if stored.dtype == "BF16":
        # A bfloat16 is the upper half of the float32 that has the same value.
        data = (data.astype("<u4") << 16).view("<f4")
    return data.astype("<f4")


def _llama3_rope_factors(config: Any) -> NDArray[np.float32]:
    """Returns the factor by which Llama 3's RoPE scaling divides each rotary frequency."""
    rope, pairs = config.rope_parameters, _head_dim(config) // 2
    wavelengths = 2 * math.pi * rope["rope_theta"] ** (np.arange(pairs) / pairs)
    turns = rope["original_max_position_embeddings"] / wavelengths
    low, high = rope["low_freq_factor"], rope["high_freq_factor"]
    unscaled = np.clip((turns - low) / (high - low), 0, 1)
    return np.asarray(1 / (unscaled + (1 - unscaled) / rope["factor"]), np.float32)
