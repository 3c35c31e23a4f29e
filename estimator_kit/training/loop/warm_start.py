"""Starts a new run from the weights of another."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.driver import savers
from estimator_kit.config.options.run import WarmStartOptions
from estimator_kit.console import say
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import AVERAGE
from estimator_kit.contract.wording import flag, listing
from estimator_kit.pretrained import weights
from estimator_kit.pretrained.model import names_by_variable
from estimator_kit.storage import checkpoints, optimizer_state
from estimator_kit.storage.matching import is_label_scale

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_STEP = "global_step"


class WarmStart(tf.compat.v1.train.SessionRunHook):
    """Loads the weights of `--init-checkpoint` into a new session.

    It does so in `after_create_session`, and so must come before hooks that read a variable.
    """

    def __init__(self, options: WarmStartOptions) -> None:
        self._options = options
        self._weights = _open_weights(str(options.init_checkpoint))
        self._path = self._weights.path
        renamed = _renamed(self._weights.names, options.init_rename or ())
        self._sources = {name: renamed[x] for name, x in names_by_variable(renamed).items()}
        """The checkpoint's name for each name that a variable of the model may have."""
        self._variables: Mapping[str, Any] = {}
        self._loaded: list[str] = []
        self._unscaled: list[str] = []
        """The label scales that must change nothing, as the loaded weights have learned none."""

    @override
    def begin(self) -> None:
        """Chooses the variables to load, and lists them."""
        self._variables = savers.by_saved_name(_v1.global_variables())
        offered = self._weights_and_state_asked_for()
        included = _matching(offered, self._options, "init_include") or set(offered)
        included -= _matching(offered, self._options, "init_exclude")
        if self._options.init_step:
            included.add(_STEP)
        skipped = {name: self._reason_to_skip(name, included) for name in offered}
        self._loaded = [name for name in offered if not skipped[name]]
        if not set(self._loaded) - {_STEP}:
            raise UsageError(
                f"--init-checkpoint: no variable of {self._path} fits the model. It has "
                f"{listing(sorted(self._weights.names), 6)}, and the model {listing(offered, 6)}. "
                "Check the path, the shapes, and --init-rename=OLD=NEW."
            )
        self._follow_the_last_layer()
        self._report({name: reason for name, reason in skipped.items() if reason}, included)

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        for name in self._unscaled:
            for variable, _ in self._variables[name].parts:
                variable.load(np.repeat([[0], [1]], variable.shape[1], axis=1), session)
        for name in sorted(self._loaded, key=self._sources.__getitem__):  # As in the file.
            value = self._weights.value(self._sources[name], name)
            targets, average = [name], name + AVERAGE
            # An average of the random weights would spoil the first evaluations.
            if average in self._variables and average not in self._loaded:
                targets.append(average)
            for target in targets:
                for variable, part in self._variables[target].parts:
                    variable.load(value[part] if part else value, session)

    def _follow_the_last_layer(self) -> None:
        """Loads a regression's scale with the last layer, whose outputs that scales."""
        kernel_and_bias = savers.by_saved_name(_v1.trainable_variables()[-2:])
        if not set(kernel_and_bias) <= set(self._loaded):
            return
        own, stored = (set(filter(is_label_scale, x)) for x in (self._variables, self._sources))
        if stored - own:
            raise UsageError(
                f"--init-checkpoint: {self._path} has learned scaled labels, and this model has "
                "none. Give --scale-labels=true, or in Python give Regression a mean and a "
                "deviation. Or name the last layer in --init-exclude."
            )
        self._loaded += sorted(stored)
        self._unscaled = sorted(own - stored)

    def _weights_and_state_asked_for(self) -> list[str]:
        """Returns the model's weights, with the step and the optimizer's state if asked for."""
        trained = set(savers.by_saved_name(_v1.trainable_variables()))

        def is_offered(name: str) -> bool:
            if name == _STEP:
                return self._options.init_step
            if is_label_scale(name):
                return False
            return name in trained or self._options.init_slots or not _is_slot(name, trained)

        return list(filter(is_offered, self._variables))

    def _reason_to_skip(self, name: str, included: set[str]) -> str | None:
        if name not in included:
            return "left out by the rules"
        if name not in self._sources:
            return "not in the checkpoint"
        saved = self._weights.shape(self._sources[name], name)
        wanted = self._variables[name].shape
        return None if wanted in (None, saved) else f"{saved} in the checkpoint, and {wanted} here"

    def _report(self, skipped: Mapping[str, str], included: set[str]) -> None:
        lines = [
            f"Warm start from {self._path}: {len(self._loaded)} loaded, {len(skipped)} skipped"
        ]
        for name in self._loaded:
            source = self._sources[name]
            lines.append(f"  loaded  {name}" + (f" from {source}" if source != name else ""))
        lines += [f"  skipped {name}: {reason}" for name, reason in skipped.items()]
        say("\n".join(lines))
        if unforeseen := [name for name in skipped if name in included]:
            _logger.warning(
                "%s keep their initial values, as the checkpoint has nothing that fits. "
                "If that is meant, name them in --init-exclude.",
                listing(unforeseen, 6),
            )


