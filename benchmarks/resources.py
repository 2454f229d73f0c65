"""Measure decoding, the gain from two threads, loading, and the memory for a large document.

    python benchmarks/resources.py corpus/*.jsonl.xz

This reads memory figures from /proc, so it runs only on Linux.
"""

import argparse
import ctypes
import functools
import gc
import json
import statistics
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gigatoken
import tiktoken
import tokenizers
import tokie
from huggingface_hub import hf_hub_download
from tiktoken_ext.openai_public import r50k_pat_str
from timing import in_new_process, megabytes, print_table, read_corpora, seconds

from hf_trie_tokenizer import Tokenizer, build, convert, load
from hf_trie_tokenizer.tokenizer import BUILT_IN_FILE, engine_of

GPT2 = "openai-community/gpt2"
Corpora = dict[str, list[str]]


def decoding(core: Tokenizer, corpora: Corpora) -> None:
    """Prints each decoder's speed on the same ids, one document per call, and checks its text."""
    path = hf_hub_download(GPT2, "tokenizer.json")
    ranks = {core.detokenize_bytes([id_]): id_ for id_ in range(len(core))}
    giga = gigatoken.Tokenizer(GPT2)
    encoding = tiktoken.Encoding("", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={})
    decoders: dict[str, tuple[Callable[[Any], str], bool]] = {
        "detokenize, lists": (core.detokenize, False),
        "detokenize, arrays": (core.detokenize, True),
        "tiktoken, lists": (encoding.decode, False),
        "tokie, lists": (tokie.Tokenizer.from_json(path).decode, False),
        "gigatoken, lists": (lambda ids: giga.decode(ids).decode(), False),
        "gigatoken, arrays": (lambda ids: giga.decode(ids.view("u4")).decode(), True),
    }
    table: dict[str, list[str]] = {name: [] for name in decoders}
    for texts in corpora.values():
        batch, size = core.tokenize_batch(texts), len("".join(texts).encode())
        for name, (decode, takes_arrays) in decoders.items():
            rows = list(batch) if takes_arrays else batch.tolist()
            if list(map(decode, rows)) != texts:
                raise SystemExit(f"{name} gives other text")
            took = min(time_each(decode, rows) for _ in range(3))
            table[name].append(f"{size / took / 1e6:.0f}")
    print_table("Decoding, MB/s", list(corpora), table)


def two_threads(core: Tokenizer, corpora: Corpora) -> None:
    """Prints the speed-up from a second thread, on batches and on one long document."""
    table: dict[str, list[str]] = {}
    for texts in corpora.values():
        batches = [texts[start : start + 1000] for start in range(0, len(texts), 1000)]
        for name, work in {"Batches of 1,000": batches, "One document": [["".join(texts)]]}.items():
            ours, ceiling = speed_ups(core, work)
            table.setdefault(name, []).append(f"{ours:.2f}")
            table.setdefault(f"{name}: two separate callers", []).append(f"{ceiling:.2f}")
    print_table("Two threads over one", list(corpora), table)


def speed_ups(core: Tokenizer, batches: list[list[str]]) -> list[float]:
    """Returns the speed-up of `threads=2` over one thread, and the most that two cores can give.

    The second figure comes from two independent callers that each do all the work. Both figures are
    medians of paired passes. The best passes would mislead, because on a shared machine one core is
    undisturbed more often than two are.
    """
    single, double = (functools.partial(core.tokenize_batch, threads=count) for count in (1, 2))
    if any(single(each).ids.data != double(each).ids.data for each in batches):
        raise SystemExit("the ids depend on the threads")
    ratios = []
    with ThreadPoolExecutor(2) as pool:
        for _ in range(31):
            two, one = time_each(double, batches), time_each(single, batches)
            two_callers = seconds(lambda: list(pool.map(time_each, [single] * 2, [batches] * 2)))
            ratios.append((one / two, 2 * one / two_callers))
    return [statistics.median(column) for column in zip(*ratios, strict=True)]


