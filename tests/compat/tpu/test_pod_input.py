"""How a script's input is shared out. Each test plays both hosts, one after the other."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.tpu import pod_input
from estimator_kit.contract.errors import UsageError

Dataset = tf.data.Dataset
EVALUATION = 5
"""The seed that all hosts share in an evaluation."""


class TwoHosts:
    num_hosts = 2


def shares(make, seed=None, graph_seed=None, asks=False):
    """Returns the rows that each host reads, where `make` takes the host and returns its input."""
    sent = {}

    def play(host, gather, reads):
        def input_fn(context):
            context.was_asked_for_host = asks
            return make(host)

        with tf.Graph().as_default() as graph, tf.Session() as session:
            graph.seed = graph_seed
            context = pod_input.tpu_context.TPUContext(TwoHosts)
            own = pod_input.own_share(input_fn, host, 2, seed, gather, context)
            assert graph.seed == graph_seed
            if not reads:
                return None
            if not tf.is_tensor(own):
                rows = tf.data.make_initializable_iterator(own.batch(100))
                session.run(rows.initializer)
                own = rows.get_next()
            return session.run(own).tolist()

    for host in (0, 1):
        play(host, lambda value, host=host: [sent.setdefault(host, value)], reads=False)
    return [play(host, lambda _: [sent[0], sent[1]], reads=True) for host in (0, 1)]


@pytest.mark.parametrize(
    ("graph_seed", "op_seed", "shared_seed", "is_dealt_out"),
    [
        (None, None, None, False),
        (0, None, None, True),
        (None, 0, None, True),
        (None, None, EVALUATION, True),
    ],
)
def test_only_an_order_that_all_hosts_share_is_dealt_out(
    graph_seed, op_seed, shared_seed, is_dealt_out
):
    first, second = shares(lambda _: Dataset.range(8).shuffle(8, op_seed), shared_seed, graph_seed)
    assert sorted(first + second) == sorted(list(range(8)) * (1 if is_dealt_out else 2))


def test_an_order_drawn_in_python_trains_as_it_is_and_is_refused_in_an_evaluation():
    def make(host):
        return Dataset.from_tensor_slices(np.roll(np.arange(4), host))

    assert shares(make) == [[0, 1, 2, 3], [3, 0, 1, 2]]
    with pytest.raises(UsageError, match="another order on each host"):
        shares(make, EVALUATION)


def test_hosts_with_other_arrays_are_refused_unless_they_ask_which_they_are():
    def make(host):
        return Dataset.from_tensor_slices(np.arange(4) + host).shuffle(4)

    with pytest.raises(UsageError, match="other data on host 1"):
        shares(make)
    assert list(map(sorted, shares(make, asks=True))) == [[0, 1, 2, 3], [1, 2, 3, 4]]


def test_an_input_that_shards_without_asking_is_not_sharded_again():
    assert shares(lambda host: Dataset.range(4).shard(2, host), EVALUATION) == [[0, 2], [1, 3]]


@pytest.mark.parametrize("way", ["name", "pattern", "own shard"])
def test_files_are_compared_by_content_at_any_path(tmp_path, way):
    def make(host):
        names = str(tmp_path / f"{host}.txt")
        if way == "pattern":
            names = Dataset.list_files(str(tmp_path / f"{host}.*"), shuffle=False)
        lines = tf.data.TextLineDataset(names)
        return lines.shard(2, host) if way == "own shard" else lines

    for host in (0, 1):
        (tmp_path / f"{host}.txt").write_text("a\nb\nc\nd\n")
    first, second = shares(make, EVALUATION, asks=way == "own shard")
    assert sorted(first + second) == [b"a", b"b", b"c", b"d"]
    (tmp_path / "1.txt").write_text("a\nb\nc\ne\n")
    with pytest.raises(UsageError, match="other data on host 1"):
        shares(make, EVALUATION, asks=way == "own shard")


def test_tensors_are_refused_where_every_host_would_read_the_same():
    def batch_of(rows):
        return tf.data.make_one_shot_iterator(rows.batch(50)).get_next()

    def shuffled(_):
        return batch_of(Dataset.range(50).shuffle(50))

    first, second = shares(shuffled)
    assert first != second
    with pytest.raises(UsageError, match="same tensors on every host"):
        shares(shuffled, graph_seed=1)
    with pytest.raises(UsageError, match="same tensors on every host"):
        shares(lambda _: batch_of(Dataset.range(50)))
