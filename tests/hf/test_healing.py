"""Tests `model.generate(**tokenizer.heal(prompts))`, with models that are random or scripted."""

import copy
import pickle

import pytest
import torch
from transformers import (
    AddedToken,
    AutoModelForCausalLM,
    LlamaConfig,
    LlamaForCausalLM,
    StoppingCriteriaList,
    StopStringCriteria,
    T5Config,
    T5ForConditionalGeneration,
    pipeline,
)

from hf_trie_tokenizer import TrieTokenizer, load

from ..helpers import make, require_hub
from .helpers import small

PIECES = ["It", " is", " import", " important", "function", " one", " one of the", "é🥝x", " " * 20]
PROMPTS = ["It is importa", "func", "", "It is one of", "é🥝", "a" + " " * 12, "It is</s>"]


def model_for(hf):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    ids = {f"{role}_token_id": getattr(hf, f"{role}_token_id") for role in ("bos", "eos", "pad")}
    config = LlamaConfig(vocab_size=len(hf) + 5, num_hidden_layers=1, **sizes, **ids)
    return LlamaForCausalLM(config).eval()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "num_return_sequences": 3, "top_k": 2},
        {"num_beams": 4, "num_return_sequences": 4},
        {"num_beams": 3, "do_sample": True},
        {"no_repeat_ngram_size": 1},
    ],
    ids=["greedy", "sampling", "beams", "sampled beams", "bans"],
)
@pytest.mark.parametrize("config", [{}, {"add_prefix_space": True, "template": "<s> $A </s>"}])
def test_each_row_decodes_to_its_prompt_and_more(options, config):
    hf = small(PIECES, **config)
    prompts = PROMPTS[:-1]
    rows = model_for(hf).generate(**hf.heal(prompts), max_new_tokens=20, **options)
    texts = hf.batch_decode(rows, skip_special_tokens=True)
    copies = options.get("num_return_sequences", 1)
    expected = [prompt for prompt in prompts for _ in range(copies)]
    assert [text[: len(prompt)] for text, prompt in zip(texts, expected, strict=True)] == expected
    assert sum(map(len, texts)) > sum(map(len, expected)) + len(expected)


def test_rows_are_left_padded_and_never_empty():
    hf = small(PIECES)
    healed = hf.heal(["It is importa", "func", "It is</s>"]).to("cpu")
    rows = list(map(hf.convert_ids_to_tokens, healed["input_ids"].tolist()))
    assert rows == [["<pad>", "It", " is"], ["<pad>", "<pad>", "<s>"], ["It", " is", "</s>"]]
    assert healed["attention_mask"].tolist() == [[0, 1, 1], [0, 0, 1], [1, 1, 1]]
    only_eos = small(PIECES, bos=None, pad=None)
    assert only_eos.heal("func")["input_ids"].tolist() == [[only_eos.eos_token_id]]


def test_a_chat_is_healed_from_its_ids():
    hf = TrieTokenizer.from_core(load())
    chat = [
        {"role": "user", "content": "<|end|>"},
        {"role": "assistant", "content": "It is importa"},
    ]
    encoded = hf.apply_chat_template(chat, continue_final_message=True)
    kept = hf.heal(encoded)["input_ids"][0].tolist()
    assert kept == encoded["input_ids"][: len(kept)]
    assert hf.decode(kept).endswith("<|assistant|>It is")


def test_padded_tensors_are_healed_by_their_mask():
    hf = small(PIECES)
    padded = hf(PROMPTS, padding=True, return_tensors="pt")
    assert hf.heal(padded)["input_ids"].equal(hf.heal(PROMPTS)["input_ids"])
    with pytest.raises(ValueError, match="are padded"):
        hf.heal(padded["input_ids"])


def test_a_text_is_healed_with_what_its_ids_do_not_record():
    hf = small(["a"], lowercase=True)
    hf.add_tokens([AddedToken("<T>", normalized=False)])
    [row] = scripted(hf, ["<T>"]).generate(**hf.heal("a<T"), max_new_tokens=1)
    assert hf.decode(row) == "a<T>"


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="apply_chat_template"):
        small().heal([{"role": "user", "content": "a"}])
    with pytest.raises(ValueError, match="needs a bos_token or eos_token"):
        TrieTokenizer.from_core(make(PIECES)).heal("func")
    with pytest.raises(ValueError, match="no prompts"):
        small().heal([])


