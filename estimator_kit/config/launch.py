"""Joins what a job service says to what the user has said."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from estimator_kit.config.options import OPTIONS
from estimator_kit.config.parser import option_name
from estimator_kit.config.services import base, sagemaker, tuning, vertex
from estimator_kit.topology import cluster, environment

_FLAGS = {*OPTIONS, "config", "job_dir"}
_SAGEMAKER_PREFIXES = ("sagemaker_", "_tuning_")
_PLAIN = re.compile(r"[\w.,:/@%+=-]+")


def without_hyperparameters(arguments: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Takes SageMaker's hyperparameters off the command line, and returns them as it stored them.

    Its launcher may put them through a shell, which cuts up a list and drops an empty value.
    """
    stored = environment.json_value("SM_HPS", dict)
    known = {key: x for key, x in stored.items() if option_name(key) in _FLAGS}
    rest, pending = [], list(arguments)
    while pending:
        word = pending.pop(0)
        key = word.lstrip("-")
        if not word.startswith("-") or key not in stored:
            rest.append(word)
            continue
        pieces = list(itertools.takewhile(lambda each: not _starts_another(each, stored), pending))
        del pending[: len(pieces)]
        if stored[key] is None or key.startswith(_SAGEMAKER_PREFIXES):
            continue
        if len(pieces) == 1 and _PLAIN.fullmatch(str(stored[key])):
            rest.append(f"{word}={pieces[0]}")  # No shell changes it, but a user's own script may.
        elif key not in known:
            rest.append(f"{word}={stored[key]}")  # It is an error, unless `params` declares it.
    values = {option_name(key): x for key, x in known.items() if x is not None}
    return rest, {name: x if isinstance(x, list | dict) else str(x) for name, x in values.items()}


def _starts_another(word: str, stored: Mapping[str, Any]) -> bool:
    """Returns whether a word is the next flag. A hyperparameter of one letter gets one dash."""
    return word.startswith("--") or (word.startswith("-") and word[1:] in stored)


def undo_sagemaker_quirks(typed: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out nulls, in each of SageMaker's spellings, and reads lists as Python prints them."""
    if not sagemaker.is_detected():
        return dict(typed)
    cleaned = {}
    for name, value in typed.items():
        if value in ("", "None", "null", []):
            continue
        if name == "model_dir" and sagemaker.is_automatic_model_dir(str(value)):
            continue
        is_list_as_text = OPTIONS[name].takes_list and isinstance(value, str)
        cleaned[name] = sagemaker.as_typed(value) if is_list_as_text else value
    return cleaned


def options_of_the_service(
    asked: Mapping[str, Any], say: Callable[[str], object]
) -> dict[str, Any]:
    """Returns the options that the environment adds."""
    cluster.detect()  # A malformed one is refused before TensorFlow loads.
    taken = base.offers_from_tf_config()
    service = next((each for each in (sagemaker, vertex) if each.is_detected()), None)
    if service:
        taken |= service.offers(asked)
    taken = {name: offer for name, offer in taken.items() if name not in asked}
    if service or taken:
        say(base.describe(service.NAME if service else "TF_CONFIG", taken))
    if path := tuning.path():
        say(f"Detected tuning trial {vertex.trial() or 0}: each evaluation goes to {path}")
    return {name: offer.value for name, offer in taken.items()}
