"""A variable adds nothing to a graph that the named release lacked."""

from tests import support

PROGRAM = """
import tensorflow.compat.v1 as tf
with tf.Graph().as_default() as graph:
    tf.Variable(1.0, use_resource=True).read_value_no_copy()  # As an object-based saver does.
text = str(graph.as_graph_def())
print("DisableCopyOnRead" in text, "Variable/" in text.partition("debug_name")[2][:50])
"""


def test_the_variables_of_2_4(tmp_path):
    (script := tmp_path / "save.py").write_text(PROGRAM)
    done = support.python("-m", "estimator_kit.run", "--written-for=2.4", script)
    assert done.stdout.split() == ["False", "False"], done.stderr
