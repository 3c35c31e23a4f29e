"""Times the jobs in `jobs/` under `run` and on stock TensorFlow, and prints one table of ratios.

Each job has `write_data`, `examples` and `estimator`, its batch sizes, and `OPERATIONS`: the
floating-point operations in the products and convolutions of a training step.
"""

import statistics
import sys

from benchmarks.speed import trial

MAIN_JOBS = ("wide_and_deep", "deepfm", "mnist_cnn", "resnet", "lstm", "bert")
JOBS = (*MAIN_JOBS, "slim_resnet", "iris")
CALLS = [
    f"{call}, {size}"
    for call in ("evaluate", "predict", "Predictor")
    for size in ("small", "large")
]
_WITH_ONEDNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}


def time_job(python, name, only_training=False, variables=()):
    return trial.run(
        python, "timing", "every_call", variables, name=name, only_training=only_training
    )


def _one_round(name, python_2_15, python_1_15, rate):
    """Returns the table's cells. Stock is the faster of the two releases, cell by cell."""
    ours = time_job(sys.executable, name, variables={"ESTIMATOR_KIT": "tf1"})
    others = [time_job(python, name) for python in (python_2_15, python_1_15) if python]
    stock = {key: max(each[key] for each in others) for key in ("train", *CALLS)}
    with_onednn = time_job(python_2_15, name, True, _WITH_ONEDNN)
    return {
        "Stock, steps/s": stock["train"],
        "train": ours["train"] / stock["train"],
        "Limit": rate / ours["operations"] / stock["train"],
        "Against oneDNN": ours["train"] / with_onednn["train"],
        **{call: ours[call] / stock[call] for call in CALLS},
    }


def show(names, python_2_15, python_1_15, rounds):
    if not names:
        return
    rate = trial.run(python_2_15, "timing", "best_rate", _WITH_ONEDNN)["rate"]
    print(f"A large product reaches {rate / 1e9:.0f} GFLOPS.\n")
    rows = {}
    for name in names:
        taken = [_one_round(name, python_2_15, python_1_15, rate) for _ in range(rounds)]
        rows[name] = {key: statistics.median(each[key] for each in taken) for key in taken[0]}
        if len(rows) == 1:
            print("| Job |", " | ".join(rows[name]), "|\n|---" + "|---" * len(rows[name]) + "|")
        cells = " | ".join(f"{value:.3g}" for value in rows[name].values())
        print(f"| {name} | {cells} |", flush=True)
    if rows.keys() >= set(MAIN_JOBS):
        columns = [[rows[name][key] for name in MAIN_JOBS] for key in rows[names[0]]][1:]
        means = " | ".join(f"{statistics.geometric_mean(each):.3g}" for each in columns)
        print(f"| Geometric mean of the first six | | {means} |\n")
