"""Reads an Estimator's speed and size from its model directory, so that no hook slows it."""

import pathlib

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.speed.workloads import WARM_INTERVALS


def of_training(folder, interval):
    times = {
        event.step: event.wall_time
        for path in pathlib.Path(folder).glob("events.out.*")
        for event in tf.train.summary_iterator(str(path))
        if any(value.tag == "loss" for value in event.summary.value)
    }
    last = max(times)
    warm = min((step for step in times if step >= WARM_INTERVALS * interval), default=last)
    shapes = dict(tf.train.list_variables(str(folder)))
    return {
        "first_step_at": times[min(times)],
        "speed": (last - warm) / (times[last] - times[warm]) if last > warm else None,
        "weights": sum(int(np.prod(shapes[name])) for name in shapes if f"{name}/Adam" in shapes),
    }
