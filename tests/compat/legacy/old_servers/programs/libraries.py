"""Exports models that `tf.contrib` and other people's libraries build."""

import numpy as np
import tensorflow as tf
from exporting import case, export_graph, main

IDS = [[1, 2, 3], [4, 1, 0]]


@case
def translation():
    seq2seq = tf.contrib.seq2seq
    ids = tf.placeholder(tf.int32, [2, None])
    table = tf.get_variable("table", [5, 4])
    embedded = tf.nn.embedding_lookup(table, ids)
    memory, _ = tf.nn.dynamic_rnn(tf.contrib.rnn.LSTMBlockCell(4), embedded, dtype=tf.float32)
    attention = seq2seq.LuongAttention(4, seq2seq.tile_batch(memory, 2))
    cell = seq2seq.AttentionWrapper(tf.contrib.rnn.GRUBlockCell(4), attention)
    start = cell.zero_state(4, tf.float32)
    decoder = seq2seq.BeamSearchDecoder(cell, table, [0, 0], 4, start, 2, tf.layers.Dense(5))
    beams = seq2seq.dynamic_decode(decoder, maximum_iterations=3)[0].predicted_ids
    export_graph("translation", {"beams": beams}, ids=(ids, IDS))


@case
def tagger():
    from tensorflow.contrib.layers.python.ops.sparse_feature_cross_op import sparse_feature_cross

    text = tf.placeholder(tf.string, [None])
    words = tf.sparse.to_dense(tf.string_split(text), "")
    ids = tf.contrib.lookup.index_table_from_tensor(["a", "b"], 1).lookup(words)
    embedded = tf.transpose(tf.contrib.layers.embed_sequence(ids, 3, 4), [1, 0, 2])
    states, _ = tf.contrib.rnn.LSTMBlockFusedCell(3)(embedded, dtype=tf.float32)
    scores = tf.contrib.layers.layer_norm(tf.transpose(states, [1, 0, 2]))
    moves, lengths = tf.get_variable("moves", [3, 3]), tf.constant([3, 2])
    tags, score = tf.contrib.crf.crf_decode(scores, moves, lengths)
    crossed = sparse_feature_cross([words, words], True, 100, hash_key=5)
    outputs = {"tags": tags, "score": score, "crossed": crossed.values}
    export_graph("tagger", outputs, text=(text, ["a b c", "b a"]))


@case
def vision():
    from tensorflow.contrib.slim.nets import resnet_v2

    images = tf.placeholder(tf.float32, [None, 8, 8, 3])
    turned = tf.contrib.image.rotate(images, 0.3, "BILINEAR")
    blocks = [resnet_v2.resnet_v2_block("block", 2, 2, 2)]
    with tf.contrib.slim.arg_scope(resnet_v2.resnet_arg_scope()):
        logits, _ = resnet_v2.resnet_v2(turned, blocks, 3, is_training=False)
    outputs = {"logits": logits, "normalized": tf.contrib.layers.instance_norm(turned)}
    export_graph("vision", outputs, images=(images, np.random.rand(2, 8, 8, 3)))


if __name__ == "__main__":
    main()
