"""Defines `hf-trie train`, which learns a vocabulary from a corpus."""

from typing import Annotated

import typer

from ..core.config import Config, given_ids
from . import config_options as fields
from . import model_options as model
from . import training_options as training
from .chat_template import read_chat_template
from .corpus_options import CorpusFlags, report_skipped
from .options import JsonOption, OutOption, ProgressOption
from .output import write_facts, write_json
from .replacing import Destination, OverwriteOption

_END_OF_TEXT = "<|endoftext|>"


def train(
    *,
    context: typer.Context,
    inputs: Annotated[list[str], typer.Argument(help="The corpus: files, folders, globs or URLs.")],
    out: OutOption,
    vocab_size: Annotated[
        int, typer.Option(help="The number of ids, including the bytes and the special tokens.")
    ] = 32_768,
    source_flags: training.SourceFlags,
    piece_flags: training.PieceFlags,
    reserved: Annotated[
        int, typer.Option(help="How many spare special tokens to add, to rename later.")
    ] = 0,
    run_flags: training.RunFlags,
    corpus_flags: CorpusFlags,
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
    config = Config(
        **fields.without_none(
            normalization=normalization,
            lowercase=lowercase,
            fallback=fallback,
            add_prefix_space=add_prefix_space,
            bos=bos,
            eos=eos or None,
            pad=pad,
            unk=unk,
            mask=mask,
        ),
        **(for_model.config_fields() | for_model.implied_templates()),
    )
    # A chat template may replace the default `eos`, but not one that the user gave.
    eos_source = context.get_parameter_source("eos")
    is_default_eos = bool(eos_source and eos_source.name == "DEFAULT")
    stop_token, document_end = for_model.stop_token_and_document_end(
        config, _END_OF_TEXT, may_set_eos=is_default_eos
    )
    if document_end is not None:
        # The token that ends a document must be special, and the chosen ids must be kept.
        config = config.replace(
            special_tokens={
                t: given_ids(config).get(t) for t in (*config.special_tokens, document_end)
            }
        )
    start = untrained(config, reserved, ordinary=for_model.ordinary_tokens())
    start = for_model.apply(start, stop_token, document_end)
    sources = training.open_sources(inputs, source_flags, corpus_flags)
    destination = Destination(out, overwrite)
    destination.check_before_training(start, vocab_size)
    options = training.options_from_flags(sources, piece_flags, run_flags, progress)
    outcome = train_new(start, sources.texts, vocab_size, options, given_ids(config))
    tokenizer = outcome.tokenizer
    report_skipped(*sources.corpora)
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
            "Word ends": f"{measures.share_inside_tokens:.1%} fall inside a token that spans words",
            "Fingerprint": tokenizer.fingerprint,
            "Saved to": out,
        },
        training.sources_as_lines(outcome),
    )
