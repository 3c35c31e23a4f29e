"""Our speed against stock Estimator, Keras 3 and JAX. Run `make bench`.

The contenders of a comparison take turns, round after round. Each cell is the median, with the
lowest and the highest. A ratio is taken within each round.
"""

import argparse
import functools
import statistics
import sys

from benchmarks.speed import job_table, trial
from benchmarks.speed.workloads import WORKLOADS

# As the train command has it.
ours = functools.partial(
    trial.run, sys.executable, "ours", variables={"TF_ENABLE_ONEDNN_OPTS": "1"}
)


def training(old_python, model):
    shared = {"model": model, **WORKLOADS[model]._asdict()}
    here = functools.partial(trial.run, sys.executable, function="train", **shared)
    old = functools.partial(trial.run, old_python, function="train", **shared)
    return {
        "ours": lambda: ours("train", **shared),
        "stock": lambda: old("stock"),
        "Keras 3, XLA": lambda: here("keras_peer", xla=True),
        "Keras 3": lambda: here("keras_peer", xla=False),
        "JAX": lambda: here("jax_peer"),
        "ours, saving only at the end": lambda: ours(
            "train", **shared, save_checkpoints_steps=10**6
        ),
        "ours, own model_fn": lambda: ours("train", **shared, own=True),
    }


def virtual(model, steps):
    shared = {"model": model, "batch_size": 128, "steps": steps, "interval": 100}
    return {
        "8 cores": lambda: ours("train", **shared, tpu="virtual://8"),
        "one device": lambda: ours("train", **shared),
    }


def pjrt(model):
    shared = {"model": model, **WORKLOADS[model]._asdict()}
    train = functools.partial(ours, "train", **shared, tpu="pjrt://cpu:1")
    return {
        "pjrt://cpu:1, saving only at the end": lambda: train(save_checkpoints_steps=10**6),
        "JAX, which never saves": lambda: trial.run(sys.executable, "jax_peer", "train", **shared),
        "pjrt://cpu:1, saving every 100 steps": train,
    }


def unchanged(old_pythons, function, mode="tf2", **arguments):
    script = functools.partial(trial.run, contender="scripts", function=function, **arguments)
    return {
        "under run": lambda: script(sys.executable, variables={"ESTIMATOR_KIT": mode}),
        **{
            name: functools.partial(script, python)
            for name, python in old_pythons.items()
            if python
        },
    }


def comparisons(old_python, python_1_15=None):
    """Returns, by name, the reading to compare and the contenders. The first is the subject."""
    cnn = {"model": "template_cnn", **WORKLOADS["template_cnn"]._asdict()}
    stock = functools.partial(trial.run, old_python, "stock")
    script = functools.partial(unchanged, {"2.15": old_python, "1.15": python_1_15})
    small = {"batch_size": 16, "steps": 4000, "interval": 100}
    bert = {"batch_size": 8, "steps": 24}

    def against_stock(function, **arguments):
        return {
            "ours": lambda: ours(function, **arguments),
            "stock": lambda: stock(function, **arguments),
        }

    def graph_for(cores):
        return lambda: ours("build_graph", model="template_cnn", batch_size=128, cores=cores)

    return {
        **{model: ("speed", training(old_python, model)) for model in WORKLOADS},
        **{
            f"virtual_{model}": ("speed", virtual(model, steps))
            for model, steps in (("mlp", 2000), ("template_cnn", 1000), ("fashion_cnn", 500))
        },
        **{f"pjrt_{model}": ("speed", pjrt(model)) for model in WORKLOADS},
        "script_mlp": ("speed", script("train", model="mlp", **small)),
        "script_evaluations": (
            "seconds",
            script("train_and_evaluate", **cnn | {"steps": 2000}, examples=1024),
        ),
        "script_predictions": (
            "seconds",
            script("predict_in_a_loop", model="template_cnn", calls=40),
        ),
        "script_start": (
            "seconds_to_first_step",
            script("train", **cnn | {"steps": 1, "interval": 1}),
        ),
        "bert": (
            "train",
            {
                "ours": lambda: ours("bert", **bert),
                "bert-tensorflow": lambda: job_table.time_job(old_python, "bert", True),
            },
        ),
        **{
            f"products_{model}": (
                "share",
                {"ours": functools.partial(ours, "share_of_products", model=model)},
            )
            for model in WORKLOADS
        },
        "graph": ("seconds", {"32 cores": graph_for(32), "8 cores": graph_for(8)}),
        "evaluations": (
            "seconds",
            against_stock("evaluate_often", **cnn | {"steps": 2000}, examples=1024),
        ),
        "predictor": ("seconds", against_stock("predict_one", model="template_cnn", calls=50)),
        "start": (
            "seconds_to_first_step",
            against_stock("train", **cnn | {"steps": 1, "interval": 1}),
        ),
        "memory": (
            "peak_mib",
            against_stock("train", **cnn)
            | {
                "ours, 10 times the steps": lambda: ours(
                    "train", **cnn | {"steps": 10 * cnn["steps"]}
                )
            },
        ),
    }


def spread(values):
    return f"{statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g})"


def compare(name, reading, contenders, rounds):
    taken = [{who: run() for who, run in contenders.items()} for _ in range(rounds)]
    sizes = {who: found["weights"] for who, found in taken[0].items() if "weights" in found}
    if len(set(sizes.values())) > 1:
        raise RuntimeError(f"The contenders' {name} differ in their number of weights: {sizes}")
    subject = next(iter(contenders))
    for who in contenders:
        ratios = [each[subject][reading] / each[who][reading] for each in taken]
        values = spread([each[who][reading] for each in taken])
        unit = "steps/s" if reading in ("speed", "train") else reading
        print(
            f"| {name} | {who} | {unit} | {values} | {'' if who == subject else spread(ratios)} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stock-python", required=True, help="One with TensorFlow 2.15.1 and JAX.")
    parser.add_argument("--python-1-15", help="One with TensorFlow 1.15, for the scripts.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[*job_table.JOBS, *comparisons(None)])
    given = parser.parse_args()
    jobs = [name for name in job_table.JOBS if not given.only or name in given.only]
    job_table.show(jobs, given.stock_python, given.python_1_15, given.rounds)
    print(
        "| Comparison | Contender | Unit | Value | The first over this one |\n|---|---|---|---|---|"
    )
    for name, (reading, contenders) in comparisons(given.stock_python, given.python_1_15).items():
        if not given.only or name in given.only:
            compare(name, reading, contenders, given.rounds)


if __name__ == "__main__":
    main()
