"""Times the jobs in `jobs/` under `run` and on stock TensorFlow.

Each job has `write_data`, `examples` and `estimator`, its batch sizes, and `OPERATIONS`: the
floating-point operations in the products and convolutions of a training step.
"""

import functools
import sys

from benchmarks.speed import trial

MAIN_JOBS = ("wide_and_deep", "deepfm", "mnist_cnn", "resnet", "lstm", "bert")
JOBS = (*MAIN_JOBS, "iris", "slim_resnet", "ranking")
CALLS = ("evaluate", "predict", "Predictor")
_NOT_ON_1_15 = ("ranking",)
WITH_ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}


def time_job(python, name, only_training=False, variables=()):
    return trial.run(
        python, "timing", "every_call", variables, name=name, only_training=only_training
    )


@functools.cache
def best_rate(python):
    """Returns the floating-point operations per second of a large product."""
    return trial.run(python, "timing", "best_rate", WITH_ONEDNN)["rate"]


def one_round(name, python_2_15, python_1_15):
    """Returns the references' steps per second, and ours over the best in each column."""
    ours = time_job(sys.executable, name, variables={"ESTIMATOR_KIT": "tf1"})
    stock = time_job(python_2_15, name)
    references = {"2.15": stock["train"]}
    if python_1_15 and name not in _NOT_ON_1_15:
        references["1.15"] = time_job(python_1_15, name, only_training=True)["train"]
    with_onednn, best = time_job(python_2_15, name, True, WITH_ONEDNN), max(references.values())
    ratios = {
        "Ratio": ours["train"] / best,
        "Limit": best_rate(python_2_15) / ours["operations"] / best,
        "oneDNN": ours["train"] / with_onednn["train"],
    }
    return references, ratios | {x: ours[x] / stock[x] for x in ours if x.startswith(CALLS)}
