"""A new built-in part is one file, here this one, and one line of the registry."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import model_fns
from estimator_kit import train
from estimator_kit.contract import parts
from input_fns.base.formats import Format
from input_fns.sources import arrays
from tests import support


class AbsoluteError(model_fns.Regression):
    def losses(self, outputs, labels):
        return tf.abs(outputs[:, 0] - labels)


def line(features, num_outputs):
    return tf.layers.dense(features, num_outputs, use_bias=False, kernel_initializer="zeros")


def doubled_sgd(learning_rate, *, momentum=0.0):
    return model_fns.optimizers.momentum(lambda step: 2 * learning_rate(step), momentum=momentum)


def open_pairs(paths, name, settings, like):
    x, y = np.loadtxt(paths[0], np.float32, unpack=True)
    return arrays.open_arrays((x[:, None], y), settings, like)


PAIRS = Format(open_pairs, names=r"\.pairs$")


def test_new_parts_get_flags_help_and_detection(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    here = "tests.assembly.test_parts:"
    head = parts.Head(f"{here}AbsoluteError", size="quantities", network="line")
    monkeypatch.setitem(parts.HEADS, "absolute", head)
    monkeypatch.setitem(parts.NETWORKS, "line", parts.Network(f"{here}line"))
    monkeypatch.setitem(parts.OPTIMIZERS, "doubled", parts.Optimizer(f"{here}doubled_sgd"))
    monkeypatch.setitem(parts.FORMATS, "pairs", f"{here}PAIRS")
    (tmp_path / "a.pairs").write_text("1 10\n1 10\n")

    flags = "--train-data=a.pairs --eval-data=a.pairs --head=absolute --optimizer=doubled"
    more = "--momentum=0.5 --learning-rate=0.5 --max-steps=2 --model-dir=run"
    assert train.main(f"{flags} {more}".split()) == 0
    assert support.checkpoint("run")["dense/kernel"] == pytest.approx(1 + 1.5)
    assert json.loads((tmp_path / "run/result.json").read_text())["metrics"]["loss"] == 7.5
    with pytest.raises(SystemExit):
        train.main(["--help"])
    assert "sgd, doubled." in " ".join(capsys.readouterr().out.split())
