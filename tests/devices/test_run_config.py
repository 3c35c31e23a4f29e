from unittest import mock

import pytest

import input_fns
from estimator_kit import Options, UsageError, make_run_config, train_and_evaluate
from estimator_kit.devices import run_config
from tests.input_fns.support import numbered_records, write_records
from tests.support import tpu


def test_options_reach_the_run_config():
    options = Options(
        model_dir="a", seed=4, save_checkpoints_steps=30, use_tpu=True, tpu="virtual://4"
    )
    config = make_run_config(options)
    assert (config.model_dir, config.tf_random_seed, config.master) == ("a", 4, "virtual://4")
    assert config.save_checkpoints_steps == config.tpu_config.iterations_per_loop == 30
    assert config.tpu_config.num_shards == 4


def test_the_address_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("TPU_NAME", "virtual://4/hosts=2")
    config = make_run_config(Options(use_tpu=True, iterations_per_loop=5)).tpu_config
    assert (config.num_shards, config.iterations_per_loop) == (4, 5)
    assert config.per_host_input_for_training == tpu.InputPipelineConfig.PER_HOST_V2


def test_an_address_without_use_tpu_is_ignored_aloud(caplog):
    assert make_run_config(Options(tpu="virtual://4")).master == ""
    assert "no effect without --use-tpu" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "add --tpu=virtual://8"),
        ({"tpu": "local"}, "no TPU cores"),
        ({"tpu": "virtual:8"}, "not a TPU address"),
        ({"tpu": "virtual://eight"}, "not a virtual TPU"),
        ({"tpu": "virtual://8", "num_shards": 4}, "the TPU has 8 cores"),
        ({"tpu": "virtual://8", "train_batch_size": 20}, "--train-batch-size is 20.* 16 or 24"),
        ({"tpu": "virtual://8", "eval_batch_size": 3}, "--eval-batch-size is 3.* Use 8"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(UsageError, match=message):
        make_run_config(Options(use_tpu=True, **options))


class Connected(Exception):
    pass


@pytest.mark.parametrize(
    ("tpu", "model_dir", "streamed", "message"),
    [
        ("grpc://tpu.invalid:8470", "run", False, "--model-dir run is on this machine"),
        ("my-tpu", "ram://run", False, "which the worker of my-tpu cannot see"),
        ("my-tpu", "gs://bucket/run", True, r"The data in .*a\.tfrecord is on this machine"),
        ("my-tpu", "gs://bucket/run", False, None),
        ("grpc://127.0.0.1:1,grpc://localhost:2", "run", True, None),
        ("local", "run", True, None),
    ],
)
def test_a_remote_worker_is_given_no_local_path(
    tmp_path, monkeypatch, tpu, model_dir, streamed, message
):
    monkeypatch.setattr(run_config, "_resolve", mock.Mock(side_effect=Connected))
    monkeypatch.setattr("estimator_kit.job.model_dir.fitted_state_file", lambda _: None)
    monkeypatch.setattr(
        "estimator_kit.job.stored_run.with_stored_keep_checkpoints", lambda options: options
    )
    monkeypatch.chdir(tmp_path)
    path = write_records(tmp_path / "a.tfrecord", numbered_records(range(4)))
    input_fn = input_fns.input_fn_builder(
        input_fns.open_source(path, cache=not streamed), training=True
    )
    options = Options(model_dir=model_dir, use_tpu=True, tpu=tpu)
    with pytest.raises(UsageError if message else Connected, match=message):
        train_and_evaluate(lambda features: None, input_fn, None, options)
