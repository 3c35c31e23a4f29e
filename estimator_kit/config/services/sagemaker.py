"""Reads the folders, data channels and tuning trial of a job in SageMaker's script mode."""

import ast
import contextlib
import json
import os
from collections.abc import Mapping
from typing import Any

from estimator_kit.config.services.base import Offer, Offers, data_to_use, offers_from_variables
from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import environment

NAME = "SageMaker"

_CHANNEL = "SM_CHANNEL_"
_TRAINING = ("TRAIN", "TRAINING")
_VALIDATION = ("VALIDATION", "VALID", "VAL", "EVAL", "EVALUATION")
_TEST = ("TEST", "TESTING")
_NOT_DATA = ("MODEL", "CODE", "SM_DRIVERS")
_TUNING_METRIC = "_tuning_objective_metric"


def is_detected() -> bool:
    """Returns whether any of SageMaker's variables is set."""
    return any(map(environment.text, ("SM_MODEL_DIR", "SM_TRAINING_ENV", "SM_CHANNELS", "SM_HPS")))


def is_automatic_model_dir(model_dir: str) -> bool:
    """Returns whether this is the --model_dir that SageMaker adds by itself.

    TensorFlow cannot open its scheme.
    """
    return model_dir.startswith("s3://")


def as_typed(value: str) -> str:
    """Turns a list that SageMaker has printed as Python does into text with commas."""
    if not value.startswith("["):
        return value
    with contextlib.suppress(ValueError, SyntaxError):
        items = ast.literal_eval(value)
        if isinstance(items, list):
            return ",".join(map(str, items))
    return value


def offers(given: Mapping[str, Any]) -> Offers:
    """Returns the model directory, the export's folder and the data that the job provides."""
    return _model_dir() | offers_from_variables(export_dir="SM_MODEL_DIR") | _channels(given)


def trial() -> str | None:
    """Returns the name of this training job if a tuning job has started it."""
    if not is_detected() or not _is_tuned():
        return None
    settings = environment.json_value("SM_TRAINING_ENV", dict)
    name = environment.field("SM_TRAINING_ENV", settings, "job_name", str)
    return environment.text("TRAINING_JOB_NAME") or name or None


def _is_tuned() -> bool:
    """Returns whether a tuning job has started this one.

    A tuning job adds a hyperparameter, which the launcher may keep out of SM_HPS.
    """
    if _TUNING_METRIC in environment.json_value("SM_HPS", dict):
        return True
    if folder := environment.text("SM_INPUT_CONFIG_DIR"):
        path = os.path.join(folder, "hyperparameters.json")
        with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8") as file:
            return _TUNING_METRIC in json.load(file)
    return False


def report_failure(reason: str) -> None:
    """Writes the file whose first 1,024 characters become the job's FailureReason."""
    if folder := _output_dir():
        with contextlib.suppress(OSError):  # The reason is on stderr too.
            os.makedirs(folder, exist_ok=True)
            path = os.path.join(folder, "failure")
            with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
                file.write(reason)


def _output_dir() -> str | None:
    if output := environment.text("SM_OUTPUT_DIR"):
        return output
    model = environment.text("SM_MODEL_DIR")
    return _beside(model, "output") if model else None


def _beside(folder: str, name: str) -> str:
    return os.path.join(os.path.dirname(os.path.normpath(folder)), name)


def _model_dir() -> Offers:
    """Offers the checkpoint folder, or else that for output data.

    The checkpoint folder has no variable, and exists only if the job keeps it in S3.
    """
    output = _output_dir()
    if not output:
        return {}
    synced = _beside(output, "checkpoints")
    if os.path.isdir(synced):
        return {"model_dir": Offer(synced, "the job's checkpoint configuration")}
    data = environment.text("SM_OUTPUT_DATA_DIR") or os.path.join(output, "data")
    return {"model_dir": Offer(data, "SM_OUTPUT_DATA_DIR")}


def _channels(given: Mapping[str, Any]) -> Offers:
    """Offers the channels whose names say that they are for training and for evaluation."""
    names = sorted(x.removeprefix(_CHANNEL) for x in os.environ if x.startswith(_CHANNEL))
    others = [x for x in names if x not in (*_VALIDATION, *_TEST, *_NOT_DATA)]
    scored = (*_TEST, *_VALIDATION) if given.get("mode") == "eval" else (*_VALIDATION, *_TEST)
    # The only channel that is for nothing else is for training, whatever its name.
    trained = others if len(others) == 1 else _TRAINING
    chosen = {}
    for option, wanted in (("train_data", trained), ("eval_data", scored)):
        found = [name for name in wanted if name in names]
        if found:
            chosen[option] = _CHANNEL + found[0]
    if others and "train_data" not in chosen and not given.keys() & {"train_data", "input_fn"}:
        raise UsageError(
            f"None of the channels {', '.join(others).lower()} is named train. Rename one, or "
            "give its folder as --train_data."
        )
    return data_to_use(offers_from_variables(**chosen), given)
