"""Writes a SavedModel that TensorFlow 2 can call and fine-tune, by TensorFlow Hub's interface.

The model is first built as an Estimator would, which gives its variables the checkpoint's names.
Each function is then built anew, and handed those variables in the order in which it asks.
"""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.driver import saved_models
from estimator_kit.contract import receivers
from estimator_kit.contract.built import BuiltModelFn
from estimator_kit.contract.calling import name_of
from estimator_kit.contract.errors import NotExportable
from estimator_kit.contract.receivers import named_predictions
from estimator_kit.contract.serving import Serving
from estimator_kit.contract.wording import gist
from estimator_kit.serving import tracing
from estimator_kit.serving.any_batch import Model, Predict
from estimator_kit.serving.signatures import DEFAULT, EXAMPLES
from estimator_kit.storage import matching

_v1 = tf.compat.v1
_Keys = _v1.GraphKeys


class ReusableModel(tf.Module):
    """The root object of the SavedModel, which `tf.saved_model.load` returns."""

    # Plain attributes, as a Module's properties are not saved.
    variables: Any = None
    trainable_variables: Any = None


class _Pass(NamedTuple):
    """What one run of the network gives, beside its outputs."""

    outputs: Any
    updates: list[Any]
    penalties: list[tf.Tensor]
    trainable: list[tf.Variable]


