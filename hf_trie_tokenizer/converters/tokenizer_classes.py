"""Reproduces what transformers' tokenizer classes add to a file: ids, templates and defaults.

A conversion is a drop-in only under a class that is listed here as having no rule of its own.
"""

import dataclasses
import re
from typing import Any

from ..core.config import BertNormalization, Config, WordRule, id_rules, templates, word_rule
from ..core.vocabulary import AddedToken, checked_id, quote
from ..formats.tokenizer_config import LOADER_FILE
from .imported import Imported, SourceEncoder

# The tables below name a class by its family, which `family` defines.

# These classes run a tokenizer.json as it is.
GENERIC_FAMILIES = {"pretrained", "tokenizersbackend", "trie"}

_BERT_TOKENS: dict[str, str | None] = {
    "bos": None,
    "eos": None,
    "unk": "[UNK]",
    "sep": "[SEP]",
    "pad": "[PAD]",
    "cls": "[CLS]",
    "mask": "[MASK]",
}
_MPNET_TOKENS: dict[str, str | None] = {
    "bos": "<s>",
    "eos": "</s>",
    "unk": "[UNK]",
    "sep": "</s>",
    "pad": "<pad>",
    "cls": "<s>",
    "mask": "<mask>",
}
# These classes ignore do_lower_case, and always lowercase.
_DPR = ("dprquestionencoder", "dprcontextencoder")
_SAME_AS_BERT = (
    *("bert", "convbert", "distilbert", "electra", "layoutlm", "lxmert"),
    *("mobilebert", "squeezebert", *_DPR),
)
# These classes take only the pieces from a file, and put BERT's rules and these tokens around them.
_WORDPIECE_CLASSES = dict.fromkeys(_SAME_AS_BERT, _BERT_TOKENS) | {"mpnet": _MPNET_TOKENS}
# These model types use a class that is not named after them. It applies if the folder names none.
_CLASSES_OF_MODEL_TYPES = {"dpr": "DPRQuestionEncoderTokenizer"} | dict.fromkeys(
    (
        *("align", "bark", "blip", "bros", "chinese_clip", "ernie", "flava", "git"),
        *("grounding-dino", "megatron-bert", "mm-grounding-dino", "nomic_bert", "tvp", "vilt"),
        "visual_bert",
    ),
    "BertTokenizer",
)

# Our own saves and exports name these modules in `auto_map`. They add no rule to the files.
_OUR_MODULES = (LOADER_FILE.removesuffix(".py"), "tokenization_stock")
# Beside these model types, AutoTokenizer puts the model's own class in place of the folder's.
# The table is a copy, since converting must not import transformers. A test keeps it up to date.
_TYPES_THAT_FORCE_A_CLASS = (
    *("hyperclovax_vision_v2", "qwen2", "qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text"),
    *("qwen4_exp", "siglip2"),
)

_STARTS_WITH_BOS = {"llama", "mistral", "mixtral", "gemma", "gemma2"}
_WITHOUT_TEMPLATE = {"gpt2", "gptneo", "gptneox", "gptj", "qwen2"}
# These classes put no cls and sep tokens around a text, even if the folder names such tokens.
DECODER_FAMILIES = _STARTS_WITH_BOS | _WITHOUT_TEMPLATE
# These classes keep the file's ids, and take all their other rules from the config.
_FAMILIES_WITHOUT_OWN_RULES = {
    *(*_WITHOUT_TEMPLATE, *_WORDPIECE_CLASSES, *GENERIC_FAMILIES),
    *("roberta", "bart", "longformer", "debertav2", "bigbird"),
}


def class_name(options: dict[str, Any], model: dict[str, Any]) -> str | None:
    """Returns the folder's tokenizer class, or else the model type that stands for it.

    `options` is tokenizer_config.json, and `model` is config.json. A class in the folder's own code
    is returned with its module's name, so that it cannot be mistaken for a stock class.
    """
    for reference in _classes_in_auto_map(options):
        if reference.rpartition(".")[0] not in _OUR_MODULES:
            return reference
    name = options.get("tokenizer_class") or model.get("tokenizer_class") or model.get("model_type")
    return _CLASSES_OF_MODEL_TYPES.get(str(name), str(name)) if name else None


