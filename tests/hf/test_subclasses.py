"""Tests that a subclass's override either runs on the tokenizer itself or is refused."""

import copy
import pickle
from types import MethodType

import pytest
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from hf_trie_tokenizer import TrieTokenizer, export, load

from .helpers import small

CHAT = [{"role": "user", "content": "THE CAT"}]


class Lowering(TrieTokenizer):
    def __init__(self, **options):
        self.calls = 0
        super().__init__(**options)

    def _encode_plus(self, text, *arguments, **options):
        self.calls += 1
        return super()._encode_plus(text.lower(), *arguments, **options)


class Harmless(TrieTokenizer):
    padding_side = "left"

    def first_id(self, text):
        return self.encode(text)[0]


def instance_of(kind):
    return kind.from_core(small().core, chat_template="{{ messages[0].content }}")


@pytest.mark.parametrize(
    "call",
    [
        lambda t: t("THE CAT")["input_ids"],
        lambda t: t(text_target="THE CAT")["input_ids"],
        lambda t: t.encode("THE CAT"),
        lambda t: t.convert_tokens_to_ids(t.tokenize("THE CAT")),
        lambda t: t.apply_chat_template(CHAT)["input_ids"],
    ],
)
def test_encode_plus_runs_in_every_call_and_its_writes_stay(call):
    tokenizer = instance_of(Lowering)
    assert [call(tokenizer), call(tokenizer), tokenizer.calls] == [[0, 2], [0, 2], 2]


def test_modes_and_computed_settings_are_read_in_every_call():
    class Translating(TrieTokenizer):
        types = iter([1, 2, 3])

        def _switch_to_input_mode(self):
            self.add_eos_token = False

        def _switch_to_target_mode(self):
            self.add_eos_token = True

    class Typed(TrieTokenizer):
        pad_token_type_id = property(lambda self: next(Translating.types))

    tokenizer, typed = instance_of(Translating), instance_of(Typed)
    for expected in (1, 2):
        encoded = tokenizer("the", text_target="the")
        assert (encoded["input_ids"], encoded["labels"]) == ([0], [0, tokenizer.eos_token_id])
        options = {"padding": "max_length", "max_length": 2, "return_token_type_ids": True}
        assert typed("the", **options)["token_type_ids"] == [0, expected]


def test_the_hooks_of_decoding_padding_and_growth_run():
    class Hooked(TrieTokenizer):
        def _decode(self, *arguments, **options):
            return super()._decode(*arguments, **options).upper()

        def _pad(self, *arguments, **options):
            return super()._pad(*arguments, **options) | {"seen": True}

        def _add_tokens(self, new_tokens, special_tokens=False):
            self.added = list(map(str, new_tokens))
            return super()._add_tokens(new_tokens, special_tokens)

    tokenizer = instance_of(Hooked)
    assert (tokenizer.decode([0]), tokenizer.batch_decode([[0]])) == ("THE", ["THE"])
    assert tokenizer.pad({"input_ids": [[0], []]})["seen"] == [True, True]
    assert tokenizer.add_special_tokens({"sep_token": "<sep>"}) == 1
    assert (tokenizer.added, tokenizer.sep_token) == (["<sep>"], "<sep>")


def test_a_hook_that_is_set_on_the_object_runs_too():
    tokenizer = instance_of(TrieTokenizer)
    assert tokenizer("THE")["input_ids"] != [0]

    def lowering(self, text, **options):
        return TrieTokenizer._encode_plus(self, text.lower(), **options)

    tokenizer._encode_plus = MethodType(lowering, tokenizer)
    assert tokenizer("THE")["input_ids"] == [0]


@pytest.mark.parametrize(
    "name",
    [
        *("_tokenize", "prepare_for_tokenization", "build_inputs_with_special_tokens"),
        *("create_token_type_ids_from_sequences", "truncate_sequences", "_convert_token_to_id"),
        *("_save_pretrained", "_convert_encoding"),
    ],
)
def test_an_override_that_would_never_run_is_refused(name):
    with pytest.raises(TypeError, match=f"never calls {name}.*Instead"):
        type("Mine", (TrieTokenizer,), {name: lambda self: None})
    with pytest.raises(TypeError, match=name):
        type("Mine", (type("Mixin", (), {name: lambda self: None}), TrieTokenizer), {})


def test_an_override_that_would_never_run_is_refused_on_an_instance():
    with pytest.raises(AttributeError, match="never calls _tokenize"):
        small()._tokenize = list


