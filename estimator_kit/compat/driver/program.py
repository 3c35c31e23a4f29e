"""Lets the driver run the graphs that a TPUEstimator builds.

Estimator's own loops retry a lost worker for ever, save NaN weights, reset Ctrl-C to a plain kill,
and cannot shorten a TPU's loop to meet a step. So the last method of `train` and of `evaluate` is
replaced, on one instance and for one call. Everything up to the finished graph stays stock.
"""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import ops
from tensorflow.python.tpu import preempted_hook
from tensorflow_estimator.python.estimator import util
from tensorflow_estimator.python.estimator.tpu import tpu_estimator
from tensorflow_estimator.python.estimator.tpu import util as tpu_util

from estimator_kit.compat.driver import strategy_graph
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import iterators
from estimator_kit.contract.built import ReusableHook
from estimator_kit.contract.calling import InputFn
from estimator_kit.contract.errors import Unavailable
from estimator_kit.topology import address_syntax

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_Outcome = TypeVar("_Outcome")

_FROM_ONEDNN = "Operation received an exception"
"""Marks the AbortedError of a failed oneDNN kernel, which says nothing of a worker."""

_REPLACED_HOOKS = (
    tpu_estimator.InstallSignalHandlerHook,
    tpu_estimator.ExamplesPerSecondHook,
    preempted_hook.CloudTPUPreemptedHook,  # It exits with 1, which services take to be final.
)
_INPUT_HOOKS = (
    util._DatasetInitializerHook,
    util.DistributedIteratorInitializerHook,
    util.MultiHostDatasetInitializerHook,
    tpu_util.MultiHostDatasetInitializerHook,
)
_TRAIN_LOOP = Patch(
    "estimator.estimator:Estimator._train_with_estimator_spec",
    Scope.DRIVER,
    "On the driver's own instance. Estimator's loop retries for ever, saves NaN weights and "
    "resets Ctrl-C",
)
_TRAIN_MODEL = Patch(
    "estimator.estimator:Estimator._train_model",
    Scope.DRIVER,
    "Replaces Estimator's training loop under a strategy",
)
_EVALUATION_GRAPH = Patch(
    "estimator.estimator:Estimator._evaluate_run,_convert_eval_steps_to_hooks",
    Scope.DRIVER,
    "Keeps an evaluation's graph, to run it many times",
)
_EVALUATION_LOOP = Patch(
    "estimator.estimator:Estimator._actual_eval",
    Scope.DRIVER,
    "Runs a kept graph inside `evaluate`, which raises the errors of a TPU's threads",
)


