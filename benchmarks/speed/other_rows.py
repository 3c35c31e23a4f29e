"""The comparisons beside the jobs: a script's other waits, and training from flags."""

import functools
import sys
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.speed import job_rows, trial
from benchmarks.speed.workloads import WORKLOADS

CNN = {"model": "template_cnn", **WORKLOADS["template_cnn"]._asdict()}
FIRST_STEP = CNN | {"steps": 1, "interval": 1}
EVALUATIONS = CNN | {"steps": 2000, "examples": 1024}


class Comparison(NamedTuple):
    """One reading of ours, and the same of each reference."""

    reading: str
    ours: Callable[[], dict]
    references: dict[str, Callable[[], dict]]


def _trial(python, contender, function, variables=(), **arguments):
    return functools.partial(trial.run, python, contender, function, variables, **arguments)


def _from_flags(function, **arguments):
    """The train command turns oneDNN on."""
    return _trial(sys.executable, "ours", function, job_rows.WITH_ONEDNN, **arguments)


def comparisons(python_2_15, python_1_15):
    """Returns them by name."""
    pythons = {"2.15": python_2_15, "1.15": python_1_15}

    def script(reading, function, **arguments):
        return Comparison(
            reading,
            _trial(sys.executable, "scripts", function, {"ESTIMATOR_KIT": "tf1"}, **arguments),
            {
                x: _trial(pythons[x], "scripts", function, **arguments)
                for x in pythons
                if pythons[x]
            },
        )

    def against_stock(reading, function, **arguments):
        stock = _trial(python_2_15, "stock", function, **arguments)
        return Comparison(reading, _from_flags(function, **arguments), {"2.15": stock})

    bert = functools.partial(job_rows.time_job, python_2_15, "bert", only_training=True)
    return {
        "script_start": script("seconds_to_first_step", "train", **FIRST_STEP),
        "script_evaluations": script("seconds", "train_and_evaluate", **EVALUATIONS),
        "script_predictions": script("seconds", "predict_in_a_loop", model=CNN["model"], calls=40),
        **{model: _training(python_2_15, model) for model in WORKLOADS},
        "flags_bert": Comparison(
            "train", _from_flags("bert", batch_size=8, steps=24), {"2.15": bert}
        ),
        "flags_evaluations": against_stock("seconds", "evaluate_often", **EVALUATIONS),
        "flags_memory": against_stock("peak_mib", "train", **CNN),
        "virtual_mlp": _virtual("mlp", steps=2000),
        "virtual_fashion_cnn": _virtual("fashion_cnn", steps=300),
        **{f"pjrt_{model}": _pjrt(model) for model in ("mlp", "transformer_lm")},
    }


def _training(python_2_15, model):
    shared = {"model": model, **WORKLOADS[model]._asdict()}
    references = {
        "2.15": _trial(python_2_15, "stock", "train", **shared),
        "Keras 3": _trial(sys.executable, "keras_peer", "train", xla=False, **shared),
        "with XLA": _trial(sys.executable, "keras_peer", "train", xla=True, **shared),
        "JAX": _trial(sys.executable, "jax_peer", "train", **shared),
    }
    return Comparison("speed", _from_flags("train", **shared), references)


def _virtual(model, steps):
    shared = {"model": model, "batch_size": 128, "steps": steps, "interval": 50}
    ours = _from_flags("train", tpu="virtual://8", **shared)
    return Comparison("speed", ours, {"One device": _from_flags("train", **shared)})


def _pjrt(model):
    """Neither side saves a checkpoint before the end."""
    shared = {"model": model, **WORKLOADS[model]._asdict()}
    ours = _from_flags("train", tpu="pjrt://cpu:1", save_checkpoints_steps=10**6, **shared)
    return Comparison("speed", ours, {"JAX": _trial(sys.executable, "jax_peer", "train", **shared)})


def is_cost(comparison):
    """Returns whether less is better."""
    return comparison.reading not in ("speed", "train")


def one_round(comparison):
    """Returns the references' readings, and how many times better than the best of them ours is."""
    ours = comparison.ours()
    found = {name: run() for name, run in comparison.references.items()}
    if len({each["weights"] for each in (ours, *found.values()) if "weights" in each}) > 1:
        raise RuntimeError(f"The contenders differ in their number of weights: {ours}, {found}")
    references = {name: each[comparison.reading] for name, each in found.items()}
    if is_cost(comparison):
        return references, {"Ratio": min(references.values()) / ours[comparison.reading]}
    return references, {"Ratio": ours[comparison.reading] / max(references.values())}
