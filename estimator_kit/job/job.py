"""Everything that a caller hands to a run."""

from collections.abc import Callable
from typing import Any, NamedTuple

from estimator_kit.config.options import Options
from estimator_kit.contract import InputFn, ModelFn

AfterEvaluation = Callable[[int, dict[str, Any]], object]


class Job(NamedTuple):
    model_fn: ModelFn
    train_input_fn: InputFn | None
    eval_input_fn: InputFn | None
    options: Options
    hooks: tuple[Any, ...] = ()
    after_evaluation: tuple[AfterEvaluation, ...] = ()

    @property
    def evaluates(self) -> bool:
        options = self.options
        is_asked_for = options.mode not in ("train", "export") and options.eval_steps != 0
        return is_asked_for and bool(self.eval_input_fn or options.eval_on_train)


Assemble = Callable[[Options], Job]