def _open_weights(place: str) -> weights.Weights:
    path = os.path.expanduser(place)
    if path.endswith(weights.SUFFIX) and not tf.io.gfile.isdir(path):
        if not tf.io.gfile.exists(path):
            raise UsageError(f"--init-checkpoint: there is no file {place}. Check the path.")
        return weights.Safetensors([path])
    is_folder_without_checkpoints = tf.io.gfile.isdir(path) and not checkpoints.on_disk(path)
    if is_folder_without_checkpoints and (found := weights.safetensors_in(path)):
        return found
    path = checkpoints.from_path(place, "--init-checkpoint").path
    return weights.CheckpointWeights(path, checkpoints.reader(path))


def _is_slot(name: str, trained: set[str]) -> bool:
    return optimizer_state.is_counter_or_setting(name) or any(optimizer_state.owners(name, trained))


def _matching(names: list[str], options: WarmStartOptions, rule: str) -> set[str]:
    """Returns the names that any pattern of the option `rule` matches."""
    found: set[str] = set()
    for pattern in getattr(options, rule) or ():
        found.update(_search(pattern, names, flag(rule), "the model"))
    return found


def _renamed(saved: Iterable[str], rules: Iterable[str]) -> dict[str, str]:
    """Returns the checkpoint's name for each new name. A renamed one wins over one that is not."""
    current = {name: name for name in sorted(saved)}
    for rule in rules:
        old, equals, new = rule.rpartition("=")
        if not equals or not old:
            raise UsageError(f"--init-rename takes OLD=NEW, such as bert/=encoder/, not {rule!r}.")
        _search(old, list(current.values()), "--init-rename", "the checkpoint")
        try:
            current = {name: re.sub(old, new, now, count=1) for name, now in current.items()}
        except (re.error, IndexError) as error:
            raise UsageError(f"--init-rename: {new!r} is no replacement: {error}.") from None
    changed: dict[str, str] = {}
    for name, now in current.items():
        if now == name:
            continue
        if now in changed:
            raise UsageError(f"--init-rename turns both {changed[now]} and {name} into {now}.")
        changed[now] = name
    unchanged = {name: name for name, now in current.items() if now == name}
    return unchanged | changed


def _search(pattern: str, names: list[str], rule: str, owner: str) -> list[str]:
    """Returns the names that a pattern matches, or raises UsageError if there are none."""
    try:
        found = list(filter(re.compile(pattern).search, names))
    except re.error as error:
        raise UsageError(f"{rule}: {pattern!r} is no regular expression: {error}.") from None
    if not found:
        raise UsageError(f"{rule}: {pattern!r} matches no variable of {owner}: {listing(names)}.")
    return found