@dataclasses.dataclass
class Program:
    """A finished graph, which is the default one, and what a session needs to run it.

    It is the whole graph, on any device. `tpu.program.TpuProgram` is the part that a TPU runs.
    """

    scaffold: Any
    hooks: list[Any]
    work: Any
    """Running it takes one step, or on a TPU `loop_length` of them."""
    results: Any
    """Training's loss, or evaluation's metrics by name."""
    master: str
    config: Any
    datasets: list[Any]
    """Its input pipelines. Known only where they run on this machine's CPU."""
    listeners: list[Any] = dataclasses.field(default_factory=list)
    in_cluster: bool = False

    def __post_init__(self) -> None:
        self.graph = _v1.get_default_graph()
        self.hooks = [x for x in self.hooks if not isinstance(x, _REPLACED_HOOKS)]
        agreements = (x for x in self.hooks if isinstance(x, strategy_graph.Agreement))
        self.agreement = next((x for x in agreements if x.spans_workers), None)
        self._feeds = [
            x for x in self.hooks if isinstance(x, tpu_estimator.TPUInfeedOutfeedSessionHook)
        ]
        self.on_tpu = bool(self._feeds)
        self.loop_length = (
            tpu_estimator._create_or_get_iterations_per_loop() if self._feeds else None
        )
        self._host_hooks = [x for x in self.hooks if type(x) is tpu_estimator._OutfeedHostCallHook]
        self.host_calls = [x._tensors for x in self._host_hooks if x._tensors is not None]
        """Off a TPU, these run with every step."""

    def step_hooks(self) -> list[Any]:
        """Returns the hooks that see every step, but for those of `host_calls`."""
        return [x for x in self.hooks if x not in self._host_hooks and _sees_steps(x)]

    def has_user_step_hooks(self) -> bool:
        """Returns whether any hook that sees every step is the user's."""
        ours = ("estimator_kit.", "model_fns.")
        hooks = (x for x in self.step_hooks() if x not in self._feeds)
        return not all(type(x).__module__.startswith(ours) for x in hooks)

    def has_user_hooks(self) -> bool:
        """Whether any hook is the user's."""
        stock = (*_INPUT_HOOKS, tpu_estimator._OutfeedHostCallHook)
        return not all(
            type(x) in stock or x in self._feeds or isinstance(x, ReusableHook) for x in self.hooks
        )

    def has_queue_runners(self) -> bool:
        """Returns whether the graph's input needs threads that a coordinator must start."""
        return bool(self.graph.get_collection(_v1.GraphKeys.QUEUE_RUNNERS))

    def calls_python(self, count_datasets: bool) -> bool:
        """Returns whether the graph has a py_func, or optionally one of its Datasets does."""
        graph_def = self.graph.as_graph_def()
        bodies = [graph_def.node]
        for function in graph_def.library.function:
            if count_datasets or "_tf_data_function" not in function.attr:
                bodies.append(function.node_def)
        return any("PyFunc" in node.op for body in bodies for node in body)

    def session(
        self, checkpoint: str | None, first: list[Any], last: list[Any], config: Any
    ) -> Any:
        """Returns a MonitoredSession that raises a worker's loss instead of waiting it out."""
        # On a remote worker, an evaluation would otherwise restore into the trainer's variables.
        config.isolate_session_state = not self.in_cluster
        return _v1.train.SingularMonitoredSession(
            [*first, *self.hooks, *last],
            self.scaffold,
            self.master,
            config,
            checkpoint_filename_with_path=checkpoint,
        )

    def skip_initialization(self) -> None:
        """Initializes no weights: parameter servers have them, or a broadcast will bring them."""
        self.scaffold._init_fn = None
        if not self.agreement:
            self.scaffold._init_op, self.scaffold._init_feed_dict = tf.no_op(), None
            local = self.graph.get_collection_ref(_v1.GraphKeys.LOCAL_VARIABLES)
            local[:] = [each for each in local if "/job:ps" not in each.device]

    def wait_for_host_calls(self, session: Any) -> None:
        """Waits until the outfeed is read, which happens after a TPU's loop has ended."""
        for hook in self._feeds:
            hook._outfeed_controller.join()
            hook._outfeed_controller = tpu_estimator._OpQueueContext(
                "OutfeedController", hook._run_outfeed, (session,)
            )

    def leave_tpu_running(self, leave: bool) -> None:
        """Sets whether sessions neither start nor shut down the TPU.

        Either would break a training session that is open.
        """
        for hook in self._feeds:
            hook._should_initialize_tpu = not leave


def drive_training(
    estimator: Any,
    input_fn: InputFn,
    hooks: list[Any],
    loop: Callable[[Program], _Outcome],
    strategy: Any = None,
) -> _Outcome:
    """Has the Estimator build its training graph, and calls `loop` in place of its own."""
    in_cluster = not estimator.params["use_tpu"] and bool(estimator.config.master)

    def replicate(*_: Any) -> None:
        built = strategy_graph.build(estimator, strategy, input_fn)
        with built.graph.as_default():
            drive(built.spec, [built.agreement, *built.input_hooks])

    def drive(spec: Any, input_hooks: list[Any], *_: Any) -> Any:
        building.close()
        on_tpu = estimator.params["use_tpu"]
        # On a TPU, the chief hooks and the first logger are TPUEstimator's own.
        own = list(spec.training_hooks)
        if on_tpu and estimator._log_every_n_steps:
            own.remove(next(x for x in own if isinstance(x, _v1.train.LoggingTensorHook)))
        all_hooks = [*input_hooks, *hooks, *own]
        if estimator.config.is_chief and not on_tpu:
            all_hooks += spec.training_chief_hooks
        savers = [hook for hook in all_hooks if _saves_into(hook, estimator.model_dir)]
        if savers:
            _logger.warning(
                "--save-checkpoints-steps replaces your %s. Its listeners still run.",
                type(savers[0]).__name__,
            )
        _v1.add_to_collection(_v1.GraphKeys.LOSSES, spec.loss)
        if not spec.scaffold.saver and not _v1.get_collection(_v1.GraphKeys.SAVERS):
            _add_default_saver(on_tpu, in_cluster)
        program = Program(
            scaffold=spec.scaffold,
            hooks=[x for x in all_hooks if x not in savers],
            # A TPU's train op only looks for NaN, and fails before the host calls can tell when.
            work=spec.loss if on_tpu else spec.train_op,
            results=spec.loss,
            master=estimator.config.master,
            config=estimator._session_config,
            datasets=datasets,
            listeners=[listener for hook in savers for listener in hook._listeners],
            in_cluster=in_cluster,
        )
        with _raising_lost_workers():
            outcomes.append(loop(program))

    outcomes: list[_Outcome] = []  # `train` does not return what its loop does.
    patch, method = (_TRAIN_MODEL, replicate) if strategy else (_TRAIN_LOOP, drive)
    with contextlib.ExitStack() as building, patch.replaced(method, on=estimator):
        datasets = [] if strategy or in_cluster else building.enter_context(_inputs_for(estimator))
        estimator.train(input_fn, steps=1)
    return outcomes[0]


