"""Exports graphs whose ops came after 1.15, in each way that a graph can be written."""

import base64

import numpy as np
import tensorflow as tf
from exporting import case, examples, export_graph, main, note

ROWS = examples(x=[[1.0, 2.0], [3.0, 4.0]], words=[[b"a", b"b"], []], ids=[[1], [2, 3]])
SPEC = {
    "x": tf.FixedLenFeature([2], tf.float32),
    "absent": tf.FixedLenFeature([], tf.int64, 7),
    "words": tf.VarLenFeature(tf.string),
    "ids": tf.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
}
GIF = base64.b64decode("R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=")
BMP = base64.b64decode(
    "Qk06AAAAAAAAADYAAAAoAAAAAQAAAAEAAAABABgAAAAAAAQAAAAAAAAAAAAAAAAAAAAAAAAAAQIDAA=="
)


def numbers(*shape):
    return np.random.RandomState(0).uniform(-2, 2, shape).astype(np.float32)


def flat(**structures):
    """Gives each tensor a name, and takes sparse ones apart."""
    tensors = {name: tf.nest.flatten(x, expand_composites=True) for name, x in structures.items()}
    return {f"{name}_{i}": x for name in tensors for i, x in enumerate(tensors[name])}


@case
def parsers():
    rows, unranked = tf.placeholder(tf.string, [None]), tf.placeholder(tf.string)
    sequence = tf.train.SequenceExample.FromString(ROWS[0])
    for step in range(3):
        sequence.feature_lists.feature_list["steps"].feature.add().int64_list.value.append(step)
    serialized = tf.constant(sequence.SerializeToString())
    lists = {
        "steps": tf.VarLenFeature(tf.int64),
        "none": tf.FixedLenSequenceFeature([], tf.float32, allow_missing=True),
    }
    context = {name: SPEC[name] for name in ("x", "absent", "words")}

    def parse_one(row):
        return tf.parse_single_example(row, SPEC)["x"]

    dataset = tf.data.Dataset.from_tensor_slices(rows).map(parse_one, 2).batch(2).prefetch(1)
    outputs = flat(
        batch=tf.parse_example(rows, SPEC),
        single=tf.parse_single_example(rows[0], SPEC),
        unranked=tf.parse_example(unranked, SPEC),
        sequence=tf.parse_single_sequence_example(serialized, context, lists),
        sequences=tf.io.parse_sequence_example([serialized, serialized], context, lists),
        loop=tf.map_fn(parse_one, rows, tf.float32),
        branch=tf.cond(tf.size(rows) > 9, lambda: parse_one(rows[9]), lambda: parse_one(rows[1])),
        function=tf.function(lambda x: tf.parse_example(x, SPEC), autograph=False)(rows),
        dataset=tf.data.experimental.get_single_element(dataset),
    )
    export_graph("parsers", outputs, rows=(rows, ROWS), unranked=(unranked, ROWS))


@case
def images():
    pixels = np.uint8(np.full([8, 8, 3], 100))
    with tf.Session(graph=tf.Graph()) as session:
        encoded = session.run([tf.image.encode_png(pixels), tf.image.encode_jpeg(pixels)])
    files = tf.placeholder(tf.string, [None])

    def prepare(file):
        image = tf.io.decode_image(file, 3, tf.float32, expand_animations=False)
        return tf.image.resize_images(tf.image.central_crop(image, 0.9), [2, 2])

    outputs = flat(
        each=[tf.io.decode_image(files[index]) for index in range(4)],
        loop=tf.map_fn(prepare, files, tf.float32),
        jpeg=tf.image.decode_jpeg(files[1], 3),
    )
    export_graph("images", outputs, files=(files, [*encoded, GIF, BMP]))


