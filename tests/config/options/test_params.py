"""The user's own settings: how they are read, stored and compared, and that they reach `params`."""

import json
import random

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import yaml

from estimator_kit import Options, UsageError, train
from estimator_kit.checking import request
from estimator_kit.config import file, flags
from estimator_kit.config.options import as_params

MODEL = f"--model={__name__}:network"
CONFIG = """\
params:
  width: 64
  rate: 1e-3
  code: "12"
  deep: false
  layers: [4, 2]
"""
DECLARED = {"width": 64, "rate": 0.001, "code": "12", "deep": False, "layers": [4, 2]}


def network(features, num_outputs, params):
    hidden = tf.layers.dense(tf.layers.flatten(features), params["width"], name="hidden")
    return tf.layers.dense(hidden, num_outputs)


def own(*arguments):
    """Returns the settings as JSON, which tells 1 from 1.0 and from true."""
    return json.dumps(dict(flags.parse([MODEL, *arguments], "train").params))


@pytest.fixture
def config(tmp_path):
    (tmp_path / "mine.yaml").write_text(CONFIG)
    return f"--config={tmp_path}/mine.yaml"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("width=64,depth=2", {"width": 64, "depth": 2}),
        ("a=-1e-3, b=.5, c=True, d=None,", {"a": -0.001, "b": 0.5, "c": True, "d": None}),
        ("hidden-units=[64, 32],names=['a', b]", {"hidden_units": [64, 32], "names": ["a", "b"]}),
        ("""a=007,b='1',c="x,y",d=gs://b/c=d""", {"a": "007", "b": "1", "c": "x,y", "d": "gs://b/c=d"}),
        ("a=no,b=1_000,c=,d=Köln", {"a": "no", "b": "1_000", "c": "", "d": "Köln"}),
    ],
)  # fmt: skip
def test_values_are_read_as_people_type_them(text, expected):
    assert own(f"--params={text}") == json.dumps(expected)


@pytest.mark.parametrize(
    ("line", "changed"),
    [
        ("", {}),
        ("--width 32.0 --rate=1", {"width": 32, "rate": 1.0}),
        ("--width=0.5 --rate -1e-3", {"width": 0.5, "rate": -0.001}),
        ("--code 13 --deep --layers=8,4", {"code": "13", "deep": True, "layers": [8, 4]}),
        ("--deep --nodeep --layers [8]", {"layers": [8]}),
        ("--params=width=1 --params=new-one=2 --new_one=3", {"width": 1, "new_one": 3}),
    ],
)
def test_a_declared_name_is_a_flag(config, line, changed):
    assert own(config, *line.split()) == json.dumps(DECLARED | changed)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--widht=3", "Did you mean --width"),
        ("--width=wide", "--width must be a number"),
        ("--deep=2", "--deep must be true or false"),
        ("--params=layers=64,32", "Put a list in brackets"),
        ("--params=a=1 b=2", "between commas"),
        ("--params=a=1;b=2", "between commas"),
        ("--config=other.yaml", "--config is given twice"),
        ("--params=a=1,a=2", "sets a twice"),
        ("--params=2d=1", "cannot name a setting '2d'"),
        ("--params=learning-rate=1", "Give --learning-rate instead"),
        ("--params=batch_size=1", "Give --train-batch-size instead"),
        ("--params=context=1", "that name is taken"),
        ("--model=mlp", "No function of yours would get the params width, rate"),
    ],
)
def test_mistakes_name_their_fix(config, line, message):
    with pytest.raises(UsageError, match=message):
        own(config, line)


def test_check_takes_them_too(config):
    asked = request.parse([MODEL, config, "--width=3", "--json"], "check")
    assert flags.to_options(asked.train_flags).params == DECLARED | {"width": 3}


def test_sagemaker_sends_them_as_hyperparameters(monkeypatch):
    stored = {"params": {"k": 1, "layers": [1]}, "k": 2, "layers": [8, 4]}
    monkeypatch.setenv("SM_HPS", json.dumps(stored | {"_tuning_objective_metric": "loss"}))
    line = "--_tuning_objective_metric loss -k 2 --layers [8, 4] --params k=1,layers=[1]"
    assert own(*line.split()) == json.dumps({"k": 2, "layers": [8, 4]})


def test_any_values_survive_a_config_file_and_their_own_text(tmp_path):
    chance = random.Random(0)
    letters = [*"""a1 ,="'[]#:\\\n-.é""", "true", "null", "1e3", "007"]

    def single():
        text = "".join(chance.choices(letters, k=chance.randrange(4)))
        return chance.choice([text, text, chance.randrange(-9, 9), 1e-7, 2.0, np.inf, True, None])

    for _ in range(100):
        values = {"on": single(), "null": single(), "b": [single(), single()], "c": []}
        options = Options(params=values)
        (tmp_path / "config.yaml").write_text(file.dump(options), encoding="utf-8")
        from_file = file.load(f"{tmp_path}/config.yaml")["params"]
        from_text = Options(params=as_params(options)["params"]).params
        assert json.dumps(dict(from_file)) == json.dumps(dict(from_text)) == json.dumps(values)


def test_they_shape_the_model_and_stay_with_its_run(tmp_path, capsys):
    folder = f"--model-dir={tmp_path}"
    same = [folder, MODEL, "--max-steps=1", "--eval-steps=1", "--params=width=8,depth=1"]
    assert train.main([*same, "--width=3"]) == 0
    assert tf.train.load_variable(str(tmp_path), "hidden/bias").shape == (3,)
    stored = yaml.safe_load((tmp_path / "config.yaml").read_text())
    assert stored["params"] == {"width": 3, "depth": 1}
    assert train.main([folder, "--mode=eval"]) == 0
    assert train.main([*same, "--width=3", "--depth=2"]) == 2
    assert "--params was width=3,depth=1, and is now width=3,depth=2" in capsys.readouterr().err


def test_a_setting_keeps_a_name_that_a_later_flag_has():
    options = flags.parse([MODEL, "--params=hidden_units=8", "--hidden-units=16"], "train")
    assert (options.hidden_units, as_params(options)["hidden_units"]) == (None, 16)
    assert "hidden_units" not in as_params(flags.parse([MODEL], "train"))
    assert as_params(flags.parse([MODEL, "--hidden-units=4,2"], "train"))["hidden_units"] == "4,2"
