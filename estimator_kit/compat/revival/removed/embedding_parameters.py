"""The optimizers of TPU embeddings: their arguments, their slots, and their place in the proto."""

import collections
import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from estimator_kit.compat.tpu.embedding_config import Accumulation

AdagradSlotVariableNames = collections.namedtuple("AdagradSlotVariableNames", "accumulator")
AdamSlotVariableNames = collections.namedtuple("AdamSlotVariableNames", "m v")
FtrlSlotVariableNames = collections.namedtuple("FtrlSlotVariableNames", "accumulator linear")
MomentumSlotVariableNames = collections.namedtuple("MomentumSlotVariableNames", "momenta")
ProximalAdagradSlotVariableNames = collections.namedtuple(
    "ProximalAdagradSlotVariableNames", "accumulator"
)
RMSPropSlotVariableNames = collections.namedtuple("RMSPropSlotVariableNames", "ms mom")

_POSITIVE = "above 0", lambda x: x > 0
_NOT_NEGATIVE = "0 or more", lambda x: x >= 0
_FRACTION = "at least 0 and below 1", lambda x: 0 <= x < 1
_RANGES: dict[str, tuple[str, Callable[[float], bool]]] = {
    "beta1": _FRACTION,
    "beta2": _FRACTION,
    "epsilon": _POSITIVE,
    "initial_accumulator": _POSITIVE,
    "initial_accumulator_value": _NOT_NEGATIVE,
    "l1_regularization_strength": _NOT_NEGATIVE,
    "l2_regularization_strength": _NOT_NEGATIVE,
    "learning_rate_power": ("0 or less", lambda x: x <= 0),
}
_WEIGHTS = [
    ("use_gradient_accumulation", True),
    ("clip_weight_min", None),
    ("clip_weight_max", None),
    ("weight_decay_factor", None),
    ("multiply_weight_decay_factor_by_learning_rate", None),
]
_GRADIENTS = [("clip_gradient_min", None), ("clip_gradient_max", None)]
_PENALTIES = [("l1_regularization_strength", 0.0), ("l2_regularization_strength", 0.0)]


@dataclasses.dataclass(frozen=True)
class Kind:
    """Says how one optimizer is spelled in the proto, in the ops and in a checkpoint."""

    field: str
    """In the proto. The ops that load and retrieve a table spell it `op`."""
    op: str
    settings: Callable[[Any], dict[str, Any]] = lambda _: {}
    """Returns the values of that field, given the optimizer."""
    slots: Any = ()
    """Each one's name after that of its table."""
    first_slot_value: str = ""
    """The argument that the first slot starts from. All others start from zero."""


class OptimizationParameters:
    """The base of the optimizers' classes, which checks their arguments."""

    kind: ClassVar[Kind]

    def __post_init__(self: Any) -> None:
        for name, (allowed, is_allowed) in _RANGES.items():
            if name in vars(self) and not is_allowed(getattr(self, name)):
                raise ValueError(f"{name} must be {allowed}, not {getattr(self, name)}.")
        clips = (self.clip_gradient_min, self.clip_gradient_max) != (None, None)
        if not self.use_gradient_accumulation and (clips or not getattr(self, "lazy_adam", True)):
            cause = "Clipping gradients" if clips else "lazy_adam=False"
            raise ValueError(f"{cause} needs use_gradient_accumulation=True.")

    def describe(self: Any, proto: Any) -> None:
        """Fills in an OptimizationParameters proto."""
        proto.MergeFrom(type(proto)(**{self.kind.field: self.kind.settings(self)}))
        proto.learning_rate.constant = self.learning_rate
        status = "ENABLED" if self.use_gradient_accumulation else "DISABLED"
        proto.gradient_accumulation_status = getattr(Accumulation, status)
        for limit, value in (
            (proto.clipping_limits.lower, self.clip_weight_min),
            (proto.clipping_limits.upper, self.clip_weight_max),
            (proto.gradient_clipping_limits.lower, self.clip_gradient_min),
            (proto.gradient_clipping_limits.upper, self.clip_gradient_max),
        ):
            if value is not None:
                limit.value = value
        if self.weight_decay_factor:
            proto.weight_decay_factor = self.weight_decay_factor
            by_rate = self.multiply_weight_decay_factor_by_learning_rate
            proto.multiply_weight_decay_factor_by_learning_rate = bool(by_rate)