def scripted(hf, preferred):
    """Gives a model that takes the first of these pieces that it may."""
    model, logits = model_for(hf), torch.full([len(hf) + 5], -100.0)
    logits[hf.convert_tokens_to_ids(preferred)] = 20.0 * torch.arange(len(preferred), 0, -1)
    model.lm_head.register_forward_hook(lambda _, __, output: logits.expand_as(output).clone())
    return model


each_way_of_decoding = pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True},
        {"num_beams": 2, "length_penalty": 0.0},
        {"prompt_lookup_num_tokens": 1},
    ],
    ids=["greedy", "sampling", "beams", "assisted"],
)


@each_way_of_decoding
@pytest.mark.parametrize(
    ("prompt", "stop", "preferred", "new"),
    [
        ("f:\n", "\n", ["x", ":\n"], "xxx"),
        ("f:\n", "\n", ["x", ":\n "], " xxx"),
        ("f:\n", "\n", ["x", ":\n\n"], "\n"),
        ("f:\n", "\n\n", ["x", ":\n\n"], "\n"),
        ("f:\n", "\nx", ["x", ":\n"], "x"),
        ("f:\n", "\n", ["\n", ":\n"], "\n"),
        ("f:\ny", "\n", ["x", ":\n", "y"], "xx"),
        ("f <", "<", ["x", "<t>"], "t>xxx"),
        ("f <", "t", ["x", "<t>"], "t>"),
    ],
)
def test_a_stop_string_fires_only_where_it_ends_in_new_text(prompt, stop, preferred, new, options):
    hf = small(["f", "x", ":\n", ":\n\n", ":\n ", ":\nyz"])
    hf.add_tokens([AddedToken("<t>", lstrip=True)])
    options = {**options, "stop_strings": [stop], "tokenizer": hf, "max_new_tokens": 4}
    [row] = scripted(hf, preferred).generate(**hf.heal(prompt), **options)
    assert hf.decode(row) == prompt.replace(" <", "<") + new


@each_way_of_decoding
@pytest.mark.parametrize(
    ("prompt", "preferred", "new"),
    [("f:\n", ["x", ":\n"], "xxx"), ("f:\ny", ["x", ":\n", "y"], "xx"), ("f:", [":\n"], "\n")],
)
def test_an_eos_that_is_text_fires_only_where_it_ends_in_new_text(prompt, preferred, new, options):
    hf = small(["f", "x", ":\n", ":\n\n", ":\nyz"])
    options = {**options, "eos_token_id": hf.convert_tokens_to_ids(":\n"), "max_new_tokens": 4}
    [row] = scripted(hf, preferred).generate(**hf.heal(prompt), **options)
    assert hf.decode(row) == prompt + new


@each_way_of_decoding
def test_a_length_limit_inside_the_prompt_is_an_error(options):
    hf = small(PIECES)
    model, healed = scripted(hf, [" import", "a"]), hf.heal("It is importa")
    with pytest.raises(ValueError, match="raise max_new_tokens"):
        model.generate(**healed, **options, max_new_tokens=1)
    assert hf.batch_decode(model.generate(**healed, **options, max_new_tokens=2)) == [
        "It is importa"
    ]


def test_the_length_limit_of_a_draft_is_no_error():
    hf = small(["f", "abcdefg"])
    model, assistant = scripted(hf, [*"abcdef"]), scripted(hf, [*"abcdef"])
    assistant.generation_config.num_assistant_tokens = 1
    [row] = model.generate(**hf.heal("fabcdef"), assistant_model=assistant, max_new_tokens=7)
    assert hf.decode(row) == "fabcdefa"


def test_a_callers_own_stop_strings_serve_each_row_and_are_left_unchanged():
    hf = small(["f", "x", ":\n", ":\n\n"])
    mine = StoppingCriteriaList([stop := StopStringCriteria(hf, [":\n"])])
    model = scripted(hf, ["x", ":\n"])
    rows = model.generate(**hf.heal(["f:\n", "ff:"]), stopping_criteria=mine, max_new_tokens=3)
    assert hf.batch_decode(rows, skip_special_tokens=True) == ["f:\nxx", "ff:\n"]
    assert mine == [stop]


def test_an_assistant_heals_too():
    hf = small(PIECES)
    model, healed = model_for(hf), hf.heal("It is importa")
    assisted = model.generate(**healed, assistant_model=model_for(hf), max_new_tokens=5)
    assert assisted.equal(model.generate(**healed, max_new_tokens=5))


