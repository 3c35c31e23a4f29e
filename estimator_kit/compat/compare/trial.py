"""Takes one side's measurements. The old side's starting weights and batches serve both."""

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

OUTCOME = "outcome.json"
_HOOKS = ("training_hooks", "training_chief_hooks", "evaluation_hooks", "prediction_hooks")


class Input(NamedTuple):
    function: Any
    hooks: Any


class _Recorded(BaseException):
    """Ends an Estimator's call before its first step."""


class Trial:
    def __init__(
        self, settings: dict[str, Any], estimator: Any, inputs: dict[str, Input], checkpoint: Any
    ) -> None:
        self._estimator, self._inputs, self._checkpoint = estimator, inputs, checkpoint
        self._folder, self._old_folder = settings["folder"], settings["old_folder"]
        self._steps, self._tpu = settings["steps"], settings["tpu"]
        self._tolerance = settings["tolerance"]
        self._found: dict[str, Any] = {"inputs": {}, "draws": {}, "errors": {}, "done": []}
        self._is_old, self._old = self._folder == self._old_folder, self._found
        if not self._is_old:
            with open(os.path.join(self._old_folder, OUTCOME)) as file:
                self._old = json.load(file)
            self._checkpoint = self._old["checkpoint_location"]

    def run(self) -> dict[str, Any]:
        first = next(iter(self._inputs))
        for mode in self._inputs:
            self._attempt(f"{mode} input", self._record, mode, mode == first)
        start = self._checkpoint or os.path.join(self._old_folder, "start", "weights")
        trained = start
        if first == "train" and self._can_play(first):
            self._attempt("train", self._train, start)
            # Untrained weights may be all zeros, which would hide most differences.
            if not self._checkpoint and "train" in self._old["done"]:
                trained = os.path.join(self._old_folder, "trained", "weights")
        source = "eval" if self._can_play("eval") else first
        if self._can_play(source):
            if first != "infer":
                self._attempt("eval", self._evaluate, source, trained)
            self._attempt("infer", self._predict, source, trained)
        return self._found

    def _can_play(self, mode: str) -> bool:
        return mode in self._inputs and f"{mode} input" in self._old["done"]

    def _attempt(self, name: str, work: Callable[..., None], *arguments: Any) -> None:
        if self._is_old or name in self._old["done"]:
            try:
                work(*arguments)
                self._found["done"].append(name)
            except Exception as error:
                traceback.print_exc()
                self._found["errors"][name] = [type(error).__name__, str(error)]

    def _record(self, mode: str, is_first: bool) -> None:
        """Starts as the script's call would, with its warm start and its hooks."""
        found: dict[str, Any] = {}
        tensors: dict[str, Any] = {}

        def look(features: Any, labels: Any) -> None:
            tensors.update(batches.tensors_of(features, labels))
            found["chance"] = batches.source_of_randomness(tf.get_default_graph())
            found["tensors"] = {name: _described(x) for name, x in tensors.items()}

        def take(session: Any) -> None:
            if is_first and self._is_old and not self._checkpoint:
                self._save(session, "start")
            found["count"] = 0
            try:
                for number in range(self._steps):
                    self._write(f"{mode}-batch-{number}", batches.next_batch(session, tensors, own))
                    found["count"] += 1
            except tf.errors.OutOfRangeError:
                if not found["count"]:
                    raise ValueError("The input has no batch.") from None

        def note_variables() -> None:
            if is_first:
                self._found["variables"] = {k: _described(x) for k, x in _variables().items()}

        seeding.seed()
        estimator = self._stand_in(mode, self._checkpoint, look)
        given = self._inputs[mode]
        own = stand_ins.needed_hooks(given.hooks)
        hooks = [*own, _Recorder(note_variables, take)]
        try:
            if mode == "infer":
                next(estimator.predict(given.function, hooks=hooks))
            else:
                call = estimator.train if mode == "train" else estimator.evaluate
                call(given.function, steps=1, hooks=hooks)
        except _Recorded:
            self._found["inputs"][mode] = found

    def _train(self, checkpoint: str) -> None:
        self._found.update(losses=[], noisy=[])

        def note(session: Any, loss: Any) -> None:
            self._found["losses"].append(float(loss))
            name = f"step-{len(self._found['losses'])}"
            values = session.run(_variables(session.graph))
            self._undo_noise(session, values, f"{self._old_folder}/{name}.npz")
            self._write(name, values)

        def end(session: Any) -> None:
            if self._is_old and not self._checkpoint:
                self._save(session, "trained")

        hooks = [*stand_ins.needed_hooks(self._inputs["train"].hooks), _Watcher(note, end)]
        estimator = self._stand_in("train", checkpoint)
        estimator.train(self._played("train", True), steps=self._count("train"), hooks=hooks)

    def _undo_noise(self, session: Any, values: dict[str, Any], of_old_side: str) -> None:
        if os.path.exists(of_old_side):
            old = dict(arrays.read(of_old_side))
            for name, mask in rounding.find_noisy_weights(old, values, self._tolerance):
                values[name] = np.where(mask, old[name], values[name])
                _variables(session.graph)[name].load(values[name], session)
                self._found["noisy"].append(name)

    def _evaluate(self, source: str, checkpoint: str) -> None:
        metrics = self._stand_in(source, checkpoint).evaluate(
            self._played(source, True), self._count(source), self._hooks_for("eval", source)
        )
        # A serialized summary cannot be held to a tolerance.
        self._write("metrics", {k: x for k, x in metrics.items() if not isinstance(x, bytes)})

    def _predict(self, source: str, checkpoint: str) -> None:
        made = self._stand_in(source, checkpoint).predict(
            self._played(source, False), None, self._hooks_for("infer", source), None, False
        )
        found: dict[str, Any] = {}
        for number, batch in enumerate(itertools.islice(made, self._count(source)), 1):
            named = batch if isinstance(batch, dict) else {"output": batch}
            found.update((f"{name} in batch {number}", value) for name, value in named.items())
        made.close()
        self._write("predictions", found)

    def _hooks_for(self, mode: str, source: str) -> list[Any]:
        """Those of another mode may fetch or feed what this graph lacks."""
        return stand_ins.needed_hooks(self._inputs[source].hooks) if mode == source else []

    def _count(self, mode: str) -> int:
        return self._old["inputs"][mode]["count"]

    def _played(self, mode: str, with_labels: bool) -> Any:
        paths = (f"{self._old_folder}/{mode}-batch-{x}.npz" for x in range(self._count(mode)))
        recorded = [dict(arrays.read(path)) for path in paths]

        def input_fn(params: Any, config: Any) -> Any:
            # The model_fn and the hooks may need what it adds to the graph.
            made = stand_ins.call_with_accepted(
                self._inputs[mode].function, mode=mode, params=params, config=config
            )
            context = _item(params, "context") if self._tpu else None
            is_on_tpu = context and not context._internal_ctx.is_running_on_cpu()
            return batches.replay(made, recorded, with_labels, context if is_on_tpu else None)

        return input_fn

    def _stand_in(self, input_mode: str, checkpoint: Any, look: Any = None) -> Any:
        """With `look`, which gets the batch, it is on a CPU and draws as usual."""
        own = stand_ins.model_fn_of(self._estimator)

        def model_fn(features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
            given = {"features": features, "labels": labels, "params": params, "config": config}
            seeding.seed()
            if look:
                look(features, labels)
                return _adapted(stand_ins.call_with_accepted(own, mode=mode, **given))
            whole = self._old["draws"].get(mode) if draws.replicas() else None
            self._found["replicas"] = draws.replicas() or self._found.get("replicas", 1)
            with draws.replaced(whole) as self._found["draws"][mode]:
                return _adapted(stand_ins.call_with_accepted(own, mode=mode, **given))

        folder = tempfile.mkdtemp(dir=self._folder)
        if checkpoint:
            tf.train.update_checkpoint_state(folder, checkpoint)
        tpu = None if look else self._tpu
        made = stand_ins.make(self._estimator, model_fn, folder, input_mode, tpu, not checkpoint)
        build = made._call_model_fn

        def keep_the_spec(*args: Any, **kwargs: Any) -> Any:
            self._spec = build(*args, **kwargs)
            return self._spec

        made._call_model_fn = keep_the_spec
        return made

    def _save(self, session: Any, name: str) -> None:
        saver = self._spec.scaffold.saver or session.graph.get_collection(tf.GraphKeys.SAVERS)[0]
        saver.set_last_checkpoints_with_time([])  # Or it might prune the one that it restored.
        os.mkdir(os.path.join(self._folder, name))
        saver.save(session, os.path.join(self._folder, name, "weights"), write_meta_graph=False)

    def _write(self, name: str, values: Any) -> None:
        arrays.write(os.path.join(self._folder, f"{name}.npz"), values)


class _Recorder(tf.train.SessionRunHook):
    def __init__(self, begin: Callable[[], None], take: Callable[[Any], None]) -> None:
        self.begin, self._take = begin, take

    def after_create_session(self, session: Any, coord: Any) -> None:
        try:
            self._take(session)
        finally:
            coord.request_stop()
            session.close()
        raise _Recorded


class _Watcher(tf.train.SessionRunHook):
    def __init__(self, note: Callable[[Any, Any], None], end: Callable[[Any], None]) -> None:
        self._note, self.end = note, end

    def before_run(self, run_context: Any) -> Any:
        _, loss = run_context.original_args.fetches
        return tf.train.SessionRunArgs(loss)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        self._note(run_context.session, run_values.results)


def _adapted(spec: Any) -> Any:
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


def _described(tensor: Any) -> list[Any]:
    shape = tensor.shape
    return [tensor.dtype.base_dtype.name, None if shape.rank is None else shape.as_list()]


def _item(params: Any, name: str) -> Any:
    return params[name] if isinstance(params, dict) else getattr(params, name)
