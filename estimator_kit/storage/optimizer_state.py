"""Tells an optimizer's state from a model's weights, by the names in a checkpoint."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from estimator_kit.compat.driver import savers
from estimator_kit.contract.keys import AVERAGE
from estimator_kit.filesystem import files

_OPTIMIZER = (
    r"(?i:ada(m|max|mw|grad|delta|factor)|nadam|rmsprop|sgd|ftrl|momentum|lamb|lars|yogi"
    r"|proximaladagrad)\w*"
)
_COUNTER_OR_SETTING = re.compile(
    r"^keras_optimizer/|(^|/)(beta\d_power|beta_\d|iter|iteration|learning_rate|decay|momentum"
    r"|momentum_cache|rho|current_loss_scale|good_steps)(_\d+)?$"
)
# Counters, FTRL's settings, Mesh TensorFlow's slots, and a checkpoint of objects.
_OTHER_STATE = re.compile(
    r"(^|/)(global_step|STOP|learning_rate_power|l[12]_regularization_strength|Ftrl/beta)$"
    r"|_slot_(m|v|vr|vc)$|\.OPTIMIZER_SLOT|(^|/)(optimizer|save_counter|step)/.*\.ATTRIBUTES/"
)


def names_in(path: str, shapes: Mapping[str, Sequence[int]]) -> set[str]:
    """Returns the names of the optimizer's state, given a checkpoint and its variables' shapes.

    A moving average counts as weights.
    """
    trained = savers.trainable_in(files.read(f"{path}.meta"))

    def is_slot_of(owner: str, name: str) -> bool:
        if f"/{name}".endswith(f"/{owner}"):  # Itself, or its twin in another scope.
            return False
        if trained:  # The meta graph says that it does not train, so the name is proof enough.
            return True
        names_an_optimizer = re.search(_OPTIMIZER, name.replace(owner, "")) is not None
        return shapes[owner] == shapes[name] or names_an_optimizer

    def is_state(name: str) -> bool:
        if name in trained or name.endswith(AVERAGE):
            return False
        if is_counter_or_setting(name) or _OTHER_STATE.search(name):
            return True
        return any(is_slot_of(owner, name) for owner in owners(name, shapes))

    return set(filter(is_state, shapes))


def is_counter_or_setting(name: str) -> bool:
    """Returns whether the name is that of an optimizer's state that belongs to no weight."""
    return bool(_COUNTER_OR_SETTING.search(name))


def owners(name: str, variables: Collection[str]) -> Iterator[str]:
    """Yields the variables whose name is part of this one.

    Optimizers name a slot after its weight, as in `dense/bias/Adam` or `Adam/dense/bias/m`.
    """
    parts = name.split("/")
    spans = ("/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j))
    return (span for span in spans if span in variables)
