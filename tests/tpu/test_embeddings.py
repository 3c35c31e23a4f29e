"""TPU embeddings, against the CPU's columns and optimizers, and against NumPy.

On TensorFlow 2.15 these run with its own `tpu_embedding`, and later with ours.
"""

import hashlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.tpu import tpu_embedding as te

from estimator_kit import Predictor
from tests import support
from tests.support import Modes, tpu

pytestmark = pytest.mark.parametrize("control_flow", ["v1"], indirect=True)

ROWS, BATCH, STEPS = 7, 8, 3
_random = np.random.default_rng(0)
IDS = _random.integers(-1, ROWS, (2, BATCH * STEPS, 3))  # -1 is a gap.
IDS[0, 2] = -1
IDS[0, 0, 0] = 0  # A CPU looks this id up for an empty example, and so updates its row.
WEIGHTS = _random.uniform(0.5, 2, IDS.shape[1:]).astype(np.float32)
LABELS = _random.normal(size=(BATCH * STEPS, 1)).astype(np.float32)
START = _random.normal(size=(ROWS, 2)).astype(np.float32)


def start(shape, dtype=None, partition_info=None):
    first = partition_info.var_offset[0] if partition_info else 0
    return tf.constant(START[first : first + shape[0]])


def sparse(values, present):
    places = tf.where(present)
    return tf.SparseTensor(
        places, tf.gather_nd(values, places), tf.shape(values, out_type=tf.int64)
    )


def input_fn(params):
    def batch(a, b, weights, labels):
        packed = tf.sort(b, direction="DESCENDING")  # A sequence has no gaps.
        features = {"a": sparse(a, a >= 0), "b": sparse(packed, packed >= 0)}
        return features | {"w": sparse(weights, a >= 0)}, labels

    dataset = tf.data.Dataset.from_tensor_slices((*IDS, WEIGHTS, LABELS))
    if context := params.get("context"):
        dataset = dataset.batch(BATCH // context.num_hosts)
        dataset = dataset.shard(context.num_hosts, context.current_host).unbatch()
    dataset = dataset.batch(params["batch_size"], drop_remainder=True).map(batch)
    return dataset.map(lambda x, y: ({key: x[key] for key in params["keys"]}, y))


def estimator_of(network, spec, keys, model_dir, address, optimizer=None):
    def model_fn(features, labels, mode, params):
        outputs = tf.reduce_sum(tf.sin(network(features)), 1, keepdims=True)
        if mode == Modes.PREDICT:
            return tpu.TPUEstimatorSpec(mode, {"y": outputs})
        loss = tf.reduce_mean(
            tf.square(outputs + tf.get_variable("bias", initializer=0.0) - labels)
        )
        chosen = optimizer or tf.train.GradientDescentOptimizer(0.1)
        chosen = tf.tpu.CrossShardOptimizer(chosen) if params["use_tpu"] else chosen
        step = chosen.minimize(loss, tf.train.get_global_step()) if mode == Modes.TRAIN else None
        metrics = lambda a, b: {"mse": tf.metrics.mean_squared_error(a, b)}, [labels, outputs]
        return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step, eval_metrics=metrics)

    settings = tpu.TPUConfig(2, per_host_input_for_training=tpu.InputPipelineConfig.PER_HOST_V2)
    return tpu.TPUEstimator(
        model_fn,
        str(model_dir),
        tpu.RunConfig(master=address, tpu_config=settings),
        {"keys": keys},
        use_tpu=bool(address),
        train_batch_size=BATCH,
        eval_batch_size=BATCH,
        export_to_tpu=False,
        embedding_config_spec=spec,
    )


def with_columns(columns, parameters, keys, *args):
    def network(features):
        if not columns[0].is_sequence_column():
            return tf.keras.layers.DenseFeatures(columns)(features)
        rows, _ = tf.keras.experimental.SequenceFeatures(columns)(features)
        return tf.reduce_sum(rows[:, :2] * [[1.0], [-2.0]], 1)

    spec = tpu.experimental.EmbeddingConfigSpec(columns, parameters)
    return estimator_of(network, spec, keys, *args)


def column(key, weights=None, combiner="mean"):
    ids = tf.feature_column.categorical_column_with_identity(key, ROWS)
    ids = tf.feature_column.weighted_categorical_column(ids, weights) if weights else ids
    return tf.tpu.experimental.embedding_column(ids, 2, combiner, start)


def shared():
    ids = [tf.feature_column.categorical_column_with_identity(key, ROWS) for key in "ab"]
    return tf.tpu.experimental.shared_embedding_columns(ids, 2, "sum", start)