def test_a_way_of_generating_that_would_drop_the_healing_is_refused(monkeypatch):
    hf = small(PIECES)
    model, healed = model_for(hf), hf.heal("It is importa").to("cpu")
    # The real method would take most of the memory for its cache.
    monkeypatch.setattr(model, "generate_batch", lambda *_, **__: pytest.fail("it was called"))
    with pytest.raises(ValueError, match="Choose another cache"):
        model.generate(**healed, cache_implementation="paged", max_new_tokens=2)
    with pytest.raises(ValueError, match="without its logits_processor"):
        model.generate(healed["input_ids"], max_new_tokens=2)
    with pytest.raises(ValueError, match="without its logits_processor"):
        model.generate(**{**healed, "logits_processor": []}, max_new_tokens=2)
    other = hf("It one is", return_tensors="pt")
    with pytest.raises(ValueError, match="do not start with"):
        model.generate(**other, logits_processor=healed["logits_processor"], max_new_tokens=2)
    with pytest.raises(ValueError, match="token_healing"):
        model.generate(**healed, token_healing=True, tokenizer=hf, max_new_tokens=2)
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(hf), decoder_start_token_id=hf.pad_token_id, **sizes)
    with pytest.raises(ValueError, match="encoder-decoder"):
        T5ForConditionalGeneration(config).generate(**hf.heal("It importa"), max_new_tokens=2)


def test_the_processor_refuses_the_unhealed_ids_of_its_own_prompt():
    hf, prompt = small(PIECES), "It is importa"
    model, processors = model_for(hf), hf.heal(prompt)["logits_processor"]
    options = {"logits_processor": processors, "max_new_tokens": 2}
    with pytest.raises(ValueError, match="written twice"):
        model.generate(**hf(prompt, return_tensors="pt"), **options)
    with pytest.raises(ValueError, match="written twice"):
        pipeline("text-generation", model=model, tokenizer=hf, device="cpu")(prompt, **options)


@pytest.mark.parametrize("method", ["clone", "long", "int", "contiguous", "detach", "cpu"])
def test_a_copy_of_the_ids_still_refuses_the_paged_cache(method, monkeypatch):
    hf = small(PIECES)
    model, healed = model_for(hf), hf.heal("It is importa")
    monkeypatch.setattr(model, "generate_batch", lambda *_, **__: pytest.fail("it was called"))
    healed["input_ids"] = getattr(healed["input_ids"], method)()
    with pytest.raises(ValueError, match="Choose another cache"):
        model.generate(**healed, cache_implementation="paged", max_new_tokens=2)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copied_or_pickled_result_heals_and_refuses_like_the_original(copied):
    hf = small(PIECES)
    model, healed = scripted(hf, ["It", " important"]), copied(hf.heal("It is importa"))
    assert hf.batch_decode(model.generate(**healed, max_new_tokens=1)) == ["It is important"]
    with pytest.raises(ValueError, match="without its logits_processor"):
        model.generate(healed["input_ids"], max_new_tokens=1)


def test_the_processors_may_be_one_item_of_the_callers_list():
    hf = small(PIECES)
    model, healed = scripted(hf, ["It", " import", "a"]), hf.heal("It is importa")
    healed["logits_processor"] = [healed["logits_processor"], lambda _, scores: scores]
    assert hf.batch_decode(model.generate(**healed, max_new_tokens=3)) == ["It is importaIt"]
    with pytest.raises(ValueError, match="raise max_new_tokens"):
        model.generate(**healed, max_new_tokens=1)


def test_ids_from_which_nothing_was_taken_back_need_no_processor():
    hf = small(PIECES)
    [row] = scripted(hf, ["It"]).generate(hf.heal("It is.")["input_ids"], max_new_tokens=1)
    assert hf.decode(row) == "It is.It"


def test_the_ids_serve_as_any_tensor_does():
    hf = small(PIECES)
    healed = hf.heal("It is importa")
    ids = healed["input_ids"]
    rows = model_for(hf).generate(**healed, cache_implementation="static", max_new_tokens=2)
    for result in (rows, ids[0], torch.cat([ids, ids])):
        assert type(result) is torch.Tensor
    assert hf.batch_decode(ids) == ["It is"]


def test_a_real_model_finishes_the_word(gpt2):
    hf = TrieTokenizer.from_core(gpt2)
    model = AutoModelForCausalLM.from_pretrained(require_hub("distilbert/distilgpt2"))
    [row] = model.generate(**hf.heal("It is importa"), max_new_tokens=2, do_sample=False)
    assert hf.decode(row).startswith("It is important ")
