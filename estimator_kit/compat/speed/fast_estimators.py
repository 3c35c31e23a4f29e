"""Gives a stock Estimator's sessions the driver's quick steps.

Its own loop, hooks and savers stay, and so does the number of ops that it builds: that decides the
seeds.
"""

import dataclasses
import inspect
import os
import weakref
from typing import Any

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import (
    array_feeds,
    graph_text,
    iterators,
    kept_sessions,
    machine,
    sessions,
    step_cost,
    stepping,
)
from estimator_kit.filesystem import files

_INPUT = Patch(
    "estimator.estimator:Estimator._get_features_and_labels_from_input_fn,"
    "_get_features_from_input_fn",
    Scope.FAST,
    "Notes the input pipelines, which get threads of their own",
)
_MODEL = Patch(
    "estimator.estimator:Estimator._call_model_fn", Scope.FAST, "Notes what a step will run"
)
_SESSION = Patch(
    "python.training.monitored_session:ChiefSessionCreator.create_session",
    Scope.FAST,
    "Chooses the threads for that step",
)
_GRAPH_TEXT = Patch(
    "python.training.training_util:write_graph",
    Scope.FAST,
    "Writes the same `graph.pbtxt`, in which protobuf takes seconds for a large constant",
)
_META_GRAPH = Patch(
    "python.training.saver:Saver.export_meta_graph",
    Scope.FAST,
    "Builds a finalized graph's `.meta` file once, and not for every checkpoint",
)
_LAYER_CLASSES = Patch(
    "keras.utils.version_utils:swap_class",
    Scope.FAST,
    "Leaves base classes alone that are right. Setting them for each new layer slows a model_fn",
)


@dataclasses.dataclass
class _Notes:
    """What has been learned of a graph while the Estimator built it. It hangs on the graph."""

    estimator: weakref.ref[Any]
    datasets: list[Any]
    mode: str = ""
    work: Any = None
    is_small: bool | None = None
    meta_graph: tuple[object, bytes] = None, b""
    """What the last `.meta` file depends on, and its content."""


_is_for_all = False
_chosen: weakref.WeakKeyDictionary[Any, bool] = weakref.WeakKeyDictionary()


def speed_up_all() -> None:
    """Turns the fast path on for every Estimator for which `choose` has not been called."""
    global _is_for_all
    _is_for_all = True
    _patch()


def choose(estimator: Any, is_fast: bool) -> None:
    """Turns the fast path on or off for one Estimator."""
    _chosen[estimator] = is_fast
    _patch()


def _patch() -> None:
    _INPUT.wrap(_note_the_input)
    _MODEL.wrap(_note_the_work)
    _SESSION.wrap(_create_session)
    _GRAPH_TEXT.wrap(_write_graph)
    _META_GRAPH.wrap(_export_meta_graph)


def _is_suited(estimator: Any) -> bool:
    """Returns whether the fast path is on, and the Estimator runs on one local device."""
    if not (machine.is_fast_path_on() and _chosen.get(estimator, _is_for_all)):
        return False
    config, context = estimator.config, getattr(estimator, "_ctx", None)
    is_spread = config.master or config.evaluation_master or config.cluster_spec
    has_strategy = estimator._train_distribution or estimator._eval_distribution
    return not (is_spread or has_strategy or getattr(context, "_use_tpu", False))


