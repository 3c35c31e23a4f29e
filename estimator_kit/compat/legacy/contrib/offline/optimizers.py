"""The optimizers of `tf.contrib.opt`, on TensorFlow's own update kernels."""

import logging
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops import gen_training_ops

_logger = logging.getLogger(__name__)


class LARSOptimizer(tf.train.Optimizer):
    """Momentum with a rate scaled for each layer (You, Gitman and Ginsburg, 2017)."""

    def __init__(
        self,
        learning_rate: Any,
        momentum: float = 0.9,
        weight_decay: float = 0.0001,
        eeta: float = 0.001,
        epsilon: float = 0.0,
        name: str = "LARSOptimizer",
        skip_list: list[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        if momentum < 0 or weight_decay < 0:
            raise ValueError("momentum and weight_decay must not be negative.")
        super().__init__(use_locking=False, name=name)
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._use_nesterov = use_nesterov
        self._weight_decay, self._eeta, self._epsilon = weight_decay, eeta, epsilon
        self._skip_list = skip_list or []

    def _create_slots(self, var_list: list[tf.Variable]) -> None:
        for variable in var_list:
            self._zeros_slot(variable, "momentum", self._name)

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        velocity = self.get_slot(var, "momentum")
        return self._step(gen_training_ops.apply_momentum, var, velocity, grad, var).op

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        velocity = self.get_slot(var, "momentum").handle
        return self._step(gen_training_ops.resource_apply_momentum, var.handle, velocity, grad, var)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> tf.Operation:
        """Gives the rows of an embedding plain momentum."""
        return gen_training_ops.sparse_apply_momentum(
            var,
            self.get_slot(var, "momentum"),
            *self._sparse_arguments(grad.values, grad.indices),
            use_nesterov=self._use_nesterov,
        ).op

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> Any:
        return gen_training_ops.resource_sparse_apply_momentum(
            var.handle,
            self.get_slot(var, "momentum").handle,
            *self._sparse_arguments(grad, indices),
            use_nesterov=self._use_nesterov,
        )

    def _sparse_arguments(self, values: tf.Tensor, indices: tf.Tensor) -> list[tf.Tensor]:
        rate = tf.cast(self._call_if_callable(self._learning_rate), values.dtype)
        return [rate, values, indices, tf.cast(self._momentum, values.dtype)]

    def _step(self, kernel: Any, target: Any, velocity: Any, grad: tf.Tensor, var: Any) -> Any:
        rate = tf.cast(self._call_if_callable(self._learning_rate), grad.dtype)
        if not any(part in var.name for part in self._skip_list):
            w_norm, g_norm = tf.norm(var), tf.norm(grad)
            trust = self._eeta * w_norm / (g_norm + self._weight_decay * w_norm + self._epsilon)
            rate *= tf.where((w_norm > 0) & (g_norm > 0), trust, tf.ones_like(trust))
            grad += self._weight_decay * var
        one, momentum = tf.cast(1, grad.dtype), tf.cast(self._momentum, grad.dtype)
        return kernel(target, velocity, one, rate * grad, momentum, use_nesterov=self._use_nesterov)


class NadamOptimizer(tf.train.AdamOptimizer):
    """Adam with Nesterov momentum (Dozat, 2016)."""

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        state = (var, self.get_slot(var, "m"), self.get_slot(var, "v"))
        settings = self._settings(grad.dtype)
        return gen_training_ops.apply_adam(*state, *settings, grad, self._use_locking, True).op

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> tf.Operation:
        state = (each.handle for each in (var, self.get_slot(var, "m"), self.get_slot(var, "v")))
        settings = self._settings(grad.dtype)
        return gen_training_ops.resource_apply_adam(
            *state, *settings, grad, self._use_locking, True
        )

    def _apply_sparse_shared(
        self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor, scatter_add: Any
    ) -> tf.Operation:
        """Decays all of the moments, but moves only the rows with a gradient."""
        power1, power2, rate, beta1, beta2, epsilon = self._settings(grad.dtype)

        def advanced(slot: str, beta: tf.Tensor, sample: tf.Tensor) -> tf.Tensor:
            moment = self.get_slot(var, slot)
            with tf.control_dependencies([tf.assign(moment, beta * moment)]):
                return tf.gather(scatter_add(moment, indices, (1 - beta) * sample), indices)

        ahead = beta1 * advanced("m", beta1, grad) + (1 - beta1) * grad
        spread = tf.sqrt(advanced("v", beta2, grad * grad)) + epsilon
        rate *= tf.sqrt(1 - power2) / (1 - power1)
        return tf.group(scatter_add(var, indices, -rate * ahead / spread))

    def _settings(self, dtype: tf.DType) -> list[tf.Tensor]:
        constants = (self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t)
        return [tf.cast(each, dtype) for each in (*self._get_beta_accumulators(), *constants)]


class DecoupledWeightDecayExtension:
    """Shrinks each weight by `weight_decay` before the optimizer's own update.

    The decay is not scaled by the learning rate (Loshchilov and Hutter, 2019).
    """

    def __init__(self, weight_decay: Any, **kwargs: Any) -> None:
        self._weight_decay = weight_decay
        super().__init__(**kwargs)

    @property
    def _base(self) -> Any:
        return super()

    def minimize(self, *args: Any, decay_var_list: Any = None, **kwargs: Any) -> tf.Operation:
        """Minimizes as the optimizer does. As in 1.15, it ignores `decay_var_list`, but warns."""
        if decay_var_list:
            _logger.warning(
                "As in TensorFlow 1.15, minimize ignores decay_var_list and decays every weight. "
                "apply_gradients honours it."
            )
        return self._base.minimize(*args, **kwargs)

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Any = None,
        name: Any = None,
        decay_var_list: Any = None,
    ) -> tf.Operation:
        """Decays the weights in `decay_var_list`, or else all, and applies the gradients."""
        self._decayed = {id(variable) for variable in decay_var_list or ()}
        pairs = list(grads_and_vars)
        # Nothing else keeps the decay from changing a weight before its gradient has read it.
        self._gradients = tf.group([getattr(g, "values", g) for g, _ in pairs if g is not None])
        return self._base.apply_gradients(pairs, global_step, name)

    def _after_decay(self, var: tf.Variable, rows: tf.Tensor | None = None) -> Any:
        """Returns a context whose ops wait for the decay of a variable, or of these rows."""
        if self._decayed and id(var) not in self._decayed:
            return tf.control_dependencies([])
        decay = self._weight_decay() if callable(self._weight_decay) else self._weight_decay
        decay = tf.cast(decay, var.dtype.base_dtype)
        with tf.control_dependencies([self._gradients]):
            if rows is None:
                shrunk = var.assign_sub(decay * var.read_value())
            else:
                shrunk = tf.scatter_sub(var, rows, decay * tf.gather(var, rows))
        return tf.control_dependencies([shrunk])

    def _apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with self._after_decay(var):
            return self._base._apply_dense(grad, var)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable) -> Any:
        with self._after_decay(var):
            return self._base._resource_apply_dense(grad, var)

    def _apply_sparse(self, grad: tf.IndexedSlices, var: tf.Variable) -> Any:
        with self._after_decay(var, grad.indices):
            return self._base._apply_sparse(grad, var)

    def _resource_apply_sparse(self, grad: tf.Tensor, var: tf.Variable, indices: tf.Tensor) -> Any:
        with self._after_decay(var, indices):
            return self._base._resource_apply_sparse(grad, var, indices)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    """Returns a subclass of an optimizer that takes `weight_decay` as its first argument."""

    def __init__(self: Any, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
        self._weight_decay = weight_decay
        base_optimizer.__init__(self, *args, **kwargs)  # type: ignore[misc]

    bases = (DecoupledWeightDecayExtension, base_optimizer)
    return type(f"{base_optimizer.__name__}WithWeightDecay", bases, {"__init__": __init__})


class AdamWOptimizer(DecoupledWeightDecayExtension, tf.train.AdamOptimizer):
    """Adam with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(
            weight_decay,
            learning_rate=learning_rate,
            beta1=beta1,
            beta2=beta2,
            epsilon=epsilon,
            use_locking=use_locking,
            name=name,
        )


class MomentumWOptimizer(DecoupledWeightDecayExtension, tf.train.MomentumOptimizer):
    """Momentum with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: float,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(
            weight_decay,
            learning_rate=learning_rate,
            momentum=momentum,
            use_locking=use_locking,
            name=name,
            use_nesterov=use_nesterov,
        )
