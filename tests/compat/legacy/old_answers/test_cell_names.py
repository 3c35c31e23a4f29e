"""A cell's class gives its variables the names that they have in 1.15's checkpoints."""

from tests import support

PROGRAM = """
import tensorflow as tf

class DecoderRNNV2(tf.nn.rnn_cell.RNNCell):
    def call(self, inputs, state):
        return inputs * tf.get_variable("w", []), state

DecoderRNNV2()(tf.ones([1, 1]), tf.ones([1, 1]))
print(tf.global_variables()[0].op.name)
"""


def test_a_capital_before_a_digit_starts_a_word(tmp_path):
    (tmp_path / "cell.py").write_text(PROGRAM)
    assert support.run_legacy("--tf1", tmp_path / "cell.py").stdout == "decoder_rnn_v2/w\n"
