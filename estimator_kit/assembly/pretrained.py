"""Finds the model that `--pretrained` names, or what the run has kept of it.

The package `estimator_kit.pretrained` is what fetches and reads it.
"""

import dataclasses
import logging
import os

from estimator_kit.config.options import Options
from estimator_kit.contract import parts
from estimator_kit.contract.errors import UsageError
from estimator_kit.pretrained.model import Pretrained
from estimator_kit.storage import checkpoints

_logger = logging.getLogger(__name__)


def find_model(options: Options) -> Pretrained | None:
    """Returns the pretrained model, or None if there is none or the job has no use for it."""
    if not options.pretrained or (options.model_fn and not options.text_column):
        return None
    has_begun = bool(checkpoints.on_disk(options.model_dir))
    model = _kept_or_fetched(options.pretrained, options.model_dir, has_begun)
    if options.model_fn:
        if not has_begun and not options.init_checkpoint:
            _logger.warning(
                "Your model_fn gets only the tokens of --pretrained. For its weights, give "
                "--init-checkpoint."
            )
        return model
    _check_suits(model, options)
    if not options.init_checkpoint:
        model = dataclasses.replace(model, excluded=tuple(options.init_exclude or ()))
    if options.trains and not has_begun and not model.excluded:
        _ = model.weights  # A failed download should not wait until the data is read.
    return model


def _kept_or_fetched(name: str, model_dir: str, has_begun: bool) -> Pretrained:
    if not has_begun and _real_path(name) == _real_path(model_dir):
        raise UsageError(f"{name} holds the pretrained model. Give the run another --model-dir.")
    kept = Pretrained.stored_in(model_dir) if has_begun else None
    if kept and kept.name == name:
        return kept
    model = Pretrained.load(name)
    if kept and (kept.config, kept.tokenizer) != (model.config, model.tokenizer):
        raise UsageError(
            f"The run in {model_dir} began with {kept.name}, and {name} has another config or "
            f"tokenizer. Give --pretrained={kept.name}, or a new --model-dir."
        )
    return model


def _real_path(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


def _check_suits(model: Pretrained, options: Options) -> None:
    if options.model in parts.NETWORKS and options.model != model.network:
        raise model.wrong_network_error(str(options.model))
    if options.text_column and model.network != "bert":
        raise UsageError(
            f"{model.name} is a {model.network}, which takes no --text-column. Choose a BERT."
        )
    has_tokens = options.model and (options.input_fn or options.train_data)
    if model.network == "bert" and not (options.text_column or has_tokens):
        raise UsageError(
            f"{model.name} learns from text. Give a table as --train-data, and name its "
            "--text-column. For data that has token ids already, give --model=bert."
        )
