"""Cases for `tf.contrib`'s cells, decoders and CRFs. This is TensorFlow 1.x code."""

import numpy as np
import tensorflow as tf
from recording import case, constant, main, numbers, run, with_gradients
from tensorflow.contrib import crf, cudnn_rnn, legacy_seq2seq, rnn, seq2seq

LENGTHS = [3, 2]
IDS = [[1, 3, 2], [4, 2, 0]]


@case
def crfs():
    scores, lengths = constant(2, 3, 5), tf.constant(LENGTHS)
    likelihood, transitions = crf.crf_log_likelihood(scores, tf.constant(IDS), lengths)
    best = crf.viterbi_decode(numbers("scores", [4, 3]), numbers("transitions", [3, 3]))
    return with_gradients([likelihood, crf.crf_decode(scores, transitions, lengths)], scores), best


def unrolled(**cells):
    x = constant(2, 3, 2)
    ends = [
        tf.nn.dynamic_rnn(cell, x, LENGTHS, dtype=tf.float32, scope=name)[0][:, 1]
        for name, cell in sorted(cells.items())
    ]
    return with_gradients(ends, x)


@case
def block_cells():
    return unrolled(
        plain=rnn.LSTMBlockCell(2),
        clipped=rnn.LSTMBlockCell(2, forget_bias=0.5, cell_clip=0.1, use_peephole=True),
        gru=rnn.GRUBlockCell(2),
        gru_v2=rnn.GRUBlockCellV2(2),
        cudnn_lstm=cudnn_rnn.CudnnCompatibleLSTMCell(2),
        cudnn_gru=cudnn_rnn.CudnnCompatibleGRUCell(2),
    )


@case
def other_cells():
    return unrolled(
        attention=rnn.AttentionCellWrapper(rnn.LSTMCell(2), 2),
        coupled=rnn.CoupledInputForgetGateLSTMCell(2, use_peepholes=True),
        glstm=rnn.GLSTMCell(2, number_of_groups=2),
        highway=rnn.HighwayWrapper(rnn.GRUCell(2)),
        independent=rnn.IndyLSTMCell(2),
        layer_norm=rnn.LayerNormBasicLSTMCell(3),
        nas=rnn.NASCell(2),
        projected=rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(rnn.GRUCell(2), 3), 1),
        sru=rnn.SRUCell(2),
        ugrnn=rnn.UGRNNCell(2),
    )


@case
def fused_cells():
    x, settings = constant(3, 2, 2), {"dtype": tf.float32, "sequence_length": LENGTHS}
    forward = rnn.LSTMBlockFusedCell(2, use_peephole=True)(x, **settings)
    backward = rnn.TimeReversedFusedRNN(rnn.LSTMBlockFusedCell(2))(x, **settings)
    adapted = rnn.FusedRNNCellAdaptor(rnn.GRUCell(2), use_dynamic_rnn=True)(x, **settings)
    return with_gradients([forward, backward, adapted], x)


class Mine(tf.nn.rnn_cell.RNNCell):
    state_size = output_size = 2

    def call(self, inputs, state):
        outputs = tf.layers.dense(tf.concat([inputs, state], 1), 2, tf.tanh)
        return outputs, outputs


def attending(cell, attention, copies=1):
    memory, lengths = (
        seq2seq.tile_batch(x, copies) for x in (constant(2, 3, 2), tf.constant(LENGTHS))
    )
    cell = seq2seq.AttentionWrapper(cell, attention(2, memory, lengths), attention_layer_size=2)
    return cell, cell.zero_state(2 * copies, tf.float32)


@case
def attention_takes_any_cell():
    from tensorflow.python.ops import rnn_cell, rnn_cell_impl

    pairs = [
        (tf.nn.rnn_cell.LSTMCell(2), seq2seq.LuongAttention),
        (rnn.MultiRNNCell([rnn.GRUCell(2), rnn.LSTMBlockCell(2)]), seq2seq.BahdanauAttention),
        (rnn_cell_impl.DropoutWrapper(rnn_cell.GRUCell(2)), seq2seq.LuongMonotonicAttention),
        (rnn.LayerNormBasicLSTMCell(2, layer_norm=False), seq2seq.BahdanauMonotonicAttention),
        (Mine(), seq2seq.LuongAttention),
    ]
    losses = []
    for index, pair in enumerate(pairs):
        with tf.variable_scope(f"model_{index}"):
            cell, start = attending(*pair)
            helper = seq2seq.TrainingHelper(constant(2, 3, 2), LENGTHS)
            decoder = seq2seq.BasicDecoder(cell, helper, start, tf.layers.Dense(5))
            logits = seq2seq.dynamic_decode(decoder, impute_finished=True)[0].rnn_output
            weights = tf.sequence_mask(LENGTHS, dtype=tf.float32)
            losses.append(seq2seq.sequence_loss(logits, tf.constant(IDS), weights))
    return with_gradients(losses)


@case
def decoding():
    from tensorflow.python.layers.core import Dense

    table = 3 * constant(7, 2)
    with tf.variable_scope("greedy"):
        cell, start = attending(rnn.GRUCell(2), seq2seq.LuongAttention)
        helper = seq2seq.GreedyEmbeddingHelper(table, [0, 2], 1)
        decoder = seq2seq.BasicDecoder(cell, helper, start, Dense(7))
        greedy = seq2seq.dynamic_decode(decoder, maximum_iterations=4)[0].sample_id
    cell, start = attending(rnn.LSTMCell(2), seq2seq.BahdanauAttention, 3)
    decoder = seq2seq.BeamSearchDecoder(cell, table, [0, 2], 1, start, 3, Dense(7), 0.6)
    outputs, _, lengths = seq2seq.dynamic_decode(decoder, maximum_iterations=5)
    return run([greedy, outputs, lengths])


@case
def gather_tree():
    state = np.random.RandomState(0)
    ids, parents = (
        np.int32(state.randint(0, 9, [5, 4, 3])),
        np.int32(state.randint(0, 3, [5, 4, 3])),
    )
    return run(seq2seq.gather_tree(ids, parents, [5, 3, 0, 9], 2))


@case
def legacy_decoders():
    ids, outputs = tf.unstack(tf.constant(IDS), axis=1), []
    for name in ("embedding_attention_seq2seq", "embedding_rnn_seq2seq"):
        for feed in (False, True):
            with tf.variable_scope(name, reuse=feed):
                cell = rnn.MultiRNNCell([rnn.BasicLSTMCell(2)])
                logits, _ = getattr(legacy_seq2seq, name)(
                    ids, ids, cell, 5, 5, 2, feed_previous=feed
                )
                outputs.append(legacy_seq2seq.sequence_loss(logits, ids, [tf.ones([2])] * 3))
    return with_gradients(outputs)


if __name__ == "__main__":
    main(__name__)