@case
def ops():
    x = tf.placeholder(tf.float32, [None, 3])
    ids, segments = tf.constant([2, 0, 2], tf.int64), tf.constant([0, 0, 1], tf.int64)
    reductions = [tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n]
    reduced = [reduce(x, ids, segments) for reduce in reductions]
    volume = tf.reshape(x, [1, 3, 1, 1, 3])
    normalized = tf.keras.layers.LayerNormalization()(x)
    words = tf.sparse.from_dense([["a", "b"], ["c", ""]])
    outputs = flat(
        reduced=reduced,
        gradients=[tf.convert_to_tensor(tf.gradients(each**2, x)[0]) for each in reduced],
        diagonals=[tf.matrix_diag(x), tf.matrix_diag_part(x), tf.matrix_set_diag(x, x[0])],
        eye=tf.eye(tf.shape(x)[0]),
        counts=tf.bincount(tf.to_int32(x > 0)),
        crossed=[tf.sparse.cross([words, each]) for each in (words, ids[:2, None])],
        random=[
            tf.random.stateless_uniform([3], [1, 2]),
            tf.random.stateless_uniform([3], [1, 2], 0, 9, tf.int32),
            tf.random.stateless_normal([3], [1, 2]),
            tf.random.stateless_truncated_normal([3], [1, 2]),
        ],
        bessel=[tf.math.bessel_i0(x), tf.math.bessel_i1(x)],
        beta=tf.distributions.Beta(2.0, 3.0).log_prob(tf.sigmoid(x)),
        products=[tf.einsum("ab,cb->ac", each, each) for each in (x, tf.to_int32(x * 3))],
        first=tf.argmax(x > 0, 1),
        volume=[tf.layers.batch_normalization(volume, training=each) for each in (False, True)],
        norms=[tf.layers.batch_normalization(volume[0], training=True), normalized],
        slopes=tf.gradients(normalized**3, x),
        inferred=tf.gradients(tf.layers.batch_normalization(volume[0]) ** 2, x),
        quantized=tf.quantization.quantize_and_dequantize_v2(x, -1.0, 1.5),
        chosen=tf.switch_case(tf.size(x) % 2, [lambda: x, lambda: -x]),
    )
    export_graph("ops", outputs, x=(x, numbers(3, 3)))


@case
def cells():
    x = tf.placeholder(tf.float32, [None, None, 3])
    kinds = tf.nn.rnn_cell
    cell = kinds.MultiRNNCell([kinds.LSTMCell(2, True, num_proj=2), kinds.GRUCell(2)])
    results = tf.nn.bidirectional_dynamic_rnn(cell, kinds.BasicRNNCell(2), x, [4, 2], dtype=x.dtype)
    export_graph("cells", flat(results=results), x=(x, numbers(2, 4, 3)))


@case
def files():
    rows = tf.placeholder(tf.string, [None], "rows")
    scale = tf.get_variable("scale", [2], use_resource=True)
    x = tf.map_fn(lambda row: tf.parse_single_example(row, SPEC)["x"], rows, tf.float32)
    y = tf.matmul(x, tf.matrix_diag(scale), name="y")
    tf.data.make_one_shot_iterator(
        tf.data.Dataset.range(4).map(tf.square, 2).shuffle(2).enumerate()
    )
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(y))
    feeds = {"rows:0": ROWS}
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        answers = session.run({"y": y}, feeds)
        saver = tf.train.Saver()
        saver.save(session, "saved/model")
        saver.export_meta_graph("saved/text.meta", as_text=True)
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
        builder = tf.saved_model.Builder("text")
        signature = tf.saved_model.predict_signature_def({"rows": rows}, {"y": y})
        builder.add_meta_graph_and_variables(session, ["serve"], {"predict": signature})
        builder.save(as_text=True)
    with open("frozen.pb", "wb") as file:
        file.write(frozen.SerializeToString())
    tf.train.write_graph(frozen, ".", "frozen.pbtxt")
    note("text", "text", "predict", {"rows": ROWS}, answers)
    for path in ("saved/model.meta", "saved/text.meta", "frozen.pb", "frozen.pbtxt"):
        note(path.replace("/", "_").replace(".", "_"), path, {"y": "y:0"}, feeds, answers)


@case
def objects():
    model = tf.Module()
    model.scale = tf.Variable([2.0, 3.0], use_resource=True)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def predict(rows):
        return {"y": tf.parse_example(rows, SPEC)["x"] * model.scale}

    with tf.Session() as session:
        session.run(model.scale.initializer)
        tf.saved_model.save(model, "objects", predict)
    note("objects", "objects", "serving_default", {"rows": ROWS}, {"y": [[2.0, 6.0], [6.0, 12.0]]})


@case
def too_new():
    x = tf.placeholder(tf.float32, [None])

    def invert(x):
        return tf.raw_ops.Erfinv(x=x)

    outputs = flat(
        op=tf.raw_ops.Dawsn(x=x),
        attribute=tf.raw_ops.TopKV2(input=x, k=1, index_type=tf.int64)[0],
        function=tf.function(invert, autograph=False)(x),
    )
    export_graph("too_new", outputs, x=(x, [0.1, 0.5]))


if __name__ == "__main__":
    main()
