"""The kernel of `tf.contrib.nearest_neighbor`."""

from typing import Any, NamedTuple

import tensorflow as tf


class Probes(NamedTuple):
    """For each point, the buckets to look in, and the table that each belongs to."""

    probes: tf.Tensor
    table_ids: tf.Tensor


def hyperplane_lsh_probes(
    point_hyperplane_product: Any,
    num_tables: Any,
    num_hyperplanes_per_table: Any,
    num_probes: Any,
    name: str | None = None,
) -> Probes:
    """Returns each point's own bucket in every table, and then the nearest other buckets.

    A bucket's number has one bit for each hyperplane, which says on which side it lies. Its
    distance is the sum of the squared products with the hyperplanes between it and the point.
    """
    with tf.name_scope(name or "HyperplaneLSHProbes"):
        batch = tf.shape(point_hyperplane_product)[0]
        shape = [batch, num_tables, num_hyperplanes_per_table]
        products = tf.reshape(point_hyperplane_product, shape)

        def add_bit(plane: Any, buckets: Any, distances: Any) -> tuple[Any, Any, Any]:
            product = products[:, :, plane, None]
            side = tf.cast(product >= 0, tf.int32)
            buckets = tf.concat([2 * buckets + side, 2 * buckets + 1 - side], axis=2)
            distances = tf.concat([distances, distances + tf.square(product)], axis=2)
            nearest = tf.argsort(distances, stable=True)[:, :, :num_probes]
            return plane + 1, *(tf.gather(x, nearest, batch_dims=2) for x in (buckets, distances))

        nothing = tf.zeros_like(products[:, :, :1])
        _, buckets, distances = tf.while_loop(
            lambda plane, *_: plane < num_hyperplanes_per_table,
            add_bit,
            (0, tf.cast(nothing, tf.int32), nothing),
            shape_invariants=(tf.TensorShape([]), *[tf.TensorShape([None] * 3)] * 2),
        )
        per_table = tf.shape(buckets)[2]
        # Each table's own bucket comes before all others, even those at a distance of 0.
        distances = tf.where(tf.equal(tf.range(per_table), 0), nothing - 1, distances)
        flat = [batch, num_tables * per_table]
        nearest = tf.math.top_k(-tf.reshape(distances, flat), num_probes).indices
        return Probes(
            tf.gather(tf.reshape(buckets, flat), nearest, batch_dims=1), nearest // per_table
        )
