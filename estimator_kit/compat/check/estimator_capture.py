"""Takes a TPUEstimator apart, to build its graphs for any number of cores and run none of them."""

import contextlib
import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import tensorflow as tf
from tensorflow.python.framework import dtypes
from tensorflow.python.training import training_util
from tensorflow_estimator.python.estimator.tpu import (
    _tpu_estimator_embedding,
    tpu_config,
    tpu_estimator,
)

from estimator_kit.compat.compare import tpu_arguments
from estimator_kit.compat.patches import Patch, Scope, wrapper
from estimator_kit.compat.tpu import addresses
from estimator_kit.contract.calling import InputFn, ModelFn

_v1 = tf.compat.v1
_Estimator = tpu_estimator.TPUEstimator
_Modes = tf.estimator.ModeKeys

_METHODS = {"train": _Modes.TRAIN, "evaluate": _Modes.EVAL, "predict": _Modes.PREDICT}
_ARGUMENTS = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator.__init__",
    Scope.CHECK,
    "Records its arguments, to make it again for other cores",
)
_TPU_CALLS = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator.train,evaluate,predict",
    Scope.CHECK,
    "Stops a script at its first call, and checks that",
)
_OTHER_CALLS = Patch(
    "estimator.estimator:Estimator.train,evaluate,predict,_export_all_saved_models",
    Scope.CHECK,
    "Stops a script before it runs anything that cannot be checked",
)
_DESTINATION = Patch(
    "estimator_kit.compat.tpu.addresses:destination",
    Scope.CHECK,
    "Notes which TPU a script asks for, and gives it a virtual one of as many cores",
)
_GRAPH_CHECK = Patch(
    "estimator.tpu.tpu_estimator:_validate_tpu_training_graph",
    Scope.CHECK,
    "It would end the build at a fault that the report explains better",
)
_DTYPES = Patch(
    "python.tpu.ops.tpu_ops:_SUPPORTED_INFEED_DTYPES",
    Scope.CHECK,
    "Lets the build go on past a forbidden dtype",
)


@dataclasses.dataclass(frozen=True)
class Blueprint:
    """The arguments that a TPUEstimator was made with."""

    model_fn: ModelFn
    config: Any
    params: Any
    batch_sizes: Mapping[str, int | None]
    batch_axis: Any
    use_tpu: bool
    eval_on_tpu: bool
    embedding_config_spec: Any

    @property
    def cores_per_replica(self) -> int:
        """The cores that share one copy of the model: 1 without model parallelism."""
        return self.config.tpu_config.num_cores_per_replica or 1

    @property
    def embedded_features(self) -> set[str]:
        """The keys of the ids and weights that go to TPU embeddings, not through the infeed."""
        spec = self.embedding_config_spec
        if not spec:
            return set()
        columns = [*(spec.feature_columns or ()), *(spec.tensor_core_feature_columns or ())]
        columns = _tpu_estimator_embedding.get_tpu_embedding_columns(columns)
        pairs = [(x.get_feature_key_name(), x.get_weight_key_name()) for x in columns]
        pairs += [(key, x.weight_key) for key, x in (spec.feature_to_config_dict or {}).items()]
        return {key for pair in pairs for key in pair if key}

    def broadcasts(self, mode: str) -> bool:
        """Returns whether each core is sent the whole batch in this mode."""
        config, kinds = self.config.tpu_config, tpu_config.InputPipelineConfig
        slices = mode != _Modes.TRAIN and config.eval_training_input_configuration is kinds.SLICED
        return slices or self.has_broadcast_input

    @property
    def has_broadcast_input(self) -> bool:
        """Whether the input mode is BROADCAST, in which one input_fn feeds all cores alike."""
        kind = self.config.tpu_config.per_host_input_for_training
        return kind is tpu_config.InputPipelineConfig.BROADCAST


class Call(NamedTuple):
    """The arguments of one call of `train`, `evaluate` or `predict`."""

    mode: str
    input_fn: InputFn
    hooks: Sequence[Any] = ()
    steps: int | None = None


def blueprint_of(estimator: Any) -> Blueprint:
    """Describes a TPUEstimator that was made under `recording_arguments`."""
    given = tpu_arguments.recorded(estimator)
    return Blueprint(
        model_fn=given["model_fn"],
        config=given["config"].replace(model_dir=estimator.model_dir),
        params=given["params"],
        batch_sizes={mode: given[name] for mode, name in tpu_arguments.BATCH_SIZES.items()},
        batch_axis=given["batch_axis"],
        use_tpu=bool(given["use_tpu"]),
        eval_on_tpu=bool(given["eval_on_tpu"]),
        embedding_config_spec=given["embedding_config_spec"],
    )


