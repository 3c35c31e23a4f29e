"""Bounds the work of a script that calls its Estimator in a loop.

The calls from one place in the script are that place's rounds. A round is a repeat if its model and
its input_fn hold the same values as in an earlier round. A few rounds are measured. The others are
skipped: training only moves the global step on, and the rest return what they did before.
"""

from __future__ import annotations

import collections
import importlib
import inspect
import os
import time
import traceback
from typing import Any

import tensorflow.compat.v1 as tf

from . import plain_values
from .calls import stand_ins, training
from .record import Call

_io_ops = importlib.import_module("tensorflow.python.ops.gen_io_ops")

_MEASURED_REPEATS = (2, 10, 100)
_MOST_UNLIKE_ROUNDS = 5
_MOST_MODELS = 20
_MOST_SKIPPED = 1000


class Loops:
    """Decides which calls to measure, and stands in for the others."""

    def __init__(self) -> None:
        self._rounds: dict[Any, collections.Counter[str]] = {}
        self._latest: dict[Any, tuple[Call, Any]] = {}
        self._skipped = 0
        self._skipping_seconds = 0.0
        self._own_checkpoint: str | None = None

    def place_of(self, call: Call, estimator: Any, inputs: Any) -> Any:
        """Returns what names the call's place in the script. Notes its round, and if it is skipped.

        The new side skips the same calls as the old side.
        """
        frames = traceback.walk_stack(inspect.currentframe())
        place = (call.facts["name"], *((frame.f_code, line) for frame, line in frames))
        model = [stand_ins.model_fn_of(estimator), estimator._params, estimator.model_dir]
        model += [estimator.config.tf_random_seed, estimator._warm_start_settings]
        content = repr(plain_values.of_items({"model": model, "inputs": inputs}))
        rounds = self._rounds.setdefault(place, collections.Counter())
        rounds[content] += 1
        call.facts["round"] = rounds[content]
        if not call.is_old:
            is_skipped = call.old_facts["is_skipped"]
        elif rounds[content] == 1:
            is_skipped = len(rounds) > _MOST_UNLIKE_ROUNDS
        else:
            is_skipped = rounds[content] not in _MEASURED_REPEATS
        # Only a measured call can make a model's first checkpoint.
        can_skip = place in self._latest and bool(estimator.latest_checkpoint())
        call.facts["is_skipped"] = is_skipped and can_skip
        if call.is_old and not can_skip and len(rounds) > _MOST_MODELS:
            _end_before(call)
        return place

    def keep(self, place: Any, call: Call, result: Any) -> None:
        """Keeps a measured call and what it gave the script, for the rounds that are skipped."""
        self._latest[place] = call, result

    def skip(self, place: Any, call: Call, estimator: Any, given: dict[str, Any]) -> Any:
        """Returns the result of a skipped call, or ends a script that loops for too long."""
        self._skipped += 1
        is_too_long = self._skipping_seconds > call.settings.patience
        if call.is_old and (is_too_long or self._skipped > _MOST_SKIPPED):
            _end_before(call)
        began = time.monotonic()
        earlier, result = self._latest[place]
        if call.facts["name"] == "train":
            self._advance(call, earlier, estimator, given)
            result = estimator
        elif call.facts["name"] == "evaluate":
            call.facts["limit"] = given["steps"] and int(given["steps"])
            checkpoint = given["checkpoint_path"] or estimator.latest_checkpoint()
            result = {**result, "global_step": training.step_of(checkpoint)}
        self._skipping_seconds += time.monotonic() - began
        return result

    def _advance(self, call: Call, earlier: Call, estimator: Any, given: dict[str, Any]) -> None:
        """Saves the latest checkpoint again, at the step where this round would have ended."""
        latest = estimator.latest_checkpoint()
        start = training.step_of(latest)
        limit = training.step_limit(start, given, given["hooks"] or [])
        call.facts.update(start=start, limit=limit)
        if call.is_old:
            ends = [] if limit is None else [max(start, limit)]
            if earlier.facts["end"] != earlier.facts["limit"]:  # Its input or a hook ended it.
                ends.append(start + earlier.facts["end"] - earlier.facts["start"])
            call.facts["end"] = min(ends, default=start)
        end = call.old_facts.get("end", start)
        if latest and end > start:
            prefix = os.path.join(estimator.model_dir, f"model.ckpt-{end}")
            _copy_checkpoint(latest, prefix, end)
            tf.train.update_checkpoint_state(estimator.model_dir, prefix)
            if latest == self._own_checkpoint:
                tf.train.remove_checkpoint(latest)
            self._own_checkpoint = estimator.latest_checkpoint()


def _end_before(call: Call) -> None:
    call.record.facts["calls"].pop()
    call.record.end_script(is_endless=True)


def _copy_checkpoint(source: str, target: str, global_step: int) -> None:
    reader = tf.train.load_checkpoint(source)
    dtypes = reader.get_variable_to_dtype_map()
    values = {name: reader.get_tensor(name) for name in dtypes}
    values["global_step"] = global_step
    with tf.Graph().as_default(), tf.Session() as session:
        feeds = {tf.placeholder(dtypes[name]): values[name] for name in dtypes}
        save = _io_ops.save_v2(
            prefix=target,
            tensor_names=list(dtypes),
            shape_and_slices=[""] * len(dtypes),
            tensors=list(feeds),
        )
        session.run(save, feeds)
    if tf.io.gfile.exists(f"{source}.meta"):
        tf.io.gfile.copy(f"{source}.meta", f"{target}.meta", overwrite=True)
