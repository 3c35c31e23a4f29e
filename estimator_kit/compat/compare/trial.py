"""Takes one side's measurements: its inputs, training steps, metrics and predictions.

Both sides use the old side's starting weights and batches. Arrays go into the side's folder, and
the rest into the outcome, whose keys `estimator_kit.comparison.outcome` describes.
"""

from __future__ import annotations

import itertools
import json
import os
import tempfile
import traceback
from typing import Any, Callable, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from . import arrays, batches, draws, read_order, rounding, seeding, stand_ins
from .side_settings import SideSettings

OUTCOME = "outcome.json"
_HOOKS = ("training_hooks", "training_chief_hooks", "evaluation_hooks", "prediction_hooks")


class Input(NamedTuple):
    """The input_fn and the hooks that the script gave for one mode."""

    function: Any
    hooks: Any


class _Recorded(BaseException):
    """Ends an Estimator's call before its first step."""


class Trial:
    """Runs copies of the script's Estimator for a few steps in each mode, and records results.

    `inputs` holds the script's own, by mode, with that of its first call first.
    """

    def __init__(
        self,
        settings: SideSettings,
        estimator: Any,
        inputs: dict[str, Input],
        checkpoint: str | None,
    ) -> None:
        self._settings = settings
        self._estimator = estimator
        self._inputs = inputs
        self._spec: Any = None  # The EstimatorSpec that was built last.
        self._outcome: dict[str, Any] = {"inputs": {}, "draws": {}, "errors": {}, "done": []}
        self._is_old = settings.folder == settings.old_folder
        if self._is_old:
            self._old_outcome = self._outcome
            self._checkpoint = checkpoint
        else:
            with open(os.path.join(settings.old_folder, OUTCOME)) as file:
                self._old_outcome = json.load(file)
            self._checkpoint = self._old_outcome["checkpoint_location"]

    def run(self) -> dict[str, Any]:
        """Records the inputs, then trains, evaluates and predicts on them. Returns the outcome."""
        first = next(iter(self._inputs))
        for mode in self._inputs:
            self._attempt(f"{mode} input", self._record, mode, mode == first)
        start = self._checkpoint or os.path.join(self._settings.old_folder, "start", "weights")
        trained = start
        if first == "train" and self._can_replay(first):
            self._attempt("train", self._train, start)
            # Untrained weights may be all zeros, which would hide most differences.
            if not self._checkpoint and "train" in self._old_outcome["done"]:
                trained = os.path.join(self._settings.old_folder, "trained", "weights")
        input_mode = "eval" if self._can_replay("eval") else first
        if self._can_replay(input_mode):
            if first != "infer":
                self._attempt("eval", self._evaluate, input_mode, trained)
            self._attempt("infer", self._predict, input_mode, trained)
        return self._outcome

    def _can_replay(self, mode: str) -> bool:
        return mode in self._inputs and f"{mode} input" in self._old_outcome["done"]

    def _attempt(self, name: str, work: Callable[..., None], *arguments: Any) -> None:
        """Runs one part, and notes its success or its error. Skips what the old side did not do."""
        if not self._is_old and name not in self._old_outcome["done"]:
            return
        try:
            work(*arguments)
            self._outcome["done"].append(name)
        except Exception as error:
            traceback.print_exc()
            self._outcome["errors"][name] = [type(error).__name__, str(error)]

    def _record(self, mode: str, is_first: bool) -> None:
        """Stores a mode's first batches. For the first call, it also notes the variables.

        It starts as the script's call would, with its warm start and its hooks. The old side saves
        the initial weights here.
        """
        found: dict[str, Any] = {}
        tensors: dict[str, Any] = {}

        def note_batch(features: Any, labels: Any) -> None:
            tensors.update(batches.tensors_of(features, labels))
            found["chance"] = batches.source_of_randomness(tf.get_default_graph())
            found["tensors"] = {name: _dtype_and_shape(x) for name, x in tensors.items()}

        def take(session: Any) -> None:
            if is_first and self._is_old and not self._checkpoint:
                self._save(session, "start")
            found["count"] = 0
            try:
                for number in range(self._settings.steps):
                    batch = batches.next_batch(session, tensors, script_hooks)
                    self._write(f"{mode}-batch-{number}", batch)
                    found["count"] += 1
            except tf.errors.OutOfRangeError:
                if not found["count"]:
                    raise ValueError("The input has no batch.") from None

        def note_variables() -> None:
            if is_first:
                self._outcome["variables"] = {
                    k: _dtype_and_shape(x) for k, x in _variables().items()
                }

        seeding.seed()
        estimator = self._stand_in(mode, self._checkpoint, note_batch)
        given = self._inputs[mode]
        script_hooks = stand_ins.needed_hooks(given.hooks)
        hooks = [*script_hooks, _Recorder(note_variables, take)]
        try:
            if mode == "infer":
                next(estimator.predict(given.function, hooks=hooks))
            else:
                call = estimator.train if mode == "train" else estimator.evaluate
                call(given.function, steps=1, hooks=hooks)
        except _Recorded:
            self._outcome["inputs"][mode] = found

    def _train(self, checkpoint: str) -> None:
        """Trains on the recorded batches, and stores the loss and all variables after each step."""
        self._outcome.update(losses=[], noisy=[])

        def note(session: Any, loss: Any) -> None:
            self._outcome["losses"].append(float(loss))
            name = f"step-{len(self._outcome['losses'])}"
            values = session.run(_variables(session.graph))
            self._undo_noise(session, values, f"{self._settings.old_folder}/{name}.npz")
            self._write(name, values)

        def end(session: Any) -> None:
            if self._is_old and not self._checkpoint:
                self._save(session, "trained")

        hooks = [*stand_ins.needed_hooks(self._inputs["train"].hooks), _Watcher(note, end)]
        estimator = self._stand_in("train", checkpoint)
        input_fn = self._replaying_input_fn("train", with_labels=True)
        estimator.train(input_fn, steps=self._batch_count("train"), hooks=hooks)

    def _undo_noise(self, session: Any, values: dict[str, Any], old_file: str) -> None:
        """Takes the old side's values for the weights that only rounding has moved apart."""
        if os.path.exists(old_file):
            old = dict(arrays.read(old_file))
            for name, mask in rounding.find_noisy_weights(old, values, self._settings.tolerance):
                values[name] = np.where(mask, old[name], values[name])
                _variables(session.graph)[name].load(values[name], session)
                self._outcome["noisy"].append(name)

    def _evaluate(self, input_mode: str, checkpoint: str) -> None:
        metrics = self._stand_in(input_mode, checkpoint).evaluate(
            self._replaying_input_fn(input_mode, with_labels=True),
            steps=self._batch_count(input_mode),
            hooks=self._hooks_for("eval", input_mode),
        )
        # A serialized summary cannot be held to a tolerance.
        self._write("metrics", {k: x for k, x in metrics.items() if not isinstance(x, bytes)})

    def _predict(self, input_mode: str, checkpoint: str) -> None:
        made = self._stand_in(input_mode, checkpoint).predict(
            self._replaying_input_fn(input_mode, with_labels=False),
            hooks=self._hooks_for("infer", input_mode),
            yield_single_examples=False,
        )
        found: dict[str, Any] = {}
        for number, batch in enumerate(itertools.islice(made, self._batch_count(input_mode)), 1):
            named = batch if isinstance(batch, dict) else {"output": batch}
            found.update((f"{name} in batch {number}", value) for name, value in named.items())
        made.close()
        self._write("predictions", found)

    def _hooks_for(self, mode: str, input_mode: str) -> list[Any]:
        """Returns the script's hooks, but none where the input is borrowed from another mode.

        That mode's hooks may fetch or feed what this graph lacks.
        """
        return stand_ins.needed_hooks(self._inputs[mode].hooks) if mode == input_mode else []

    def _batch_count(self, mode: str) -> int:
        return self._old_outcome["inputs"][mode]["count"]

    def _replaying_input_fn(self, mode: str, with_labels: bool) -> Any:
        paths = (
            f"{self._settings.old_folder}/{mode}-batch-{x}.npz"
            for x in range(self._batch_count(mode))
        )
        recorded = [dict(arrays.read(path)) for path in paths]

        def input_fn(params: Any, config: Any) -> Any:
            # The model_fn and the hooks may need what the script's input_fn adds to the graph.
            made = stand_ins.call_with_accepted(
                self._inputs[mode].function, mode=mode, params=params, config=config
            )
            context = _item(params, "context") if self._settings.tpu else None
            if context and context._internal_ctx.is_running_on_cpu():
                context = None
            return batches.replay(made, recorded, with_labels, context)

        return input_fn

    def _stand_in(
        self,
        input_mode: str,
        checkpoint: str | None,
        on_batch: Callable[[Any, Any], None] | None = None,
    ) -> Any:
        """Returns a copy of the script's Estimator that starts from `checkpoint`.

        `on_batch` is called with the features and labels. With it, the copy serves only for
        recording: it runs without the TPU, and keeps its random ops.
        """
        own = stand_ins.model_fn_of(self._estimator)

        def model_fn(features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
            given = {"features": features, "labels": labels, "params": params, "config": config}
            seeding.seed()
            if on_batch:
                on_batch(features, labels)
                return _adapted_spec(stand_ins.call_with_accepted(own, mode=mode, **given))
            whole = self._old_outcome["draws"].get(mode) if draws.replicas() else None
            self._outcome["replicas"] = draws.replicas() or self._outcome.get("replicas", 1)
            with draws.replaced(whole) as drawn:
                self._outcome["draws"][mode] = drawn
                return _adapted_spec(stand_ins.call_with_accepted(own, mode=mode, **given))

        folder = tempfile.mkdtemp(dir=self._settings.folder)
        if checkpoint:
            tf.train.update_checkpoint_state(folder, checkpoint)
        tpu = None if on_batch else self._settings.tpu
        made = stand_ins.make(
            self._estimator, model_fn, folder, input_mode, tpu, warm_starts=not checkpoint
        )
        build = made._call_model_fn

        def keep_the_spec(*args: Any, **kwargs: Any) -> Any:
            self._spec = build(*args, **kwargs)
            return self._spec

        made._call_model_fn = keep_the_spec
        return made

    def _save(self, session: Any, name: str) -> None:
        saver = self._spec.scaffold.saver or session.graph.get_collection(tf.GraphKeys.SAVERS)[0]
        saver.set_last_checkpoints_with_time([])  # Or it might prune the one that it restored.
        os.mkdir(os.path.join(self._settings.folder, name))
        saver.save(
            session, os.path.join(self._settings.folder, name, "weights"), write_meta_graph=False
        )

    def _write(self, name: str, values: Any) -> None:
        arrays.write(os.path.join(self._settings.folder, f"{name}.npz"), values)


class _Recorder(tf.train.SessionRunHook):
    """Calls `begin` when the graph is built and `take` with the new session, then ends the call."""

    def __init__(self, begin: Callable[[], None], take: Callable[[Any], None]) -> None:
        self._begin = begin
        self._take = take

    def begin(self) -> None:
        self._begin()

    def after_create_session(self, session: Any, coord: Any) -> None:
        try:
            self._take(session)
        finally:
            coord.request_stop()
            session.close()
        raise _Recorded


class _Watcher(tf.train.SessionRunHook):
    """Calls `note` with the session and the loss after each step, and `end` after the last."""

    def __init__(self, note: Callable[[Any, Any], None], end: Callable[[Any], None]) -> None:
        self._note = note
        self._end = end

    def before_run(self, run_context: Any) -> Any:
        _, loss = run_context.original_args.fetches
        return tf.train.SessionRunArgs(loss)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self._note(run_context.session, run_values.results)

    def end(self, session: Any) -> None:
        self._end(session)


def _adapted_spec(spec: Any) -> Any:
    """Returns a model_fn's spec without needless hooks, and with comparable results.

    On a TPU the loss becomes the mean over the cores. Elsewhere, a step's reads precede its writes.
    """
    hooks = {name: getattr(spec, name, None) for name in _HOOKS}
    changes: dict[str, Any] = {k: tuple(stand_ins.needed_hooks(x)) for k, x in hooks.items() if x}
    if draws.replicas() and getattr(spec, "loss", None) is not None:
        # TPUEstimator would report the first core's alone.
        changes["loss"] = tf.tpu.cross_replica_sum(spec.loss) / draws.replicas()
    elif getattr(spec, "train_op", None) is not None and spec.mode == "train":
        read_order.put_reads_before_writes(
            map(tf.get_default_graph().as_graph_element, [spec.train_op, spec.loss])
        )
    return spec._replace(**changes) if changes else spec


def _variables(graph: Any = None) -> dict[str, Any]:
    every = (graph or tf.get_default_graph()).get_collection(tf.GraphKeys.GLOBAL_VARIABLES)
    return {each.name.rpartition(":")[0]: each for each in every}


def _dtype_and_shape(tensor: Any) -> list[Any]:
    shape = tensor.shape
    return [tensor.dtype.base_dtype.name, None if shape.rank is None else shape.as_list()]


def _item(params: Any, name: str) -> Any:
    return params[name] if isinstance(params, dict) else getattr(params, name)
