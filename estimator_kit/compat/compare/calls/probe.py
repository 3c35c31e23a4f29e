"""The hook that steers an Estimator's call, and measures its steps."""

from __future__ import annotations

import abc
import re
from typing import Any, Generator, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

from ...guard import tensorflow_files
from .. import distances, graph_walks
from ..chance import draws, read_order, seeding
from ..devices import choice
from ..record import Call
from . import hook_runs, stand_ins
from .inputs import Input
from .script_hooks import ScriptHooks
from .weights import Weights

Procedure = Generator[Any, Any, Any]
"""Yields the arguments of each session run that it wants, and is sent that run's results."""

_SPEC_HOOKS = {
    "train": ("training_hooks", "training_chief_hooks"),
    "eval": ("evaluation_hooks",),
    "infer": ("prediction_hooks",),
}
_GIVES_NEW_VALUES = re.compile("Sampler|^Random|IteratorGetNext|Dequeue|PyFunc")


class Step(NamedTuple):
    """A step that has been taken, with all that it takes to run it again."""

    results: Any
    batches: list[dict[str, Any]]
    hook_feeds: dict[Any, Any]
    drawn: dict[Any, Any]
    """The values of ops that would give others if they ran again."""
    asks_to_stop: bool
    by_hooks: list[hook_runs.HookRun]
    """What the script's hooks ran before it."""


