"""One trainer and one evaluator at a time have a model directory."""

import pytest

from estimator_kit import UsageError
from tests.training.support import (
    run,
)


def test_a_second_trainer_or_evaluator_is_refused_but_a_look_is_not(tmp_path):
    def after(step, metrics):
        for mode, message in (("train", "is training in"), ("continuous_eval", "is evaluating")):
            with pytest.raises(UsageError, match=f"Another run {message}"):
                run(tmp_path, mode=mode)
        looks.append(run(tmp_path, mode="eval").global_step)

    looks = []
    run(tmp_path, after=after, eval_every_steps=3)
    assert looks == [3, 6]
