"""hf-trie train"""

from typing import Annotated

import typer

from ..core.config import Config, given_ids
from . import config_options as fields
from . import corpus_options as reading
from . import model_options as model
from . import training_options as training
from .chat_template import read_chat_template
from .mix_options import BalanceOption, WeightsOption
from .options import JsonOption, OutOption, ProgressOption
from .output import write_facts, write_json
from .replacing import Destination, OverwriteOption

_END_OF_TEXT = "<|endoftext|>"


def train(
    context: typer.Context,
    inputs: Annotated[list[str], typer.Argument(help="Files, folders, globs or URLs.")],
    out: OutOption,
    vocab_size: Annotated[
        int, typer.Option(help="How many ids, with the bytes and special tokens.")
    ] = 32_768,
    weights: WeightsOption = None,
    balance: BalanceOption = None,
    by: training.ByOption = None,
    digits: training.DigitsOption = None,
    required: training.RequiredOption = None,
    required_file: training.RequiredFileOption = None,
    max_length: training.PieceLengthOption = None,
    phrases: training.PhrasesOption = None,
    phrase_share: training.PhraseShareOption = None,
    reserved: Annotated[int, typer.Option(help="Spare special tokens for later use.")] = 0,
    sample_mb: training.SampleOption = None,
    seed: training.SeedOption = 0,
    threads: training.ThreadsOption = None,
    field: reading.FieldOption = reading.DEFAULT_FIELDS,
    input_format: reading.InputFormatOption = None,
    split: reading.SplitOption = "file",
    skip_bad: reading.SkipBadOption = False,
    normalization: fields.NormalizationOption = None,
    lowercase: fields.LowercaseOption = None,
    fallback: fields.FallbackOption = None,
    add_prefix_space: fields.PrefixSpaceOption = None,
    special_token: fields.SpecialTokenOption = None,
    bos: fields.BosOption = None,
    eos: fields.EosOption = _END_OF_TEXT,
    pad: fields.PadOption = None,
    unk: fields.UnkOption = None,
    mask: fields.MaskOption = None,
    cls: model.ClsOption = None,
    sep: model.SepOption = None,
    template: model.TemplateOption = None,
    pair_template: model.PairTemplateOption = None,
    model_max_length: model.MaxLengthOption = None,
    chat_template: model.ChatTemplateOption = None,
    added_token: model.AddedTokenOption = None,
    end_token: model.EndTokenOption = None,
    progress: ProgressOption = None,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Learn a vocabulary from a corpus, and save a folder for AutoTokenizer."""
    from ..training.options import TrainingOptions
    from ..training.trainer import train_new, untrained

    for_model = model.ModelOptions(
        template=template,
        pair_template=pair_template,
        cls=cls,
        sep=sep,
        model_max_length=model_max_length,
        chat_template=None if chat_template is None else read_chat_template(chat_template),
        special_tokens=special_token or [],
        added_tokens=added_token or [],
        end_token=end_token,
    )
    given = dict(
        **fields.given(normalization=normalization, lowercase=lowercase, fallback=fallback),
        **fields.given(add_prefix_space=add_prefix_space),
        **for_model.config_fields() | for_model.implied_templates(),
        **fields.given(bos=bos, eos=eos or None, pad=pad, unk=unk, mask=mask),
    )
    config, source = Config(**given), context.get_parameter_source("eos")
    is_default = bool(source and source.name == "DEFAULT")
    stop, end = for_model.ends(config, _END_OF_TEXT, may_set_eos=is_default)
    if end is not None:
        config = config.replace(
            special_tokens={t: given_ids(config).get(t) for t in (*config.special_tokens, end)}
        )
    start = untrained(config, reserved, ordinary=for_model.ordinary_tokens())
    start = for_model.applied_to(start, stop, end)
    sources = training.open_sources(
        inputs,
        weights,
        balance,
        by,
        field=field,
        format=input_format,
        split=split,
        skip_bad=skip_bad,
    )
    destination = Destination(out, overwrite)
    destination.check_before_training(start, vocab_size)
    options = TrainingOptions(
        weights=sources.weights,
        balance=balance,
        by=by,
        digits=digits,
        required=training.required_pieces(required, required_file),
        max_length=max_length,
        phrases=phrases,
        phrase_share=phrase_share,
        sample_mb=sample_mb,
        seed=seed,
        threads=threads,
        progress=progress,
    )
    outcome = train_new(start, sources.texts, vocab_size, options, given_ids(config))
    tokenizer = outcome.tokenizer
    reading.tell_skipped(*sources.corpora)
    destination.save_trained(tokenizer)
    measures = outcome.measures(tokenizer)
    if as_json:
        write_json(
            {
                "size": len(tokenizer),
                "fingerprint": tokenizer.fingerprint,
                **training.sources_as_json(outcome),
                "bytes_per_token": measures.bytes_per_token,
                "word_ends_inside_tokens": measures.share_inside_tokens,
            }
        )
        return
    write_facts(
        {
            "Size": f"{len(tokenizer):,} ids",
            "Learned from": f"{outcome.counted:,} bytes",
            "Bytes a token": f"{measures.bytes_per_token:.2f} on that text; fewer on new text",
            "Word ends": f"{measures.share_inside_tokens:.1%} fall inside a token",
            "Fingerprint": tokenizer.fingerprint,
            "Saved to": out,
        },
        training.sources_as_lines(outcome),
    )
