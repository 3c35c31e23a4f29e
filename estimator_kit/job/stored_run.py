"""Compares a job with the run in its model directory, and records it there."""

import dataclasses
import functools
import logging
import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from estimator_kit.config import file
from estimator_kit.config.options import GROUPS, MODEL_GROUPS, OPTIONS, Options
from estimator_kit.config.options.data import InputOptions, SourceOptions
from estimator_kit.config.options.run import WarmStartOptions
from estimator_kit.config.services import tuning
from estimator_kit.console import say
from estimator_kit.contract.built import BuiltInputFn, sidecars_of
from estimator_kit.contract.calling import InputFn, name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag
from estimator_kit.filesystem import files, state_files
from estimator_kit.filesystem.locations import local_path
from estimator_kit.job import origin
from estimator_kit.job.job import Job
from estimator_kit.storage import checkpoints

_logger = logging.getLogger(__name__)

_FINGERPRINTS, _FORMAT = "fingerprints.json", 1
_DATA = ("train_data", "eval_data")
_BUILDER_OPTIONS = {
    name for x in (*MODEL_GROUPS, InputOptions, SourceOptions) for name in GROUPS[x]
}
# Leaving these out asks for nothing else.
_START_OPTIONS = {"seed", *GROUPS[WarmStartOptions]}
_LEAVE_WEIGHTS_ALONE = {
    "eval_data", "eval_input_fn", "top_k", "stage_devices", "cache", "data_format", "encoding",
    "decimal_mark", "skip_bad_records",
}  # fmt: skip
_AFFECT_WEIGHTS = {"train_batch_size", "params", *_START_OPTIONS, *_BUILDER_OPTIONS}
_AFFECT_WEIGHTS -= _LEAVE_WEIGHTS_ALONE
_ONE_FOR_EACH_TRIAL = (
    "Give each trial a model directory of its own: leave out --model-dir, and give the tuning job "
    "a new output location."
)


class Difference(NamedTuple):
    """An option that differs from the stored run's, and the sentence that says so."""

    option: str
    text: str


