import pytest

from estimator_kit import Options, UsageError, make_run_config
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
