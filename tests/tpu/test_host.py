"""Scripts that name a TPU of their own, under `run --tpu`."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit import run
from tests import forking, support
from tests.support import tpu
from tests.tpu.test_estimator import PLAIN, input_fn

TRAIN = """
def model_fn(features, mode, params):
    mean = tf.get_variable("mean", [], use_resource=True)
    loss = tf.reduce_mean(tf.square(tf.cast(features, tf.float32) - mean))
    optimizer = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.5))
    step = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step)

def input_fn(params):
    context = params["context"]
    print("cores", context.num_replicas)
    numbers = tf.data.Dataset.range(8).shard(context.num_hosts, context.current_host)
    return numbers.repeat().batch(params["batch_size"], drop_remainder=True)

config = tf.estimator.tpu.RunConfig(model_dir="run", **where)
estimator = tf.estimator.tpu.TPUEstimator(model_fn, config=config, train_batch_size=8)
print("mean", estimator.train(input_fn, max_steps=2).get_variable_value("mean"))
"""
PROLOGUES = {
    "a name": """
from tensorflow.python.tpu.client.client import Client
Client("my-tpu").configure_tpu_version("1.15")
Client("my-tpu").wait_for_healthy()
resolver = tf.distribute.cluster_resolver.TPUClusterResolver("my-tpu", zone="z", project="p")
tf.Session.reset(resolver.get_master())
tf.tpu.experimental.initialize_tpu_system(resolver)
where = {"cluster": resolver}
""",
    "Colab's address": """
where = {"master": "grpc://" + os.environ["COLAB_TPU_ADDR"]}
with tf.Session(where["master"]) as session:
    assert sum(each.device_type == "TPU" for each in session.list_devices()) == 4
tf.config.experimental_connect_to_host(where["master"])
""",
    "Colab's resolver": """
resolver = tf.distribute.cluster_resolver.TPUClusterResolver("grpc://127.0.0.1:1")
assert len(resolver.cluster_spec().as_dict()["worker"]) == 2
tf.config.experimental_connect_to_cluster(resolver)
assert tf.tpu.experimental.initialize_tpu_system(resolver).num_tasks == 2
tf.tpu.experimental.shutdown_tpu_system(resolver)
where = {"cluster": resolver}
""",
    "an empty master": "where = {}",
}


def run_on(tmp_path, address, text, *flags, start=forking.python):
    (tmp_path / "job.py").write_text(f"import os\nimport tensorflow.compat.v1 as tf\n{text}")
    arguments = *flags, f"--tpu={address}", "job.py"
    return support.run_legacy(*arguments, cwd=tmp_path, start=start).stdout


@pytest.mark.parametrize("name", PROLOGUES)
def test_each_way_of_naming_a_tpu(tmp_path, name):
    flags = ["--tf1"] * (name == "a name")
    printed = run_on(tmp_path, "virtual://4/hosts=2", PROLOGUES[name] + TRAIN, *flags)
    assert printed == "cores 4\ncores 4\nmean 3.5\n"


def test_a_child_inherits_the_address(tmp_path):
    (tmp_path / "child.py").write_text(f"import tensorflow.compat.v1 as tf\nwhere = {{}}\n{TRAIN}")
    (tmp_path / "job.py").write_text("import os, sys; os.system(sys.executable + ' child.py')")
    done = support.run_legacy("--tpu", "virtual://2", "job.py", cwd=tmp_path)
    assert done.stdout == "cores 2\nmean 3.5\n", done.stderr[-2000:]


@pytest.mark.parametrize("address", ["grpc://127.0.0.1:1", "local", "virtual://0", ""])
def test_only_a_back_end_can_stand_in(capsys, address):
    assert run.main([f"--tpu={address}", "job.py"]) == 2
    assert "virtual://" in capsys.readouterr().err


@pytest.fixture
def host(monkeypatch, graph):
    monkeypatch.setenv("ESTIMATOR_KIT_TPU", "virtual://2")


def test_a_hosts_own_session_takes_its_variables_along_to_the_tpu(host):
    class Own(tf.Session):
        pass

    count, unset = (tf.Variable(1.0, use_resource=x) for x in (True, False))
    fed = tf.placeholder(tf.float32)
    with Own() as session:
        session.run(count.initializer)
        session.run(count.assign_add(2.0))
        doubled = 2 * fed
        assert session.partial_run(session.partial_run_setup(doubled, fed), doubled, {fed: 4}) == 8
        sums = tf.tpu.replicate(lambda x: tf.tpu.cross_replica_sum(x * count), [[1.0], [2.0]])
        assert session.run(sums) == [[9], [9]]
        assert not session.run(tf.is_variable_initialized(unset))


def test_keras_and_a_server_of_this_process_work_as_ever(host):
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, kernel_initializer="ones")])
    assert model.predict(np.float32([[1, 2]])) == 3
    kept, server = tf.Variable(5.0), tf.train.Server({"local": ["127.0.0.1:0"]})
    tf.Session(server.target).run(kept.initializer)
    assert tf.Session(server.target).run(kept) == 5


def test_a_sum_outside_any_replicated_computation_has_one_replica(host):
    weight = tf.Variable(3.0)
    step = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.25)).minimize(weight**2)
    with tf.Session() as session:
        session.run(weight.initializer)
        session.run(step)
        assert session.run(weight) == 1.5


@pytest.mark.parametrize(
    ("address", "shape", "first_host"),
    [
        ("virtual://8", [2, 2, 1, 2], [[0, 0], [1, 0], [0, 1], [1, 1]]),
        ("virtual://32/hosts=4", [4, 4, 1, 2], [[0, 0], [1, 0], [0, 1], [1, 1]]),
        ("virtual://2", [1, 1, 1, 2], [[0, 0]]),
        ("virtual://9/hosts=3", [3, 3, 1, 1], [[0, 0], [0, 2]]),
    ],
)
def test_the_topology_is_a_grid_of_chips(graph, address, shape, first_host):
    with tf.Session(address) as session:
        topology = tf.tpu.experimental.Topology(session.run(tf.tpu.initialize_system()))
    assert topology.mesh_shape.tolist() == shape
    assert topology.device_coordinates[0, ::2, :2].tolist() == first_host
    assert not topology.missing_devices.size


def test_a_tpu_runs_meta_graph_restores_on_a_cpu(tmp_path, control_flow):
    config = tpu.RunConfig(master="virtual://2", model_dir=str(tmp_path))
    estimator = tpu.TPUEstimator(PLAIN, config=config, train_batch_size=16).train(input_fn, steps=2)
    with tf.Graph().as_default(), tf.Session() as session:
        path = estimator.latest_checkpoint()
        tf.train.import_meta_graph(f"{path}.meta").restore(session, path)
        found = session.run(tf.trainable_variables()[0])
        with pytest.raises(tf.errors.OpError):
            session.run(tf.get_collection("_tpu_train_op"))
    assert (found == estimator.get_variable_value("dense/kernel")).all()