def sequence():
    ids = tf.feature_column.sequence_categorical_column_with_identity("b", ROWS)
    return [tf.tpu.experimental.embedding_column(ids, 2, initializer=start, max_sequence_length=2)]


def assert_alike(folder):
    expected, found = (support.checkpoint(folder / name) for name in ("cpu", "tpu"))
    # As on hardware, the optimizer gives slots to the variables that catch the gradients.
    assert {name for name in found if "dummy_table" not in name} == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5, err_msg=name)


LIKE_THE_CPU = {
    "mean, momentum": (
        lambda: [column("a"), column("b")],
        "ab",
        te.MomentumParameters(0.1, 0.9, True),
        lambda: tf.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
    ),
    "weighted sqrtn, Adagrad": (
        lambda: [column("a", "w", "sqrtn")],
        "aw",
        te.AdagradParameters(0.1, 0.2),
        lambda: tf.train.AdagradOptimizer(0.1, 0.2),
    ),
    "shared, FTRL": (
        shared,
        "ab",
        te.FtrlParameters(0.1, -0.5, 0.1, 0.01, 0.02),
        lambda: tf.train.FtrlOptimizer(0.1, -0.5, 0.1, 0.01, 0.02),
    ),
    "sequence, SGD": (
        sequence,
        "b",
        te.StochasticGradientDescentParameters(0.1),
        lambda: tf.train.GradientDescentOptimizer(0.1),
    ),
    "weighted mean, proximal Adagrad": (
        lambda: [column("a", "w")],
        "aw",
        te.ProximalAdagradParameters(0.1, 0.1, 0.05, 0.1),
        lambda: tf.train.ProximalAdagradOptimizer(0.1, 0.1, 0.05, 0.1),
    ),
}


@pytest.mark.parametrize("name", LIKE_THE_CPU)
def test_columns_train_as_on_a_cpu_under_the_same_names(tmp_path, control_flow, name, on):
    columns, keys, parameters, optimizer = LIKE_THE_CPU[name]
    for folder, address in (("cpu", None), ("tpu", on(2))):
        estimator = with_columns(
            columns(), parameters, keys, tmp_path / folder, address, optimizer()
        )
        estimator.train(input_fn, steps=STEPS)
    assert_alike(tmp_path)


@pytest.mark.exhaustive
def test_a_pods_tables_resume_evaluate_and_export_on_a_cpu(tmp_path, control_flow, on):
    def estimator(folder, address):
        parts = te.AdagradParameters(0.1), "a", tmp_path / folder, address
        return with_columns([column("a")], *parts, tf.train.AdagradOptimizer(0.1))

    for address in ("virtual://4/hosts=2", on(2)):
        estimator("tpu", address).train(input_fn, steps=STEPS)
        estimator("cpu", None).train(input_fn, steps=STEPS)
    assert_alike(tmp_path)
    found, expected = (estimator("tpu", x).evaluate(input_fn, STEPS)["mse"] for x in (on(2), None))
    assert found == pytest.approx(expected, rel=1e-5)

    def serving():
        ids = {"a": tf.placeholder(tf.int64, [None, 1])}
        return tf.estimator.export.ServingInputReceiver(ids, ids)

    export = estimator("tpu", on(2)).export_saved_model(str(tmp_path / "export"), serving)
    table = support.checkpoint(tmp_path / "cpu")["dense_features/a_embedding/embedding_weights"]
    np.testing.assert_allclose(
        Predictor(export)({"a": [[3]]})["y"], [[np.sin(table[3]).sum()]], atol=1e-5
    )


def configured(model_dir, address, parameters, table=None, **spec):
    spec = tpu.experimental.EmbeddingConfigSpec(
        optimization_parameters=parameters,
        feature_to_config_dict={"a": te.FeatureConfig("t")},
        table_to_config_dict={
            "t": te.TableConfig(
                **{
                    "vocabulary_size": ROWS,
                    "dimension": 2,
                    "initializer": start,
                    "combiner": "sum",
                    **(table or {}),
                }
            )
        },
        **spec,
    )
    still = tf.train.GradientDescentOptimizer(0.0)
    return estimator_of(lambda features: features["a"], spec, "a", model_dir, address, still)


def in_numpy(update, slots=0, ids=IDS[0]):
    """`update` takes the step, and the gradient, weights and slots of the rows that it used."""
    state = np.concatenate([START[None], np.zeros((slots, ROWS, 2))])
    for step, batch in enumerate(np.split(np.arange(BATCH * STEPS), STEPS)):
        counts = (ids[batch, :, None] == np.arange(ROWS)).sum(1)
        found = counts @ state[0]
        errors = np.sin(found).sum(1, keepdims=True) - LABELS[batch]
        gradient, used = counts.T @ (2 * errors * np.cos(found) / BATCH), counts.any(0)
        state[:, used] = update(step, gradient[used], *state[:, used])
    return state


