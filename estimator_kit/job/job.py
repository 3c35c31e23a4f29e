"""Holds everything that a caller hands to a run."""

import dataclasses
from collections.abc import Callable
from typing import Any

from estimator_kit.config.options import Options
from estimator_kit.contract.calling import InputFn, ModelFn
from estimator_kit.contract.errors import UsageError

AfterEvaluation = Callable[[int, dict[str, Any]], object]


@dataclasses.dataclass(frozen=True)
class Job:
    """The functions, options, hooks and callbacks of one run."""

    model_fn: ModelFn
    train_input_fn: InputFn | None
    eval_input_fn: InputFn | None
    options: Options
    hooks: tuple[Any, ...] = ()
    after_evaluation: tuple[AfterEvaluation, ...] = ()
    start_is_from_own_config: bool = False
    """Whether the weights to start from are named only by the stored run's own config file."""

    def __post_init__(self) -> None:
        for given in (self.train_input_fn, self.eval_input_fn):
            if given is not None and not callable(given):
                raise UsageError(
                    f"{type(given).__name__} is no input_fn. For a source, a path or arrays, give "
                    "input_fns.input_fn_builder(data, training=...). For a Dataset, give a "
                    "function that makes it."
                )

    @property
    def evaluates(self) -> bool:
        """Whether the mode includes evaluations, and there is data for them."""
        options = self.options
        is_asked_for = options.mode not in ("train", "export") and options.eval_steps != 0
        return is_asked_for and bool(self.eval_input_fn or options.eval_on_train)


Assemble = Callable[[Options], Job]
"""Builds the job. It is put off until the process has joined its cluster, as it reads data."""
