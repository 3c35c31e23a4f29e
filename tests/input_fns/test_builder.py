import collections

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import input_fns
from estimator_kit import UsageError
from input_fns import MASK_KEY
from tests.support import Modes, stock_estimator, tpu

Input = tpu.InputPipelineConfig


def numbered(count, **options):
    numbers = np.arange(count, dtype=np.int32)
    return input_fns.input_fn_builder((numbers, numbers % 2), **options)


def ids(dataset, batches):
    return [int(x) for features, _ in dataset.take(batches) for x in features["inputs"]]


def recording_model_fn(seen):
    """Appends the real examples of each step's global batch to `seen`."""

    def model_fn(features, labels, mode, params):
        def record(numbers, mask):
            return [tf.py_func(lambda n, m: seen.append(n[m > 0].tolist()), [numbers, mask], [])]

        loss = tf.tpu.cross_replica_sum(0.0) if params["use_tpu"] else tf.constant(0.0)
        return tpu.TPUEstimatorSpec(
            mode,
            loss=loss,
            train_op=tf.train.get_global_step().assign_add(1) if mode == Modes.TRAIN else None,
            host_call=(record, [features["inputs"], features[MASK_KEY]]),
        )

    return model_fn


def test_shapes_are_static_and_dtypes_suit_a_tpu():
    features = {"wide": np.zeros((5, 3), np.float64), "narrow": np.zeros(5, np.int16)}
    for training in (True, False):
        input_fn = input_fns.input_fn_builder((features, [0, 1, 0, 1, 1]), training=training)
        assert input_fn({"batch_size": 4}).element_spec == (
            {
                "wide": tf.TensorSpec([4, 3], tf.float32),
                "narrow": tf.TensorSpec([4], tf.int32),
                MASK_KEY: tf.TensorSpec([4], tf.float32),
            },
            tf.TensorSpec([4], tf.int64),
        )


def test_each_epoch_has_every_example_in_a_new_order():
    first, second = np.reshape(ids(numbered(30, training=True)({"batch_size": 4}), 15), (2, 30))
    assert sorted(first) == sorted(second) == list(range(30))
    assert list(first) not in (list(second), list(range(30)))


def test_the_seed_decides_the_order():
    a, b, c = (ids(numbered(30, training=True, seed=s)({"batch_size": 5}), 6) for s in (0, 0, 1))
    assert a == b != c


@pytest.mark.parametrize(("count", "batch_size"), [(10, 4), (3, 8), (8, 4), (1, 1)])
def test_the_last_evaluation_batch_is_padded_and_masked(count, batch_size):
    batches = [f for f, _ in numbered(count, training=False)({"batch_size": batch_size})]
    numbers, mask = (np.concatenate([b[key] for b in batches]) for key in ("inputs", MASK_KEY))
    assert list(numbers[:count]) == list(range(count))
    assert list(mask) == [1] * count + [0] * (-count % batch_size)


LAYOUTS = [
    ("virtual://4", Input.PER_HOST_V1),
    ("virtual://4", Input.BROADCAST),
    ("virtual://4/hosts=2", Input.PER_HOST_V1),
    ("virtual://4/hosts=2", Input.PER_HOST_V2),
]


@pytest.mark.parametrize(("device", "mode"), LAYOUTS)
def test_global_batches_are_one_devices_also_after_a_restart(tmp_path, device, mode):
    input_fn, seen = numbered(21, training=True, seed=5), []
    estimator = stock_estimator(
        recording_model_fn(seen), tmp_path, device, batch_size=8, per_host_input_for_training=mode
    )
    estimator.train(input_fn, steps=3).train(input_fn, steps=3)
    expected = np.reshape(ids(input_fn({"batch_size": 8}), 6), (6, 8))
    np.testing.assert_array_equal(np.sort(seen), np.sort(expected))


@pytest.mark.parametrize("count", [1, 13])
@pytest.mark.parametrize(("device", "mode"), [*LAYOUTS[:2], LAYOUTS[3], ("cpu", True)])
def test_evaluation_sees_each_example_once_even_with_steps_to_spare(tmp_path, device, mode, count):
    seen = []
    estimator = stock_estimator(
        recording_model_fn(seen), tmp_path, device, batch_size=8, per_host_input_for_training=mode
    )
    estimator.evaluate(numbered(count, training=False), steps=4)
    assert collections.Counter(x for batch in seen for x in batch) == dict.fromkeys(range(count), 1)


def test_a_missing_batch_size_is_explained():
    with pytest.raises(UsageError, match=r"params\['batch_size'\]"):
        numbered(4, training=True)({})


def test_a_run_that_holds_out_examples_refuses_to_train_on_all(tmp_path):
    data = np.arange(50.0), np.arange(50) % 2
    part = input_fns.input_fn_builder(input_fns.open_source(data, eval_fraction=0.2), training=True)
    (tmp_path / "data.json").write_text(part.sidecars()["data.json"])
    assert part.like(str(tmp_path)).num_examples == part.num_examples < 50
    assert input_fns.input_fn_builder(data, training=False).like(str(tmp_path)).num_examples == 50
    with pytest.raises(UsageError, match=r"with eval_fraction=0\.2 again"):
        input_fns.input_fn_builder(data, training=True).like(str(tmp_path))
