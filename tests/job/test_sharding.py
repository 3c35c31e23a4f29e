"""Each worker's share of a user's input."""

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.distribution.layout import Layout
from estimator_kit.job import sharding
from estimator_kit.topology.cluster import Cluster, Task


@pytest.mark.parametrize(
    ("input_fn", "expected"),
    [
        (lambda config: tf.data.Dataset.range(config.save_summary_steps), [1, 3]),
        (lambda config: tf.data.Dataset.range(config.task_id, 4), [0, 1, 2, 3]),
    ],
    ids=["for a setting", "for its place"],
)
def test_an_input_fn_that_takes_config_is_sharded_unless_it_asks_for_its_place(
    graph, input_fn, expected
):
    jobs = {"worker": ["localhost:1", "localhost:2"], "ps": ["localhost:3"]}
    layout = Layout("parameter_server", Cluster("TF_CONFIG", jobs, Task("worker", 1)))
    config = tf.estimator.RunConfig(save_summary_steps=4)
    rows = sharding.sharded(input_fn, layout)({}, "train", config).batch(9)
    with tf.Session() as session:
        assert session.run(tf.data.make_one_shot_iterator(rows).get_next()).tolist() == expected