def _note_the_input(build: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
    if not _is_suited(estimator):
        return build(estimator, *args, **kwargs)
    graph = tf.compat.v1.get_default_graph()
    _LAYER_CLASSES.wrap(_swap_class)
    graph._fast_steps = notes = _Notes(weakref.ref(estimator), [])
    if tf.config.get_visible_devices("GPU"):
        return build(estimator, *args, **kwargs)
    with iterators.on_their_own_threads(estimator._session_config, later=True) as datasets:
        notes.datasets = datasets
        return build(estimator, *args, **kwargs)


def _note_the_work(build: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
    spec = build(estimator, *args, **kwargs)
    if notes := _notes():
        mode = inspect.signature(build).bind(estimator, *args, **kwargs).arguments["mode"]
        notes.mode = mode
        if mode == tf.estimator.ModeKeys.EVAL:
            metrics = spec.eval_metric_ops.values()
            notes.work = [spec.loss, *(x[1] if isinstance(x, tuple) else None for x in metrics)]
        elif mode == tf.estimator.ModeKeys.TRAIN:
            notes.work = [spec.train_op, spec.loss]
        else:
            notes.work = [spec.predictions]
    return spec


def _create_session(create: Any, creator: Any) -> Any:
    """Makes the session with the threads that suit its step, and has it cache its runs."""
    graph, notes = tf.compat.v1.get_default_graph(), _notes()
    if not notes or notes.work is None or creator._master or creator._config is None:
        return create(creator)
    # What such an input yields depends on how far it runs ahead of the step, so the pace must stay.
    if any(iterators.shares_state(each._variant_tensor.op) for each in notes.datasets):
        return create(creator)
    if notes.is_small is None:
        graph._unsafe_unfinalize()  # The session finalizes it again.
        iterators.give_threads(notes.datasets, graph, creator._config)
        # Any other queue runner works with the session's threads.
        runners = graph.get_collection(tf.compat.v1.GraphKeys.QUEUE_RUNNERS)
        has_threads = len(runners) > len(array_feeds.find(graph))
        is_small = stepping.is_small(notes.work, notes.datasets, creator._config)
        notes.is_small = is_small and not has_threads
    if step_cost.has_fixed_examples(graph):
        sessions.keep_convolution_plans()
    creator._config = stepping.tuned(creator._config, notes.is_small)
    wanted = stepping.wanted_by(graph, notes.work)
    session = kept_sessions.create_session(create, creator, wanted, notes.estimator(), notes.mode)
    stepping.cache_runs(session, notes.is_small)
    return session


def _write_graph(write: Any, graph_def: Any, *args: Any, **kwargs: Any) -> Any:
    """Writes `graph.pbtxt` quickly. It takes over only the call that CheckpointSaverHook makes."""
    is_the_hooks_call = not kwargs and args[1:] == ("graph.pbtxt",)
    if not (is_the_hooks_call and _notes() and isinstance(graph_def, tf.compat.v1.GraphDef)):
        return write(graph_def, *args, **kwargs)
    path = os.path.join(*args)
    files.replace(path, graph_text.serialize(graph_def), durable=False)
    return path


def _export_meta_graph(export: Any, saver: Any, *args: Any, **kwargs: Any) -> Any:
    """Writes the same meta graph as last time. It takes over only the call that `save` makes."""
    graph, notes = tf.compat.v1.get_default_graph(), _notes()
    is_the_savers_call = len(args) == 1 and kwargs.keys() == {
        "strip_default_attrs",
        "save_debug_info",
    }
    if not (notes and graph.finalized and is_the_savers_call) or any(kwargs.values()):
        return export(saver, *args, **kwargs)
    (path,), key = args, (saver, graph.version)
    if notes.meta_graph[0] == key:
        files.replace(path, notes.meta_graph[1], durable=False)
    else:
        export(saver, path, **kwargs)
        with tf.io.gfile.GFile(path, "rb") as file:
            notes.meta_graph = key, file.read()
    return None


def _swap_class(swap: Any, cls: type, v2_cls: type, v1_cls: type, use_v2: bool) -> Any:
    """Spares Keras the swap if no class in the hierarchy derives from the wrong version."""
    wrong = v1_cls if use_v2 else v2_cls
    derives = any(wrong in each.__bases__ for each in cls.__mro__ if each is not v1_cls)
    return swap(cls, v2_cls, v1_cls, use_v2) if derives or cls in (v2_cls, v1_cls) else cls


def _notes() -> _Notes | None:
    return getattr(tf.compat.v1.get_default_graph(), "_fast_steps", None)
