"""SageMaker's script mode."""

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
    return any(map(environment.text, ("SM_MODEL_DIR", "SM_TRAINING_ENV", "SM_CHANNELS", "SM_HPS")))


def is_automatic_model_dir(model_dir: str) -> bool:
    """SageMaker adds --model_dir by itself, in a scheme that TensorFlow cannot open."""
    return model_dir.startswith("s3://")


def as_typed(value: str) -> str:
    """SageMaker prints a list as Python does."""
    with contextlib.suppress(ValueError, SyntaxError):
        if value.startswith("[") and isinstance(items := ast.literal_eval(value), list):
            return ",".join(map(str, items))
    return value


def offers(given: Mapping[str, Any]) -> Offers:
    return _model_dir() | offers_from_variables(export_dir="SM_MODEL_DIR") | _channels(given)


def trial() -> str | None:
    """Returns the name of this training job if a tuning job has started it."""
    if not is_detected() or not _is_tuned():
        return None
    settings = environment.json_value("SM_TRAINING_ENV", dict)
    name = environment.field("SM_TRAINING_ENV", settings, "job_name", str)
    return environment.text("TRAINING_JOB_NAME") or name or None


def _is_tuned() -> bool:
    """A tuning job adds a hyperparameter, which the launcher may keep out of SM_HPS."""
    if _TUNING_METRIC in environment.json_value("SM_HPS", dict):
        return True
    if folder := environment.text("SM_INPUT_CONFIG_DIR"):
        path = os.path.join(folder, "hyperparameters.json")
        with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8") as file:
            return _TUNING_METRIC in json.load(file)
    return False


def report_failure(reason: str) -> None:
    """The job's FailureReason is the first 1,024 characters."""
    if folder := _output_dir():
        with contextlib.suppress(OSError):  # The reason is on stderr too.
            os.makedirs(folder, exist_ok=True)
            path = os.path.join(folder, "failure")
            with open(path, "w", encoding="utf-8", errors="backslashreplace") as file:
                file.write(reason)


def _output_dir() -> str | None:
    model = environment.text("SM_MODEL_DIR")
    return environment.text("SM_OUTPUT_DIR") or (model and _beside(model, "output"))


def _beside(folder: str, name: str) -> str:
    return os.path.join(os.path.dirname(os.path.normpath(folder)), name)


def _model_dir() -> Offers:
    """The checkpoint folder has no variable, and exists only if the job keeps it in S3."""
    if not (output := _output_dir()):
        return {}
    if os.path.isdir(synced := _beside(output, "checkpoints")):
        return {"model_dir": Offer(synced, "the job's checkpoint configuration")}
    data = environment.text("SM_OUTPUT_DATA_DIR") or os.path.join(output, "data")
    return {"model_dir": Offer(data, "SM_OUTPUT_DATA_DIR")}


def _channels(given: Mapping[str, Any]) -> Offers:
    names = sorted(x.removeprefix(_CHANNEL) for x in os.environ if x.startswith(_CHANNEL))
    others = [x for x in names if x not in (*_VALIDATION, *_TEST, *_NOT_DATA)]
    scored = (*_TEST, *_VALIDATION) if given.get("mode") == "eval" else (*_VALIDATION, *_TEST)
    choices = {"train_data": (*_TRAINING, *others * (len(others) == 1)), "eval_data": scored}
    chosen = {
        option: _CHANNEL + found[0]
        for option, wanted in choices.items()
        if (found := [name for name in wanted if name in names])
    }
    if others and "train_data" not in chosen and not given.keys() & {"train_data", "input_fn"}:
        raise UsageError(
            f"None of the channels {', '.join(others).lower()} is named train. Rename one, or "
            "give its folder as --train_data."
        )
    return data_to_use(offers_from_variables(**chosen), given)
