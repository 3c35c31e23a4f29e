"""Compares a job with the run in its model directory, and records it there."""

import dataclasses
import functools
import logging
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from estimator_kit.common import files, state_files
from estimator_kit.common.built import BuiltInputFn
from estimator_kit.common.locations import local_path
from estimator_kit.config import file
from estimator_kit.config.options import GROUPS, MODEL_GROUPS, OPTIONS, Options
from estimator_kit.config.options.data import InputOptions, SourceOptions
from estimator_kit.config.options.run import WarmStartOptions
from estimator_kit.console import say
from estimator_kit.contract import UsageError, flag
from estimator_kit.job.job import Job
from estimator_kit.storage import checkpoints

_logger = logging.getLogger(__name__)

_FINGERPRINTS, _FORMAT = "fingerprints.json", 1
_DATA = ("train_data", "eval_data")
_OF_BUILDERS = {name for x in (*MODEL_GROUPS, InputOptions, SourceOptions) for name in GROUPS[x]}
# Leaving these out asks for nothing else.
_OF_THE_START = {"seed", *GROUPS[WarmStartOptions]}
_SHAPE_NO_WEIGHTS = {
    "eval_data", "eval_input_fn", "top_k", "stage_devices", "cache", "data_format", "encoding",
    "decimal_mark", "skip_bad_records",
}  # fmt: skip
_SHAPE_THE_WEIGHTS = {"train_batch_size", "params", *_OF_THE_START, *_OF_BUILDERS}
_SHAPE_THE_WEIGHTS -= _SHAPE_NO_WEIGHTS


class Difference(NamedTuple):
    option: str
    text: str


class StoredRun:
    def __init__(self, job: Job, inputs: tuple[Any, Any]) -> None:
        """`inputs` are the input_fns for training and for evaluation. Writes nothing."""
        self._options, self._folder = job.options, job.options.model_dir
        self._inputs = dict(zip(_DATA, inputs, strict=True))
        self._stored = _options_of(self._folder) if checkpoints.on_disk(self._folder) else None

    def refuse_another_job(self, reason: str) -> None:
        """Raises UsageError if the weights here are not those that this job would have learned."""
        if other := [each for each in self._differences if each.option in _SHAPE_THE_WEIGHTS]:
            raise UsageError(
                f"{self._folder} holds the finished run of another job, and this one would only "
                f"report that run's model as its own.{_lines(other)}\n"
                f"Give a new --model-dir, or --mode=eval or --mode=export for that model. {reason}"
            )

    def warn_of_differences(self) -> None:
        found = self._differences
        if not self._options.trains:
            found = [each for each in found if each.option in _SHAPE_THE_WEIGHTS]
        if found:
            _logger.warning("This differs from the run in %s:%s", self._folder, _lines(found))

    def record(self, step: int, sidecars: Mapping[str, str]) -> None:
        """Writes this job's config, and keeps the one that it replaces."""
        path, text = os.path.join(self._folder, file.NAME), file.dump(self._options)
        if (earlier := files.read(path)) not in (None, text.encode()):
            folder = os.path.join(self._folder, file.EARLIER)
            number = sum(name.endswith(".yaml") for name in files.names_in(folder)) + 1
            files.replace(os.path.join(folder, f"{number}-until-step-{step}.yaml"), earlier or "")
        for name, content in sidecars.items():
            files.replace(os.path.join(self._folder, name), content)
        state_files.write(os.path.join(self._folder, _FINGERPRINTS), _FORMAT, self._fingerprints)
        files.replace(path, text)  # Last, as an evaluator waits for it.

    @functools.cached_property
    def _fingerprints(self) -> dict[str, str | None]:
        built = {k: x for k, x in self._inputs.items() if isinstance(x, BuiltInputFn)}
        return {name: input_fn.fingerprint() for name, input_fn in built.items()}

    @functools.cached_property
    def _differences(self) -> list[Difference]:
        return list(self._compare(self._stored)) if self._stored else []

    def _compare(self, stored: Options) -> Iterator[Difference]:
        known = state_files.read(os.path.join(self._folder, _FINGERPRINTS), _FORMAT) or {}
        # What the command built from its flags, a Python caller builds from no option.
        are_alike = len({bool(x.model or x.model_fn) for x in (stored, self._options)}) == 1
        for name, option in OPTIONS.items():
            was, now = getattr(stored, name), getattr(self._options, name)
            changed = f"{flag(name)} was {_shown(was)}, and is now {_shown(now)}"
            if known.get(name) and self._fingerprints.get(name):
                if known[name] != self._fingerprints[name]:
                    role = "training" if name == "train_data" else "evaluation"
                    yield Difference(
                        name, f"The {role} data has changed" if was == now else changed
                    )
            elif (
                not option.remembered
                or name in ("max_steps", "num_epochs")
                or (name in _OF_BUILDERS and not are_alike)
                or (name in _OF_THE_START and now == option.default)
            ):
                continue
            elif _resolved(was) != _resolved(now) if name in _DATA else was != now:
                yield Difference(name, changed)


def keeping_as_before(options: Options) -> Options:
    """Raises the default `keep_checkpoints` to what the run in the model directory has kept."""
    if not options.trains:
        return options
    stored = _options_of(options.model_dir)
    kept = stored.keep_checkpoints if stored else len(checkpoints.paths_in_index(options.model_dir))
    if kept <= options.keep_checkpoints and not (stored and kept == 0):
        return options
    say(f"Keeping {kept or 'all'} checkpoints as before, since --keep-checkpoints is not given")
    return dataclasses.replace(options, keep_checkpoints=kept)


def _options_of(folder: str) -> Options | None:
    values = file.of_run(folder)
    # With no mode to train in, no option needs another that the run's own mode did without.
    return Options(**values, mode="export") if values else None


def _resolved(data: str | None) -> str | None:
    return os.path.abspath(os.path.expanduser(data)) if data and local_path(data) else data


def _shown(value: Any) -> str:
    return "not set" if value is None else str(value).lower() if isinstance(value, bool) else value


def _lines(differences: list[Difference]) -> str:
    return "".join(f"\n  {each.text}." for each in differences)
