import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.tpu import pod_input


@pytest.mark.parametrize(
    ("graph_seed", "op_seed", "is_dealt_out"),
    [(None, None, False), (0, None, True), (None, 0, True)],
)
def test_only_an_order_that_all_hosts_share_is_dealt_out(graph, graph_seed, op_seed, is_dealt_out):
    class TwoHosts:
        num_hosts = 2

    def input_fn(context):
        return tf.data.Dataset.range(8).shuffle(8, op_seed).batch(1)

    graph.seed = graph_seed
    context = pod_input.tpu_context.TPUContext(TwoHosts)
    everything = pod_input.own_share(input_fn, 1, 2, context).unbatch().batch(8)
    with tf.Session() as session:
        rows = session.run(tf.data.make_one_shot_iterator(everything).get_next())
    assert len(rows) == (4 if is_dealt_out else 8)
