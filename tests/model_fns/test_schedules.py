import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit import UsageError
from model_fns import optimizers, schedules
from tests import support
from tests.model_fns.support import build, data
from tests.support import DEVICES, stock_estimator

STEPS = np.arange(12)
DONE = np.minimum(STEPS / 8, 1)
STAIRS = schedules.exponential(
    0.4, decay_rate=0.5, decay_epochs=2, steps_per_epoch=1.5, staircase=True
)
CURVES = {
    "constant": (schedules.constant(0.4), 0.4 + 0 * STEPS),
    "exponential": (
        schedules.exponential(0.4, decay_rate=0.5, decay_steps=3),
        0.4 * 0.5 ** (STEPS / 3),
    ),
    "staircase": (STAIRS, 0.4 * 0.5 ** (STEPS // 3)),
    "cosine": (
        schedules.cosine(0.4, decay_steps=8, final_learning_rate=0.1),
        0.1 + 0.3 * np.cos(np.pi / 2 * DONE) ** 2,
    ),
    "polynomial": (
        schedules.polynomial(0.4, decay_steps=8, final_learning_rate=0.1, power=2),
        0.1 + 0.3 * (1 - DONE) ** 2,
    ),
    "inverse_sqrt": (schedules.inverse_sqrt(0.4, decay_steps=4), 0.8 / np.maximum(STEPS, 4) ** 0.5),
    "piecewise": (
        schedules.piecewise(0.4, boundaries=[2, 5], rates=[0.2, 0.3]),
        [0.4] * 2 + [0.2] * 3 + [0.3] * 7,
    ),
    "warm-up": (
        schedules.with_warmup(STAIRS, steps=4, start=0.04),
        [0.04, 0.08, 0.12, 0.16, 0.2, 0.2, 0.1, 0.1, 0.1, 0.05, 0.05, 0.05],
    ),
}


def logged_rates(folder):
    return [rate for _, rate in sorted(support.scalars(folder, "learning_rate"))]


def estimator_for(schedule, folder, device, **settings):
    model_fn = build(optimizer=optimizers.sgd(schedule))
    settings = {"save_summary_steps": 1, **settings}
    return stock_estimator(model_fn, folder, device, run_config=settings, iterations_per_loop=2)


@pytest.mark.parametrize("name", CURVES)
def test_a_curve_follows_its_formula_in_a_tpus_loop_too(tmp_path, name):
    schedule, expected = CURVES[name]
    np.testing.assert_allclose([schedule(step) for step in STEPS], expected, rtol=1e-5)
    estimator_for(schedule, tmp_path, DEVICES[1]).train(data(), max_steps=len(STEPS))
    np.testing.assert_allclose(logged_rates(tmp_path), expected, rtol=1e-5)


@pytest.mark.exhaustive
@pytest.mark.parametrize("device", DEVICES)
def test_a_plateau_lowers_the_rate_of_a_running_graph_and_after_a_restart(tmp_path, device):
    def schedule():
        # No evaluation after the first beats it by this much.
        reduced = schedules.reduce_on_plateau(0.4, patience=2, min_delta=10, min_learning_rate=0.07)
        return schedules.with_warmup(reduced, steps=1, start=0.4)

    class Evaluate(tf.train.CheckpointSaverListener):
        def after_save(self, session, step):
            if step:
                on_cpu.evaluate(data(training=False), steps=1)

    for last_step in (8, 16):
        rate = schedule()
        on_cpu = estimator_for(rate, tmp_path, "cpu")
        estimator = estimator_for(rate, tmp_path, device, save_checkpoints_steps=2)
        estimator.train(data(), max_steps=last_step, saving_listeners=[Evaluate()])
    np.testing.assert_allclose(
        logged_rates(tmp_path), [0.4] * 6 + [0.2] * 4 + [0.1] * 4 + [0.07] * 2
    )


@pytest.mark.parametrize(
    ("metric", "history", "scale"),
    [
        ("loss", [3, 2, 2, 1, 1], 1),
        ("loss", [3, 2, 2, 2, float("nan"), 5], 0.25),
        ("accuracy", [0.1, 0.2, 0.3], 1),
        ("accuracy", [0.3, 0.2, 0.1], 0.5),
    ],
)
def test_what_counts_as_a_plateau(metric, history, scale):
    schedule = schedules.reduce_on_plateau(1, patience=2, metric=metric)
    assert schedule.plateau.scale_after(history) == scale


def test_a_misspelt_metric_is_refused_before_training(tmp_path):
    schedule = schedules.reduce_on_plateau(0.1, patience=1, metric="acc")
    with pytest.raises(UsageError, match=r"no metric 'acc'.* accuracy_baseline, f1/0"):
        estimator_for(schedule, tmp_path, DEVICES[1]).train(data(), max_steps=1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: schedules.exponential(1, decay_rate=0.5, decay_epochs=1), "steps_per_epoch"),
        (lambda: schedules.cosine(1, decay_steps=0), "decay_steps must be above 0"),
        (lambda: schedules.piecewise(1, boundaries=[5, 2], rates=[1, 1]), "rising boundaries"),
        (lambda: schedules.reduce_on_plateau(1, patience=1, factor=2), "and below 1"),
        (lambda: schedules.reduce_on_plateau(1, patience=1, metric="gap"), "direction=min or"),
    ],
)
def test_mistakes(make, message):
    with pytest.raises(UsageError, match=message):
        make()