class Probe(tf.train.SessionRunHook, abc.ABC):
    """Makes a stand-in for the script's Estimator, and takes over the steps of its call.

    In each measured step, the new side has the old side's weights and batch. So a difference shows
    where it arises, and rounding does not build up.
    """

    # These are set in `begin`, in `after_create_session`, and before the first step.
    weights: Weights
    session: Any
    input: Input

    def __init__(self, call: Call, estimator: Any, mode: str, given: dict[str, Any]) -> None:
        self.call = call
        self.hooks = ScriptHooks(given["hooks"])
        self.device = choice.device_for(call.settings, estimator, mode, given["input_fn"])
        self.stand_in = stand_ins.make(estimator, self._model_fn, self.device.address)
        self._own_model_fn = stand_ins.model_fn_of(estimator)
        self._own_config = estimator._config
        self._locals_of_the_input: set[int] = set()
        self._procedure: Procedure | None = None
        self._request: Any = None
        self.work: Any = None
        """What the Estimator fetches in each step."""
        checkpoint = given.get("checkpoint_path") or estimator.latest_checkpoint()
        if checkpoint:
            checkpoint = tensorflow_files.as_shown(tensorflow_files.to_read(str(checkpoint)))
        strategy = (
            estimator._train_distribution if mode == "train" else estimator._eval_distribution
        )
        call.facts.update(
            checkpoint=checkpoint,
            cores=self.device.cores,
            strategy_replicas=strategy.num_replicas_in_sync if strategy else 0,
            has_seed=estimator._config.tf_random_seed is not None,
        )

    @abc.abstractmethod
    def measure(self, weights: dict[str, Any]) -> Procedure:
        """Takes the call's steps from these starting weights, and stores what it finds."""

    def step(self, fetches: Any, batches: Any = None, is_measured: bool = True) -> Procedure:
        """Takes one step, on the input's next batches unless given others.

        Returns the Step, or None if the input has ended.
        """
        context = tf.train.SessionRunContext(tf.train.SessionRunArgs(self.work), self.session)
        watched = self.device.own_tensors if self.call.is_old and not self.device.cores else {}
        with hook_runs.noted(self.session, watched) as by_hooks:
            hook_fetches, hook_feeds = self.hooks.before_run(context)
        batches = batches or self.input.for_a_step(hook_feeds, is_measured)
        if not self.device.can_run(batches):
            return None
        feeds = {**hook_feeds, **self.device.begin_step(batches, self.work)}
        drawn = self._drawn_tensors if is_measured else []
        results = yield tf.train.SessionRunArgs([fetches, hook_fetches, drawn], feeds)
        self.device.end_step()
        own, for_hooks, drawn_values = results
        self.hooks.after_run(context, for_hooks)
        were_drawn = dict(zip(drawn, drawn_values))
        return Step(own, batches, hook_feeds, were_drawn, context.stop_requested, by_hooks)

    def run_again(self, step: Step, fetches: Any, direction: int) -> Any:
        """Runs a step of the old side once more with its batches nudged, unseen by any hook."""
        for each in step.by_hooks:
            batch = distances.nudged_batch(each.batch, direction)
            self.session.run(each.fetches, {self.device.own_tensors[x]: batch[x] for x in batch})
        batches = [distances.nudged_batch(batch, direction) for batch in step.batches]
        feeds = {**step.hook_feeds, **step.drawn, **self.device.begin_step(batches, fetches)}
        results = self.session.run(fetches, feeds)
        self.device.end_step()
        return results

    def share_weights(self, name: str, values: dict[str, Any]) -> dict[str, Any]:
        """Stores the old side's weights, or gives them to the new side. Returns them."""
        if self.call.is_old:
            self.call.write(name, self.weights.without_locals(values))
            return values
        old = self.call.read_old(name) or {}
        alike = {k: x for k, x in old.items() if k in values and x.shape == np.shape(values[k])}
        self.weights.write(self.session, alike)
        return {**values, **alike}

    def begin(self) -> None:
        """Begins the script's hooks, and notes the variables."""
        self.call.facts["hooks"] = self.hooks.describe()
        for hook in self.hooks.running:
            hook.begin()
        of_the_model = [x for x in tf.local_variables() if id(x) not in self._locals_of_the_input]
        self.weights = Weights(of_the_model if self.call.is_old else [])
        self.call.facts["variables"] = self.weights.describe()
        self.device.begin(self.weights)

    def after_create_session(self, session: Any, coord: Any) -> None:
        """Prepares the device and the script's hooks for the session."""
        self.session = session
        # TensorFlow refuses to feed a tensor whose constant value was once asked for.
        session.graph._unfeedable_tensors.clear()
        self.device.open(session)
        for hook in self.hooks.running:
            hook.after_create_session(session, coord)

    def before_run(self, run_context: Any) -> Any:
        """Asks for the step that `measure` wants next."""
        if self._procedure is None:
            self.work = run_context.original_args.fetches
            self._procedure = self._start()
        if self._request is None:
            self._request = next(self._procedure, None)
        if self._request is None:
            raise tf.errors.OutOfRangeError(None, None, "The input has ended.")
        return self._request

    def after_run(self, run_context: Any, run_values: Any) -> None:
        """Lets `measure` go on with the step's results, and stops the call when it returns."""
        assert self._procedure
        try:
            self._request = self._procedure.send(run_values.results)
        except StopIteration:
            self.device.close()
            run_context.request_stop()

    def end(self, session: Any) -> None:
        """Ends the script's hooks."""
        for hook in self.hooks.running:
            hook.end(session)

    def _start(self) -> Procedure:
        """Stores this side's own starting weights, once all hooks have had their say."""
        self.input = Input(self.call, self.session, self.device)
        self._drawn_tensors = self._find_drawn_tensors()
        own = self.weights.read(self.session)
        if not self.call.is_old:
            self.call.write("weights-1", self.weights.without_locals(own))
        yield from self.measure(self.share_weights("weights-1", own))

    def _find_drawn_tensors(self) -> list[Any]:
        """Returns the outputs of those ops that give new values each time, such as samplers."""
        if self.device.cores:
            return []
        fed = set(self.device.own_tensors.values())

        def needed(op: Any) -> list[Any]:
            return [*(x.op for x in op.inputs if x not in fed), *op.control_inputs]

        elements = map(self.session.graph.as_graph_element, tf.nest.flatten(self.work))
        ops = graph_walks.reached((getattr(x, "op", x) for x in elements if x not in fed), needed)
        return [
            output
            for op in sorted(ops, key=lambda op: op.name)
            if _GIVES_NEW_VALUES.search(op.type) and graph_walks.always_runs(op)
            for output in op.outputs
            if output not in fed and output.dtype not in (tf.resource, tf.variant)
        ]

    def _model_fn(self, features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        """Calls the script's model_fn, and takes the hooks out of its spec."""
        self._locals_of_the_input = set(map(id, tf.local_variables()))
        with self.device.building_the_model(features, labels, params) as (params, core):
            with draws.replaced(core) as drawn:
                self.call.facts["draws"] = drawn
                spec = stand_ins.call_with_accepted(
                    self._own_model_fn,
                    features=features,
                    labels=labels,
                    mode=mode,
                    params=params,
                    config=self._own_config,
                )
            names = [name for name in _SPEC_HOOKS[mode] if getattr(spec, name, None)]
            self.hooks.all += [hook for name in names for hook in getattr(spec, name)]
            if names:
                spec = spec._replace(**dict.fromkeys(names, ()))
            spec = self.device.adapted_spec(spec)
        if mode == "train" and hasattr(spec, "train_op") and not self.device.address:
            targets = map(tf.get_default_graph().as_graph_element, [spec.train_op, spec.loss])
            read_order.put_reads_before_writes(targets)
        seeding.seed(self.call.facts["number"])  # For the input's generators, which start next.
        return spec