class _Variables:
    """A variable creator that records, and from `replay` on hands the same ones out again."""

    def __init__(self) -> None:
        self.made: list[tf.Variable] = []
        self._pending: Iterator[tf.Variable] | None = None

    def __call__(self, create: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
        if self._pending is None:
            self.made.append(create(**arguments | {"use_resource": True}))
            return self.made[-1]
        variable = next(self._pending, None)
        if variable is None or not variable.shape.is_compatible_with(arguments.get("shape")):
            raise NotExportable(
                f"The network makes {arguments.get('name')!r} only in training, so it cannot be "
                "reusable. Use --export-format=serving."
            )
        return variable

    @contextlib.contextmanager
    def replay(self) -> Iterator[None]:
        """The scope of one trace, in which every variable seems to be new."""
        self._pending = iter(self.made)
        for key in (_Keys.UPDATE_OPS, _Keys.REGULARIZATION_LOSSES):
            _v1.get_default_graph().clear_collection(key)
        known = _v1.get_collection_ref(_Keys.GLOBAL_VARIABLES)
        hidden = list(known)
        known.clear()  # Or else `tf.layers` would leave out its penalties.
        try:
            with _v1.variable_scope(None, default_name="trace", auxiliary_name_scope=False):
                yield
        finally:
            known[:] = hidden


def save(model: Model, serving: Serving, checkpoint: str, staging: str, predict: Predict) -> str:
    """Writes the reusable SavedModel within `staging`, and returns its folder."""
    variables, root, path = _Variables(), ReusableModel(), os.path.join(staging, "model")
    with tf.Graph().as_default(), _v1.Session() as session, graphs.control_flow_v2():
        _v1.get_variable_scope().set_use_resource(True)
        root.global_step = _v1.train.create_global_step()
        with tf.variable_creator_scope(variables):
            scaffold = predict(receivers.receiver(serving).features).scaffold
        matching.check_same_model(checkpoint, scaffold)
        (scaffold.saver or _v1.train.Saver()).restore(session, checkpoint)
        session.run(_v1.local_variables_initializer())
        functions = _Functions(model, serving, predict, variables)
        with (
            tf.variable_creator_scope(variables),
            saved_models.resources_made() as resources,
            saved_models.without_checkpoint_ops(),
        ):
            signatures = functions.signatures()
            root.__call__ = functions.call()
            root.regularization_losses = functions.regularization_losses()
        root.variables, root.trainable_variables = variables.made, functions.trainable
        root.resources = resources
        _write(root, path, signatures)
    return path


def _write(root: ReusableModel, path: str, signatures: dict[str, Any]) -> None:
    try:
        tf.saved_model.save(root, path, signatures)
    except ValueError as error:
        found = re.search(r"non-unique argument names.* was named ('.*?')\. ", str(error))
        if not found:
            raise
        raise NotExportable(
            f"A reusable export cannot take an input named {found[1]}. Rename it to letters, "
            "digits and underscores, or use --export-format=serving."
        ) from error


class _Functions:
    """Traces the functions that the SavedModel offers, all over the same variables."""

    def __init__(
        self, model: Model, serving: Serving, predict: Predict, variables: _Variables
    ) -> None:
        self._model, self._serving, self._predict = model, serving, predict
        self._variables = variables
        self._names = receivers.signature_names(serving.specs)
        self._specs = {
            new: tf.TensorSpec(serving.specs[name].shape, serving.specs[name].dtype, new)
            for name, new in self._names.items()
        }
        self._has_penalties = False
        self.trainable: list[tf.Variable] = []

    def signatures(self) -> dict[str, Any]:
        """Returns the signature for tensors and, where it can be, that for Examples."""
        serving = self._serving

        def from_values(values: Mapping[str, tf.Tensor]) -> Any:
            with self._variables.replay():
                predictions = self._predict(self._features(values)).predictions
            return named_predictions(predictions, serving.classes)

        predict = tracing.traced(from_values, self._specs)
        if not receivers.takes_examples(serving):
            return {DEFAULT: predict}

        @tf.function(autograph=False)
        def from_examples(examples: tf.Tensor) -> Any:
            parsed = receivers.from_examples(serving, examples)
            return predict({new: parsed[name] for name, new in self._names.items()})

        examples = tf.TensorSpec([None], tf.string, receivers.EXAMPLES_KEY)
        return {DEFAULT: predict, EXAMPLES: from_examples.get_concrete_function(examples)}

    def call(self) -> Any:
        """Returns `__call__(inputs, training)`, and notes the penalties and trainable variables."""
        (lone, *others) = self._specs
        spec = self._specs if others else self._specs[lone]

        def one_way(training: bool, inputs: Any) -> Any:
            run = self._pass(inputs if others else {lone: inputs}, training)
            self._has_penalties |= bool(run.penalties)
            self.trainable = run.trainable
            with tf.control_dependencies(run.updates):
                return tf.nest.map_structure(tf.identity, run.outputs)

        ways = {x: tracing.traced(functools.partial(one_way, x), spec) for x in (False, True)}

        # Saving traces a function once more, which must not reach the network again.
        @tf.function(autograph=False)
        def call(inputs: Any, training: bool = False) -> Any:
            return ways[training](inputs)

        for training in ways:
            call.get_concrete_function(spec, training)
        return call

    def regularization_losses(self) -> list[Any]:
        """Returns the weights' penalty as a list of functions. `call` must come first."""

        def penalty(_: Any) -> tf.Tensor:
            values = {
                name: tf.zeros([size or 1 for size in spec.shape], spec.dtype)
                for name, spec in self._specs.items()
            }
            penalties = map(tf.convert_to_tensor, self._pass(values, False).penalties)
            # The interface has no place for a penalty on activations.
            inputs = {value.op for value in values.values()}
            of_weights = [x for x in penalties if inputs.isdisjoint(graphs.ops_behind([x.op]))]
            return tf.add_n([0.0, *(tf.reduce_sum(tf.cast(x, tf.float32)) for x in of_weights)])

        if not self._has_penalties:
            return []
        traced = tracing.traced(penalty, ())
        return [tf.function(lambda: traced(()), input_signature=[], autograph=False)]

    def _features(self, values: Mapping[str, tf.Tensor]) -> Any:
        return self._serving.features({name: values[new] for name, new in self._names.items()})

    def _pass(self, values: Mapping[str, tf.Tensor], training: bool) -> _Pass:
        model: Any = self._model.model_fn
        with self._variables.replay():
            features = self._features(values)
            if isinstance(model, BuiltModelFn):
                run = _forward_pass(model, features, training, self._model.params)
                updates = run.updates() if training else []
                return _Pass(run.outputs, updates, run.penalties(), run.trainable_variables())
            predictions = self._predict(features).predictions
            penalties = _v1.losses.get_regularization_losses()
            return _Pass(predictions, [], penalties, _v1.trainable_variables())


def _forward_pass(model_fn: Any, features: Any, training: bool, params: Any) -> Any:
    try:
        return model_fn.forward_pass(features, training, params)
    except TypeError as error:
        raise NotExportable(
            f"A reusable {name_of(model_fn)} must take any batch size ({gist(str(error))}). "
            "Reshape with -1 or tf.shape(x)[0], or use --export-format=serving."
        ) from error