def test_a_subclass_that_can_change_ids_is_loaded_by_no_other_class(tmp_path):
    with pytest.warns(UserWarning, match="the subclass 'Lowering' can change ids"):
        instance_of(Lowering).save_pretrained(tmp_path / "a")
    for other in (AutoTokenizer, Harmless):
        with pytest.raises(ValueError, match="saved by the subclass 'Lowering'"):
            other.from_pretrained(tmp_path / "a")
    with pytest.raises(ValueError, match="needs the Python package"):
        PreTrainedTokenizerFast.from_pretrained(tmp_path / "a")
    with pytest.raises(ValueError, match="Lowering"):
        export(tmp_path / "a", tmp_path / "exported")

    again = Lowering.from_pretrained(tmp_path / "a")
    assert again.encode("THE") == [0]
    assert again.backend_tokenizer.encode("the").ids == [0]
    plain = AutoTokenizer.from_pretrained(tmp_path / "a", saved_by_subclass=None)
    plain.save_pretrained(tmp_path / "b")
    assert AutoTokenizer.from_pretrained(tmp_path / "b").core == load(tmp_path / "a") == again.core


def test_any_other_subclass_saves_as_the_class_does(tmp_path):
    instance_of(Harmless).save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).padding_side == "left"
    assert PreTrainedTokenizerFast.from_pretrained(tmp_path).encode("the") == [0]


@pytest.mark.parametrize(
    "copier", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_a_copy_keeps_the_class_its_attributes_and_its_settings(copier):
    tokenizer, harmless = instance_of(Lowering), instance_of(Harmless)
    tokenizer.encode("THE")
    other = copier(tokenizer)
    assert (other.encode("THE"), other.calls, tokenizer.calls) == ([0], 2, 1)
    harmless.padding_side = "right"
    assert copier(harmless).padding_side == "right"


def test_a_subclass_keeps_a_setting_that_differs_from_its_own_default(tmp_path):
    tokenizer = instance_of(Harmless)
    tokenizer.padding_side = "right"
    tokenizer.save_pretrained(tmp_path)
    assert Harmless.from_pretrained(tmp_path).padding_side == "right"


def test_a_special_token_of_the_class_is_refused():
    for name in ("pad_token", "eos_token_id"):
        with pytest.raises(TypeError, match=f"would not see a {name}"):
            type("Mine", (TrieTokenizer,), {name: property(lambda self: None)})


def test_the_ids_of_special_tokens_follow_an_overridden_lookup():
    class Shifted(TrieTokenizer):
        def convert_tokens_to_ids(self, tokens):
            return 7 if isinstance(tokens, str) else [7] * len(tokens)

    assert (instance_of(Shifted).eos_token_id, instance_of(Shifted).all_special_ids) == (
        7,
        [7, 7, 7],
    )


class Prefixing(TrieTokenizer):
    __slots__ = ("prefix",)

    def __init__(self, prefix="", **options):
        self.prefix = prefix
        super().__init__(**options)

    def _encode_plus(self, text, *arguments, **options):
        return super()._encode_plus(self.prefix + text, *arguments, **options)


def test_the_options_of_a_subclass_come_back(tmp_path):
    tokenizer = Prefixing.from_core(small().core, prefix="the")
    for _ in range(2):
        assert tokenizer.encode(" cat") == copy.deepcopy(tokenizer).encode(" cat") == [0, 2]
        tokenizer.save_pretrained(tmp_path)
        tokenizer = Prefixing.from_pretrained(tmp_path)


def test_no_parent_namesake_or_class_without_the_objects_hook_loads_the_folder(tmp_path):
    patched = small()
    patched._encode_plus = MethodType(TrieTokenizer._encode_plus, patched)
    both = instance_of(type("Both", (Lowering, Prefixing), {}))
    namesake = instance_of(type("TrieTokenizer", (Lowering,), {}))
    for tokenizer in (patched, both, namesake):
        tokenizer.save_pretrained(tmp_path)
        for kind in (TrieTokenizer, Lowering):
            with pytest.raises(ValueError, match="saved by the subclass"):
                kind.from_pretrained(tmp_path)


def test_the_core_of_a_subclass_stays_plain_after_a_renaming():
    tokenizer = instance_of(Lowering)
    tokenizer.rename({"</s>": "<eos>"})
    assert TrieTokenizer.from_core(tokenizer.core).backend_tokenizer.encode("the").ids == [0]