class StoredRun:
    """Holds what the model directory says of its run, and refuses a job that does not fit it."""

    def __init__(self, job: Job, inputs: tuple[InputFn | None, InputFn | None]) -> None:
        """`inputs` are the input_fns for training and for evaluation. Writes nothing."""
        self._options, self._folder = job.options, job.options.model_dir
        self._inputs = dict(zip(_DATA, inputs, strict=True))
        self._has_begun = bool(checkpoints.on_disk(self._folder))
        self._stored = _stored_options(self._folder) if self._has_begun else None
        self._model_fn = job.model_fn
        self._start_is_from_own_config = job.start_is_from_own_config
        self._trial = tuning.trial()
        self._recorded = self._read_fingerprints() if self._has_begun else {}
        self._has_warned = False

    def refuse_a_shared_directory(self) -> None:
        """Raises UsageError if two jobs have come to one directory without anyone choosing so."""
        self.refuse_another_trial()
        if not self._options.trains:
            return
        # Each tuning job numbers its trials from 1, and its trial 1 has other settings.
        owner = self._recorded.get("trial"), self._recorded.get("tuning_job")
        is_new_here = self._trial and owner != (self._trial, tuning.job())
        if is_new_here and (other := self._differences_in(_AFFECT_WEIGHTS)):
            raise UsageError(
                f"{self._folder} holds another job's run, which tuning trial {self._trial} would "
                f"resume.{_lines(other)}\n{_ONE_FOR_EACH_TRIAL}"
            )
        if self._folder == Options.model_dir and (other := self._other_training_data()):
            raise UsageError(
                f"The default model directory, {self._folder}, holds a run on other training "
                f"data.{_lines(other)}\nGive this run a --model-dir of its own. To start it from "
                f"that run's weights, add --init-checkpoint={self._folder}."
            )

    def refuse_another_trial(self) -> None:
        """Raises UsageError if another tuning trial has recorded its run here.

        It reads the file anew, as no lock keeps two trials that start together out of a bucket.
        """
        owner = self._read_fingerprints().get("trial") if self._trial else None
        if owner not in (None, self._trial):
            raise UsageError(
                f"{self._folder} holds the run of tuning trial {owner}, and this is trial "
                f"{self._trial}. {_ONE_FOR_EACH_TRIAL}"
            )

    def refuse_another_start(self, was_cut_off: bool) -> None:
        """Raises UsageError if the job names weights to start from that the run here did not."""
        is_remembered = self._stored and not self._differences_in({*_START_OPTIONS, "pretrained"})
        if self._has_begun and (self._options.trains or not is_remembered):
            began = self._origin
            if self._start_is_from_own_config:  # It only repeats where the run began.
                began = began.with_content_from(self._asked_origin)
            origin.check_same(began, self._asked_origin, self._folder, was_cut_off)

    def refuse_another_job(self, reason: str) -> None:
        """Raises UsageError if the weights here are not those that this job would have learned."""
        if other := self._differences_in(_AFFECT_WEIGHTS):
            raise UsageError(
                f"{self._folder} holds the finished run of another job, and this one would only "
                f"report that run's model as its own.{_lines(other)}\n"
                f"Give a new --model-dir, or --mode=eval or --mode=export for that model. {reason}"
            )

    def warn_of_differences(self) -> None:
        """Lists what differs from the stored run, once."""
        trains = self._options.trains
        found = self._differences if trains else self._differences_in(_AFFECT_WEIGHTS)
        if found and not self._has_warned:
            _logger.warning("This differs from the run in %s:%s", self._folder, _lines(found))
        self._has_warned = True

    def record(self, step: int, sidecars: Mapping[str, str]) -> None:
        """Writes this job's config, and keeps the one that it replaces."""
        self.refuse_another_trial()
        fingerprints = {
            **self._fingerprints,
            "labels": self._label_digests,
            "train_input_name": self._train_input_name(),
            "origin": dataclasses.asdict(self._origin.with_names_from(self._asked_origin)),
            "trial": self._trial or self._recorded.get("trial"),
            "tuning_job": tuning.job() if self._trial else self._recorded.get("tuning_job"),
        }
        path = os.path.join(self._folder, file.NAME)
        text = file.dump(self._options)
        earlier = files.read(path)
        if earlier is not None and earlier != text.encode():
            folder = os.path.join(self._folder, file.EARLIER)
            number = sum(name.endswith(".yaml") for name in files.names_in(folder)) + 1
            files.replace(os.path.join(folder, f"{number}-until-step-{step}.yaml"), earlier)
        for name, content in sidecars.items():
            files.replace(os.path.join(self._folder, name), content)
        state_files.write(os.path.join(self._folder, _FINGERPRINTS), _FORMAT, fingerprints)
        files.replace(path, text)  # Last, as an evaluator waits for it.

    def _read_fingerprints(self) -> dict[str, Any]:
        return state_files.read(os.path.join(self._folder, _FINGERPRINTS), _FORMAT) or {}

    @functools.cached_property
    def _asked_origin(self) -> origin.Origin:
        return origin.asked_for(self._options, sidecars_of(self._model_fn))

    @functools.cached_property
    def _origin(self) -> origin.Origin:
        if not self._has_begun:
            return self._asked_origin
        if recorded := self._recorded.get("origin"):
            return origin.Origin.from_json(recorded)
        return origin.from_configs(self._folder)

    def _train_input_name(self) -> str | None:
        """Returns the name of training data that has no digest, such as a user's input_fn."""
        train_fn = self._inputs["train_data"]
        if train_fn is None or self._fingerprints.get("train_data"):
            return None
        return train_fn.source.name if isinstance(train_fn, BuiltInputFn) else name_of(train_fn)

    def _other_training_data(self) -> list[Difference]:
        found = self._differences_in({"train_data", "input_fn"})
        was, now = self._recorded.get("train_input_name"), self._train_input_name()
        if not found and (was or self._recorded.get("train_data")) and was != now:
            return [Difference("train_data", "The training input has changed")]
        return found

    def _differences_in(self, names: Collection[str]) -> list[Difference]:
        return [each for each in self._differences if each.option in names]

    @functools.cached_property
    def _fingerprints(self) -> dict[str, str | None]:
        built = {k: x for k, x in self._inputs.items() if isinstance(x, BuiltInputFn)}
        return {name: input_fn.fingerprint() for name, input_fn in built.items()}

    @functools.cached_property
    def _label_digests(self) -> dict[str, str | None]:
        built = {k: x for k, x in self._inputs.items() if isinstance(x, BuiltInputFn)}
        return {name: input_fn.label_digest() for name, input_fn in built.items()}

    def _has_other_labels(self, name: str) -> bool:
        """Returns whether the labels are known to differ. Older runs have no digest of them."""
        was, now = self._recorded.get("labels", {}).get(name), self._label_digests.get(name)
        return bool(was and now) and was != now

    @functools.cached_property
    def _differences(self) -> list[Difference]:
        return list(self._compare(self._stored)) if self._stored else []

    def _compare(self, stored: Options) -> Iterator[Difference]:
        for name in OPTIONS:
            was, now = getattr(stored, name), getattr(self._options, name)
            text = f"{flag(name)} was {_shown(was)}, and is now {_shown(now)}"
            if self._recorded.get(name) and self._fingerprints.get(name):
                # Data goes by its content, where that is known.
                has_other_content = self._recorded[name] != self._fingerprints[name]
                differs = has_other_content or self._has_other_labels(name)
                if was == now:
                    role = "training" if name == "train_data" else "evaluation"
                    text = f"The {role} data has changed"
            elif not self._is_compared(name, stored):
                differs = False
            elif name in _DATA:
                differs = _resolved(was) != _resolved(now)
            else:
                differs = was != now
            if differs:
                yield Difference(name, text)

    def _is_compared(self, name: str, stored: Options) -> bool:
        """Returns whether another value of this option counts as a difference."""
        option = OPTIONS[name]
        # A run keeps its labels' scale, whatever the flag says.
        if not option.remembered or name in ("max_steps", "num_epochs", "scale_labels"):
            return False
        # What the command built from its flags, a Python caller builds from no option.
        if name in _BUILDER_OPTIONS and _names_a_model(stored) != _names_a_model(self._options):
            return False
        return not (name in _START_OPTIONS and getattr(self._options, name) == option.default)


def with_stored_keep_checkpoints(options: Options) -> Options:
    """Raises the default `keep_checkpoints` to what the run in the model directory has kept."""
    if not options.trains:
        return options
    stored = _stored_options(options.model_dir)
    kept = stored.keep_checkpoints if stored else len(checkpoints.paths_in_index(options.model_dir))
    kept_all = stored is not None and kept == 0
    if kept <= options.keep_checkpoints and not kept_all:
        return options
    say(f"Keeping {kept or 'all'} checkpoints as before, since --keep-checkpoints is not given")
    return dataclasses.replace(options, keep_checkpoints=kept)


def _stored_options(folder: str) -> Options | None:
    values = file.load_from_run(folder)
    # With no mode to train in, no option needs another that the run's own mode did without.
    return Options(**values, mode="export") if values else None


def _resolved(data: str | None) -> str | None:
    return os.path.abspath(os.path.expanduser(data)) if data and local_path(data) else data


def _names_a_model(options: Options) -> bool:
    return bool(options.model or options.model_fn)


def _shown(value: Any) -> str:
    if value is None:
        return "not set"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _lines(differences: list[Difference]) -> str:
    return "".join(f"\n  {each.text}." for each in differences)