def _add_default_saver(on_tpu: bool, in_cluster: bool) -> None:
    # Merging shards takes longer than writing a small model. In a cluster, each server would write
    # its own.
    is_spread = len({each.device for each in _v1.global_variables()}) > 1
    sharded = on_tpu or (is_spread and not in_cluster)
    saver = _v1.train.Saver(sharded=sharded, defer_build=True, save_relative_paths=True)
    _v1.add_to_collection(_v1.GraphKeys.SAVERS, saver)


def build_evaluation(estimator: Any, input_fn: InputFn, steps: int | None = None) -> Program:
    """Has the Estimator build its evaluation graph, and runs nothing."""

    def keep(scaffold: Any, update_op: Any, eval_dict: Any, all_hooks: Any, **_: Any) -> Program:
        master, config = estimator.config.evaluation_master, estimator._session_config
        return Program(scaffold, all_hooks, update_op, eval_dict, master, config, datasets)

    with (
        _inputs_for(estimator) as datasets,
        _EVALUATION_GRAPH.replaced(keep, lambda _: [], on=estimator),
    ):
        # Any path keeps Estimator from reading an index file that may be damaged.
        return estimator.evaluate(input_fn, steps, checkpoint_path="chosen by the loop")


def drive_evaluation(estimator: Any, program: Program, loop: Callable[[], _Outcome]) -> _Outcome:
    """Calls `loop` as the body of TPUEstimator's `evaluate`, which raises its threads' errors."""

    def drive(*_: Any, **__: Any) -> _Outcome:
        for hook in program._feeds:
            hook._rendezvous = estimator._rendezvous[tf.estimator.ModeKeys.EVAL]
        program.graph._unsafe_unfinalize()  # Hooks add ops when they begin.
        with program.graph.as_default(), _raising_lost_workers():
            return loop()

    with _EVALUATION_LOOP.replaced(drive, on=estimator):
        return estimator.evaluate(None)


@contextlib.contextmanager
def outside_any_graph() -> Iterator[None]:
    """Leaves the trainer's finalized graph, as users' code expects eager mode."""
    state, graphs = context.context(), ops._default_graph_stack
    is_eager = context.default_execution_mode == context.EAGER_MODE
    switches = state.context_switches
    earlier = graphs.stack, switches.stack
    graphs.stack, switches.stack = [], []
    try:
        with context.eager_mode() if is_eager else contextlib.nullcontext():
            yield
    finally:
        graphs.stack, switches.stack = earlier


def _inputs_for(estimator: Any) -> Any:
    """Returns a context that gives input pipelines their own threads, where that helps."""
    # A virtual TPU's replicas need the session's threads, and a remote one has its own.
    is_pjrt = address_syntax.kind(estimator.config.master) == "pjrt"
    if (estimator.params["use_tpu"] and not is_pjrt) or tf.config.get_visible_devices("GPU"):
        return contextlib.nullcontext([])
    return iterators.on_their_own_threads(estimator._session_config)


def _sees_steps(hook: Any) -> bool:
    """Returns whether a hook overrides `before_run` or `after_run`."""
    for name in ("before_run", "after_run"):
        function = getattr(getattr(hook, name), "__func__", None)
        if function is not getattr(_v1.train.SessionRunHook, name):
            return True
    return False


def _saves_into(hook: Any, folder: str) -> bool:
    return isinstance(hook, _v1.train.CheckpointSaverHook) and (
        os.path.abspath(hook._checkpoint_dir) == os.path.abspath(folder)
    )


@contextlib.contextmanager
def _raising_lost_workers() -> Iterator[None]:
    """Raises Unavailable for the two errors that TPUEstimator would swallow.

    A failed oneDNN kernel becomes an InternalError instead, as a retry would not help it.
    """
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError) as error:
        if _FROM_ONEDNN in error.message:
            raise tf.errors.InternalError(error.node_def, error.op, error.message) from error
        raise Unavailable.from_op_error(error) from error