def _classes_in_auto_map(options: dict[str, Any]) -> list[str]:
    """Returns each tokenizer class that `auto_map` names, in the form `module.Class`."""
    auto_map = options.get("auto_map")
    references = auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map
    if not isinstance(references, list):
        references = [references]
    return [str(reference) for reference in references if reference]


def _may_force_another_class(options: dict[str, Any], model: dict[str, Any]) -> bool:
    """Tells whether config.json may make AutoTokenizer ignore the class that the folder names."""
    if _classes_in_auto_map(options):
        return False
    # Some values of `model_name` force the class of any model type, so each one is doubted.
    if model.get("model_name") and not is_surely_wordpiece(options, model):
        return True
    return model.get("model_type") in _TYPES_THAT_FORCE_A_CLASS


def is_surely_wordpiece(options: dict[str, Any], model: dict[str, Any]) -> bool:
    """Tells whether both the class and the model type, if any, are known WordPiece ones.

    The class alone is not enough, because AutoTokenizer lets some model types overrule it.
    """
    of_model = _short_name(class_name({}, {"model_type": model.get("model_type")}) or "bert")
    return family(options) in _WORDPIECE_CLASSES and of_model in _WORDPIECE_CLASSES


def family(options: dict[str, Any]) -> str:
    """Returns the short name of the folder's class, or "" if it has none.

    The class `XLMRobertaTokenizerFast` and the model type `xlm-roberta` both give "xlmroberta".
    """
    return _short_name(options["tokenizer_class"] or "")


def _short_name(name: str) -> str:
    return re.sub(r"[-_]|tokenizer(fast)?$", "", name.lower())


def apply_class(imported: Imported, options: dict[str, Any]) -> None:
    """Adds the class's default tokens to `options`, and its rules to `imported`.

    The rules are skipped for a tokenizer.json, which holds them already.
    """
    name = imported.family
    if imported.config.get("wordpiece"):
        for role, text in _WORDPIECE_CLASSES.get(name, {}).items():
            options.setdefault(f"{role}_token", text)
    if imported.kind == "pipeline":
        return
    if name in ("t5", "mt5", "umt5") and imported.kind == "sentencepiece":
        _add_sentinels(imported, options.get("extra_ids", 100 if name == "t5" else 0))
        imported.config |= {"template": "$A </s>", "pair_template": "$A </s> $B </s>"}
    elif name == "xlmroberta" and imported.kind == "sentencepiece":
        _use_fairseq_ids(imported)
    elif name == "whisper":
        start = "<|startoftranscript|> <|notimestamps|>"
        imported.config["template"] = f"{start} $A <|endoftext|>"
        imported.config["pair_template"] = f"{start} $A $B:1 <|endoftext|>:1"
    elif name in _STARTS_WITH_BOS:
        options.setdefault("add_bos_token", True)
    # For a source that is exact so far, `check_class` reports an unknown class instead.
    elif name and name not in _FAMILIES_WITHOUT_OWN_RULES and not imported.is_exact:
        imported.cannot_honour(
            f"whatever the class {options['tokenizer_class']!r:.60} does to ids and text (to have "
            "that, convert a tokenizer.json of it, if AutoTokenizer's save_pretrained writes one)"
        )


def check_class(imported: Imported, options: dict[str, Any], model: dict[str, Any]) -> None:
    """Leaves a source exact only if its class is known to follow the rules that we read."""
    if imported.is_exact and _may_force_another_class(options, model):
        imported.cannot_honour(
            "whatever the class that AutoTokenizer may force on the model type "
            f"{model.get('model_type')!r:.60} does to ids and text"
        )
    runs_the_file = imported.kind == "pipeline" and imported.family in GENERIC_FAMILIES
    if not imported.is_exact or not imported.family or runs_the_file:
        return
    name = f"the class {options['tokenizer_class']!r:.60}"
    if imported.family not in _WORDPIECE_CLASSES:
        imported.cannot_honour(f"whatever {name} does to ids and text, beyond what its files say")
    elif not _has_rules_of_class(imported, options):
        imported.cannot_honour(
            f"the normalizer, word rule, unknown token and templates that {name} would put in "
            "place of this file's"
        )
    elif unlisted := _unlisted_tokens(imported, options):
        imported.cannot_honour(
            f"the loss of the added token {quote(unlisted[0])}, which {name} drops because "
            "added_tokens_decoder lacks it"
        )