@contextlib.contextmanager
def recording_arguments() -> Iterator[None]:
    """Lets `blueprint_of` describe the TPUEstimators that are made within the block."""
    with _ARGUMENTS.replaced(wrapper(_Estimator.__init__, tpu_arguments.construct_and_record)):
        yield


@contextlib.contextmanager
def calls_diverted(
    on_tpu_call: Callable[[Blueprint, list[Call]], NoReturn],
    on_other_call: Callable[[str], NoReturn],
) -> Iterator[None]:
    """Replaces the methods by which an Estimator runs anything, within the block.

    A TPUEstimator's train, evaluate and predict go to `on_tpu_call`. Those of any other Estimator,
    and all exports, go to `on_other_call` with the method's name.
    """

    def divert(name: str) -> Callable[..., Any]:
        signature = inspect.signature(getattr(_Estimator, name))

        def diverted(estimator: Any, *args: Any, **kwargs: Any) -> NoReturn:
            given = signature.bind(estimator, *args, **kwargs).arguments
            steps = given.get("steps") or given.get("max_steps")
            call = Call(_METHODS[name], given["input_fn"], tuple(given.get("hooks") or ()), steps)
            on_tpu_call(
                blueprint_of(estimator), [call, *_evaluations(given.get("saving_listeners") or ())]
            )

        return diverted

    def stop(name: str) -> Callable[..., Any]:
        def stopped(estimator: Any, *_: Any, **__: Any) -> NoReturn:
            class_name = type(estimator).__name__.removesuffix("V2")
            on_other_call(f"{class_name}.{name}")

        return stopped

    with (
        recording_arguments(),
        _TPU_CALLS.replaced(*map(divert, _METHODS)),
        _OTHER_CALLS.replaced(*map(stop, [*_METHODS, "export_saved_model"])),
    ):
        yield


def _evaluations(listeners: Sequence[Any]) -> list[Call]:
    """Finds the EvalSpec that `train_and_evaluate` hides in a listener."""
    specs = (getattr(getattr(each, "_evaluator", None), "_eval_spec", None) for each in listeners)
    return [Call(_Modes.EVAL, x.input_fn, x.hooks, x.steps) for x in specs if x is not None]


@contextlib.contextmanager
def tpus_diverted(stand_in: Callable[[str], str]) -> Iterator[None]:
    """Sends each address that is meant for a back end to the one that `stand_in` gives for it."""
    destination = addresses.destination

    def diverted(asked: Any) -> str | None:
        if not destination(asked):
            return None
        return stand_in(tf.compat.as_str(asked or ""))

    with _DESTINATION.replaced(diverted):
        yield


def build(blueprint: Blueprint, mode: str, input_fn: InputFn, address: str) -> None:
    """Builds into the default graph what the method for `mode` would, up to its session."""
    config = copy.copy(blueprint.config)
    config._cluster, config._session_config = None, None
    config._master = config._evaluation_master = address
    config._tpu_config = config.tpu_config._replace(num_shards=None, tpu_job_name=None)
    # TPUEstimator checks all three batch sizes against the cores, whatever the mode.
    sizes = dict.fromkeys(tpu_arguments.BATCH_SIZES.values(), blueprint.batch_sizes[mode])
    estimator = _Estimator(
        blueprint.model_fn,
        config=config,
        params=blueprint.params,
        batch_axis=blueprint.batch_axis,
        embedding_config_spec=blueprint.embedding_config_spec,
        **sizes,
    )
    estimator._rendezvous[mode] = None
    _v1.set_random_seed(config.tf_random_seed)
    estimator._create_and_assert_global_step(_v1.get_default_graph())
    if mode == _Modes.TRAIN:
        training_util._get_or_create_global_step_read()
    with (
        tpus_diverted(lambda _: address),
        _GRAPH_CHECK.replaced(lambda *_: None),
        _DTYPES.replaced(set(dtypes._STRING_TO_TF.values())),
    ):
        features, labels, _ = estimator._get_features_and_labels_from_input_fn(input_fn, mode)
        estimator._call_model_fn(features, labels, mode, estimator.config)