def adam(step, gradient, weights, m, v):
    m, v = 0.8 * m + 0.2 * gradient, 0.9 * v + 0.1 * gradient**2
    return weights - 0.1 * m / np.sqrt(v + 0.01**2), m, v


def rms_prop(step, gradient, weights, ms, mom):
    ms = 0.9 * ms + 0.1 * gradient**2
    mom = 0.5 * mom + 0.1 * gradient / np.sqrt(ms + 0.01)
    return weights - mom, ms, mom


def clipped(step, gradient, weights):
    return [np.clip(0.95 * weights - 0.5 * np.clip(gradient, -0.1, 0.2), -1, 0.5)]


def scheduled(step, gradient, weights):
    return [weights - gradient * (step + 1) * (0.5 if step else 0.1)]


LIKE_NUMPY = {
    "Adam": (adam, ["Adam/m", "Adam/v"], te.AdamParameters(0.1, 0.8, 0.9, 0.01), {}),
    "RMSProp": (
        rms_prop,
        ["RMSProp/ms", "RMSProp/mom"],
        te.RMSPropParameters(0.1, 0.9, 0.5, 0.01),
        {},
    ),
    "clipping and decay": (
        clipped,
        [],
        te.StochasticGradientDescentParameters(0.5, True, -1, 0.5, 0.1, True, -0.1, 0.2),
        {},
    ),
    "a multiplier and a dynamic rate": (
        scheduled,
        [],
        te.StochasticGradientDescentParameters(9.0),
        {
            "table": {"learning_rate_fn": lambda step: tf.cond(step > 0, lambda: 0.5, lambda: 0.1)},
            "experimental_gradient_multiplier_fn": lambda step: tf.cast(step + 1, tf.float32),
        },
    ),
}


@pytest.mark.parametrize("name", LIKE_NUMPY)
def test_configured_tables_equal_numpy(tmp_path, control_flow, name, on):
    update, slots, parameters, settings = LIKE_NUMPY[name]
    configured(tmp_path, on(4), parameters, **settings).train(input_fn, steps=STEPS)
    found = [support.checkpoint(tmp_path)[x] for x in ("t", *(f"t/{slot}" for slot in slots))]
    np.testing.assert_allclose(found, in_numpy(update, len(slots)), atol=1e-5)


def test_ids_take_turns_at_the_hosts_under_mod(tmp_path, control_flow):
    parameters = te.StochasticGradientDescentParameters(0.1)
    estimator = configured(tmp_path, "virtual://4/hosts=2", parameters, partition_strategy="mod")
    estimator.train(input_fn, steps=STEPS)
    rows = np.where(IDS[0] < 0, -1, IDS[0] % 2 * 4 + IDS[0] // 2)
    (expected,) = in_numpy(lambda _, gradient, weights: [weights - 0.1 * gradient], ids=rows)
    np.testing.assert_allclose(support.checkpoint(tmp_path)["t"], expected, atol=1e-5)


def test_an_id_beyond_the_table_is_named(tmp_path, control_flow, on):
    estimator = configured(tmp_path, on(2), te.AdagradParameters(0.1), {"vocabulary_size": 6})
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"t has 6 rows.*the id\] \[6"):
        estimator.train(input_fn, steps=STEPS)


def test_the_configuration_is_the_one_that_tensorflow_2_15_gives_a_tpu(control_flow, graph):
    optimizers = [each[2] for each in (*LIKE_THE_CPU.values(), *LIKE_NUMPY.values())]
    tables = {
        f"t{9 - i}": te.TableConfig(
            1 + i, 2, hot_id_replication=i == 2, optimization_parameters=each
        )
        for i, each in enumerate(optimizers)
    }
    tables["own"] = te.TableConfig(5, 3, learning_rate_fn=abs)
    features = {name: te.FeatureConfig(name, len(name) - 2) for name in tables}
    default = te.AdamParameters(0.1, lazy_adam=False)
    made = te.TPUEmbedding(tables, features, 8, te.TRAINING, "virtual://4/hosts=2", default)
    made.create_variables_and_ops()
    names = sorted(each.op.name for each in (*tf.global_variables(), *tf.local_variables()))
    described = made.config_proto.SerializeToString() + " ".join(names).encode()
    assert hashlib.sha256(described).hexdigest()[:16] == "b687f6eed9f8d485"