def _has_rules_of_class(imported: Imported, options: dict[str, Any]) -> bool:
    """Builds the config that a WordPiece class makes of the options, and compares ours with it."""
    ours = Config(**imported.config)
    rule = word_rule(ours)
    first, last = imported.settings.get("cls_token"), imported.settings.get("sep_token")
    if not (rule and first and last):
        return False
    lowercase = imported.family in _DPR or bool(options.get("do_lower_case", True))
    if "lowercase" not in imported.config and imported.kind == "bare":
        # `choose_casing` decides the casing later, from the pieces or from the user's override.
        ours = ours.replace(lowercase=lowercase)
    single = [(first, 0), ("$A", 0), (last, 0)]
    second = [("$B", 1), (last, 1)]
    if imported.family == "mpnet":
        second = [(last, 0), ("$B", 0), (last, 0)]
    unk = options["unk_token"]
    theirs = Config(
        wordpiece=WordRule(tidy=rule.tidy),
        normalization=BertNormalization(
            split_cjk=options.get("tokenize_chinese_chars", True),
            strip_accents=options.get("strip_accents"),
        ),
        lowercase=lowercase,
        fallback="unk",
        unk=unk["content"] if isinstance(unk, dict) else unk or "[UNK]",
        template=single,
        pair_template=single + second,
    )
    return _effective_rules(ours) == _effective_rules(theirs)


def _effective_rules(config: Config) -> object:
    """Returns the rules that decide ids, in a form that is equal for equivalent configs.

    BERT's normalizer strips accents whenever it lowercases, unless it is told otherwise.
    """
    rule = config.normalization
    if isinstance(rule, BertNormalization) and rule.strip_accents is None:
        rule = dataclasses.replace(rule, strip_accents=config.lowercase)
    return id_rules(config) | {"normalization": rule}, templates(config)


def _unlisted_tokens(imported: Imported, options: dict[str, Any]) -> list[str]:
    """Finds the added tokens that a WordPiece class would drop when it loads the folder.

    If the config has `added_tokens_decoder`, the class ignores tokenizer.json's added tokens.
    """
    if "added_tokens_decoder" not in options:
        return []
    listed = [entry["content"] for entry in options["added_tokens_decoder"].values()]
    named = [*imported.config.values(), *imported.settings.values()]
    named += imported.settings.get("extra_special_tokens", [])
    first_appended = len(imported.pieces) - imported.appended
    unlisted = []
    for id_, token in imported.added.items():
        # The class adds a named token itself, which keeps the id of a piece or else gets a new one.
        keeps_id = id_ >= first_appended or token.text in (imported.stock_vocab or {})
        if token.text not in listed and not (token.text in named and keeps_id):
            unlisted.append(token.text)
    return unlisted


def _add_sentinels(imported: Imported, count: int) -> None:
    """Appends T5's `<extra_id_N>` tokens in descending order, unless the model has them."""
    if imported.find(" <extra_id_0>") is None and imported.find("<extra_id_0>") is None:
        checked_id(len(imported.pieces) + max(count, 0) - 1, "the last of the extra_ids")
        for number in reversed(range(count)):
            imported.add_token(AddedToken(f"<extra_id_{number}>"), len(imported.pieces))


def _use_fairseq_ids(imported: Imported) -> None:
    """Renumbers a SentencePiece model as XLM-R's class does.

    Four special tokens take the place of SentencePiece's three, and the mask token comes last.
    """
    if [imported.find(text) for text in ("<unk>", "<s>", "</s>")] != [0, 1, 2]:
        raise ValueError("the model does not start with <unk>, <s> and </s>, as XLM-R's does")

    def fairseq_id(id_: int) -> int:
        # fairseq's order is <s>, <pad>, </s>, <unk>, and every other piece moves up by one.
        return (3, 0, 2)[id_] if id_ < 3 else id_ + 1

    imported.pieces[:3] = [None] * 4
    imported.added = {fairseq_id(id_): token for id_, token in imported.added.items()}
    imported.decode_only = set(map(fairseq_id, imported.decode_only))
    imported.add_token(AddedToken("<pad>"), 1)
    imported.add_token(AddedToken("<mask>"), len(imported.pieces))
    load_sentencepiece = imported.load_encoder

    def load_encoder() -> SourceEncoder:
        assert callable(load_sentencepiece)
        encode = load_sentencepiece()
        return lambda texts: [list(map(fairseq_id, row)) for row in encode(texts)]

    imported.load_encoder = load_encoder
