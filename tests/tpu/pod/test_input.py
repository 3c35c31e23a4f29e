import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.tpu import pod_input


@pytest.mark.parametrize(
    ("graph_seed", "op_seed", "shared_seed", "are_alike", "is_dealt_out"),
    [
        (None, None, None, True, False),
        (0, None, None, True, True),
        (None, 0, None, True, True),
        (None, None, 5, True, True),
        (0, None, None, False, False),
    ],
)
def test_only_an_order_that_all_hosts_share_is_dealt_out(
    graph, graph_seed, op_seed, shared_seed, are_alike, is_dealt_out
):
    class TwoHosts:
        num_hosts = 2

    def input_fn(context):
        return tf.data.Dataset.range(8).shuffle(8, op_seed).batch(1)

    graph.seed = graph_seed
    context = pod_input.tpu_context.TPUContext(TwoHosts)
    own = pod_input.own_share(
        input_fn, 1, 2, shared_seed, lambda x: [x, x + (not are_alike)], context
    )
    everything = own.unbatch().batch(8)
    assert graph.seed == graph_seed
    with tf.Session() as session:
        rows = session.run(tf.data.make_one_shot_iterator(everything).get_next())
    assert len(rows) == (4 if is_dealt_out else 8)