def _parameters(name: str, kind: Kind, own: list[Any], later: list[Any] | None = None) -> type:
    """Makes an optimizer's class. An argument is a name, or a name with its default.

    `own` come right after the learning rate, and `later` after those for the weights.
    """
    arguments = ["learning_rate", *own, *_WEIGHTS, *(later or ()), *_GRADIENTS]
    fields = [(x, Any) if isinstance(x, str) else (x[0], Any, x[1]) for x in arguments]
    made = dataclasses.make_dataclass(
        f"{name}Parameters",
        fields,
        bases=(OptimizationParameters,),
        namespace={"kind": kind},
        eq=False,
    )
    made.__module__ = __name__
    return made


def _penalties(given: Any) -> dict[str, Any]:
    return {"l1": given.l1_regularization_strength, "l2": given.l2_regularization_strength}


def _adam(given: Any) -> dict[str, Any]:
    decays = {"beta1": given.beta1, "beta2": given.beta2, "epsilon": given.epsilon}
    return decays | {
        "use_non_lazy_adam": not given.lazy_adam,
        "use_sum_inside_sqrt": given.sum_inside_sqrt,
    }


def _ftrl(given: Any) -> dict[str, Any]:
    return _penalties(given) | {
        "lr_power": given.learning_rate_power,
        "multiply_linear_by_lr": given.multiply_linear_by_learning_rate,
        "beta": given.beta,
        "allow_zero_accumulator": given.allow_zero_accumulator,
    }


def _as_named(*names: str) -> Callable[[Any], dict[str, Any]]:
    return lambda given: {name: getattr(given, name) for name in names}


StochasticGradientDescentParameters = _parameters(
    "StochasticGradientDescent",
    Kind("stochastic_gradient_descent", "StochasticGradientDescent"),
    [],
)
AdagradParameters = _parameters(
    "Adagrad",
    Kind(
        "adagrad",
        "Adagrad",
        _as_named(),
        AdagradSlotVariableNames("Adagrad"),
        "initial_accumulator",
    ),
    [("initial_accumulator", 0.1)],
)
ProximalAdagradParameters = _parameters(
    "ProximalAdagrad",
    Kind(
        "proximal_adagrad",
        "ProximalAdagrad",
        _penalties,
        ProximalAdagradSlotVariableNames("ProximalAdagrad"),
        "initial_accumulator",
    ),
    [("initial_accumulator", 0.1), *_PENALTIES],
)
AdamParameters = _parameters(
    "Adam",
    Kind("adam", "ADAM", _adam, AdamSlotVariableNames("Adam/m", "Adam/v")),
    [
        ("beta1", 0.9),
        ("beta2", 0.999),
        ("epsilon", 1e-8),
        ("lazy_adam", True),
        ("sum_inside_sqrt", True),
    ],
)
FtrlParameters = _parameters(
    "Ftrl",
    Kind(
        "ftrl", "FTRL", _ftrl, FtrlSlotVariableNames("Ftrl", "Ftrl_1"), "initial_accumulator_value"
    ),
    [("learning_rate_power", -0.5), ("initial_accumulator_value", 0.1), *_PENALTIES],
    [("multiply_linear_by_learning_rate", False), ("beta", 0), ("allow_zero_accumulator", False)],
)
MomentumParameters = _parameters(
    "Momentum",
    Kind(
        "momentum",
        "Momentum",
        _as_named("momentum", "use_nesterov"),
        MomentumSlotVariableNames("Momentum"),
    ),
    ["momentum", ("use_nesterov", False)],
)
RMSPropParameters = _parameters(
    "RMSProp",
    Kind(
        "rms_prop",
        "RMSProp",
        _as_named("rho", "momentum", "epsilon"),
        RMSPropSlotVariableNames("RMSProp/ms", "RMSProp/mom"),
    ),
    ["rho", "momentum", "epsilon"],
)