def time_each(call: Callable[[Any], object], inputs: list[Any]) -> float:
    """Returns the total seconds that `call` takes on all the inputs."""

    def work() -> None:
        for each in inputs:
            call(each)

    return seconds(work)


def memory_around(work: Callable[[], object]) -> tuple[float, float]:
    """Runs `work`, and returns the extra MB that are resident afterwards and at the peak."""

    def held() -> float:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        return megabytes("VmRSS")

    before = held()
    Path("/proc/self/clear_refs").write_text("5")  # This resets the recorded peak, VmHWM.
    result = work()
    found = held() - before, megabytes("VmHWM") - before
    del result
    return found


def load_costs(is_ours: bool, path: str) -> list[str]:
    """Returns the cells for loading one tokenizer: milliseconds, MB held and MB at the peak."""

    def ready() -> Any:
        # The first call counts too, since a library may defer some of its loading until then.
        if is_ours:
            tokenizer = load(path)
            tokenizer.tokenize("ready")
        else:
            tokenizer = tokenizers.Tokenizer.from_file(path)
            tokenizer.encode("ready")
        return tokenizer

    held, peak = memory_around(ready)
    return [f"{1000 * seconds(ready, 7):.0f}", f"{held:.1f}", f"{peak:.1f}"]


def loading(gpt2: Tokenizer, scratch: Path) -> None:
    """Prints the cost of loading vocabularies of several sizes, each in a new process."""
    xlm_r = convert("FacebookAI/xlm-roberta-base")
    largest = [piece for piece in engine_of(xlm_r).matchable if piece]
    tokenizers_by_name = {
        "GPT-2's": gpt2,
        **{f"XLM-R's first {n:,}": build(largest[:n]) for n in (32_000, 64_000, 128_000)},
        "XLM-R's": xlm_r,
    }
    table = {"The built-in 32,768": in_new_process(load_costs, True, str(BUILT_IN_FILE))}
    for number, (name, tokenizer) in enumerate(tokenizers_by_name.items()):
        tokenizer.save(folder := scratch / str(number))
        table[name] = in_new_process(load_costs, True, str(folder))
    for name, model in (("GPT-2's", GPT2), ("XLM-R's", "FacebookAI/xlm-roberta-base")):
        path = hf_hub_download(model, "tokenizer.json")
        table[f"{name}, in `tokenizers`"] = in_new_process(load_costs, False, path)
    print_table("Loading these pieces", ["ms", "MB held", "MB at the peak"], table)


def document_peak(folder: Path, path: Path, threads: int) -> str:
    core, text = load(folder), json.loads(path.read_bytes())
    return f"{memory_around(lambda: core.tokenize_batch([text], threads=threads))[1]:.0f}"


def large_document(gpt2: Tokenizer, corpora: Corpora, scratch: Path) -> None:
    """Prints the peak memory for tokenizing one document of 10 MB, on one thread and on two."""
    gpt2.save(scratch / "gpt2")
    table: dict[str, list[str]] = {"One thread": [], "Two threads": []}
    for texts in corpora.values():
        text = "".join(texts).encode()[: 10**7].decode(errors="ignore")
        (path := scratch / "text.json").write_text(json.dumps(text))
        for threads, cells in enumerate(table.values(), 1):
            cells.append(in_new_process(document_peak, scratch / "gpt2", path, threads))
    print_table("10 MB to an array: extra MB, ids included", list(corpora), table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="+", type=Path, help="any files that Corpus reads")
    corpora = read_corpora(parser.parse_args().corpus)
    warnings.simplefilter("ignore", UserWarning)
    gpt2 = convert(GPT2)
    two_threads(gpt2, corpora)
    decoding(gpt2, corpora)
    with tempfile.TemporaryDirectory() as scratch:
        loading(gpt2, Path(scratch))
        large_document(gpt2, corpora, Path(scratch))


if __name__ == "__main__":
    main()
