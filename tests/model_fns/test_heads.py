"""Each head's loss and metrics against scikit-learn, with weights and padding, on both devices."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from scipy import special
from sklearn import metrics as sk
from sklearn.dummy import DummyClassifier

import model_fns
from estimator_kit import UsageError
from tests.model_fns.support import build, data, trained_on_both
from tests.support import DEVICES, Modes, stock_estimator

COUNT = 203
_random = np.random.default_rng(0)
WEIGHTS = _random.integers(0, 4, COUNT) / 2


def shifted(x):
    """The features are the outputs, so that a test chooses them."""
    return x + tf.get_variable("shift", x.shape[-1], initializer=tf.zeros_initializer())


def problem(shape, classes):
    labels = _random.integers(0, classes, (COUNT, *shape))
    noise = _random.normal(size=(COUNT, *shape, classes))
    return np.float32(noise + 2 * np.eye(classes)[labels]), labels


@pytest.fixture(params=DEVICES)
def evaluate(request, tmp_path):
    def run(head, outputs, labels, weights=WEIGHTS):
        estimator = stock_estimator(build(shifted, head=head), tmp_path, request.param, 32)
        found = estimator.evaluate(data((outputs, labels, weights), training=False), steps=7)
        assert (found.pop("examples"), found.pop("global_step")) == (COUNT, 0)
        return found

    return run


def log_loss(labels, logits, weights):
    probabilities = special.softmax(np.float64(logits), axis=-1)
    return sk.log_loss(labels, probabilities, sample_weight=weights, labels=range(logits.shape[-1]))


def commonest_share(labels, weights):
    guess = DummyClassifier().fit(labels, labels, weights)
    return guess.score(labels, labels, weights)


@pytest.mark.parametrize("one_hot", [False, True])
def test_classification(evaluate, one_hot):
    logits, labels = problem((), 6)
    logits = np.pad(logits, [[0, 0], [0, 1]], constant_values=-9)  # A class that never occurs.
    class_weights = np.arange(1, 8)
    head = model_fns.Classification(7, label_smoothing=0.2, class_weights=class_weights, top_k=2)
    found = evaluate(head, logits, np.eye(7)[labels] if one_hot else labels)

    targets = 0.8 * np.eye(7)[labels] + 0.2 / 7
    losses = -(targets * special.log_softmax(logits, axis=1)).sum(axis=1) * class_weights[labels]
    pair, options = (labels, logits.argmax(axis=1)), {"sample_weight": WEIGHTS, "zero_division": 0}
    expected = {
        "loss": np.average(losses, weights=WEIGHTS),
        "accuracy": sk.accuracy_score(*pair, sample_weight=WEIGHTS),
        "accuracy_baseline": commonest_share(labels, WEIGHTS),
        "top_2_accuracy": sk.top_k_accuracy_score(
            labels, logits, sample_weight=WEIGHTS, labels=range(7)
        ),
        "f1_macro": sk.f1_score(*pair, average="macro", **options),
    }
    scores = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
    for name, score in scores.items():
        expected[f"{name}_weighted"] = score(*pair, average="weighted", **options)
        each = score(*pair, average=None, labels=range(7), **options)
        expected |= {f"{name}/{index}": value for index, value in enumerate(each)}
    assert found == pytest.approx(expected, rel=1e-5)


def test_equal_logits_are_not_all_in_the_top_and_many_classes_are_not_listed(evaluate):
    labels = np.arange(COUNT) % 40
    found = evaluate(model_fns.Classification(40), np.zeros((COUNT, 40)), labels, np.ones(COUNT))
    assert found["top_5_accuracy"] == pytest.approx((labels < 5).mean())
    assert not [name for name in found if "/" in name]


@pytest.mark.parametrize("scale", [0.05, 10])
def test_binary(evaluate, scale):
    logits, labels = problem((), 2)
    logits = scale * (logits[:, 1:] - logits[:, :1])
    found = evaluate(model_fns.Binary(), logits, labels)
    assert found.pop("auc") == pytest.approx(
        sk.roc_auc_score(labels, logits, sample_weight=WEIGHTS), abs=1e-3
    )
    assert found.pop("auc_precision_recall") == pytest.approx(
        sk.average_precision_score(labels, logits, sample_weight=WEIGHTS), abs=2e-3
    )
    scores = {
        "accuracy": sk.accuracy_score,
        "precision": sk.precision_score,
        "recall": sk.recall_score,
        "f1": sk.f1_score,
    }
    expected = {name: x(labels, logits > 0, sample_weight=WEIGHTS) for name, x in scores.items()}
    expected |= {
        "accuracy_baseline": commonest_share(labels, WEIGHTS),
        "label/mean": np.average(labels, weights=WEIGHTS),
        "prediction/mean": np.average(special.expit(logits[:, 0]), weights=WEIGHTS),
    }
    losses = np.logaddexp(0, np.where(labels, -logits[:, 0], logits[:, 0]))
    assert found == pytest.approx(
        expected | {"loss": np.average(losses, weights=WEIGHTS)}, rel=1e-5
    )


def test_two_classes_have_the_metrics_of_one_logit(evaluate):
    logits, labels = problem((), 2)
    two = evaluate(model_fns.Classification(2, class_weights=[1, 3]), logits, labels)
    one = evaluate(model_fns.Binary(class_weights=[1, 3]), logits[:, 1:] - logits[:, :1], labels)
    shared = two.keys() & one.keys()
    assert shared > {"loss", "auc_precision_recall", "label/mean", "prediction/mean"}
    assert {x: two[x] for x in shared} == pytest.approx({x: one[x] for x in shared}, rel=1e-5)


def test_multi_label(evaluate):
    logits, labels = problem((3,), 2)
    logits = logits[..., 1] - logits[..., 0]
    found = evaluate(model_fns.MultiLabel(3), logits, labels)
    pooled = {"sample_weight": WEIGHTS, "average": "micro"}
    areas = sk.roc_auc_score(labels, logits, sample_weight=WEIGHTS, average=None)
    expected = {
        "loss": sk.log_loss(
            labels.ravel(), special.expit(logits.ravel()), sample_weight=WEIGHTS.repeat(3)
        ),
        "accuracy": sk.accuracy_score(labels, logits > 0, sample_weight=WEIGHTS),
        "precision": sk.precision_score(labels, logits > 0, **pooled),
        "recall": sk.recall_score(labels, logits > 0, **pooled),
        "f1": sk.f1_score(labels, logits > 0, **pooled),
        "auc": sk.roc_auc_score(labels, logits, **pooled),
        "auc_macro": areas.mean(),
        "auc_precision_recall": sk.average_precision_score(labels, logits, **pooled),
        "label/mean": np.average(labels.mean(axis=1), weights=WEIGHTS),
        "prediction/mean": np.average(special.expit(logits).mean(axis=1), weights=WEIGHTS),
    }
    assert found == pytest.approx(expected | {f"auc/{i}": x for i, x in enumerate(areas)}, abs=1e-3)


@pytest.mark.parametrize("scale", [{}, {"mean": [2e5, 3e5], "deviation": 5e4}])
def test_regression(evaluate, scale):
    outputs, standard = _random.normal(size=(2, COUNT, 2))
    values, labels = (
        each * scale.get("deviation", 1) + scale.get("mean", 0) for each in (outputs, standard)
    )
    squared = sk.mean_squared_error(labels, values, sample_weight=WEIGHTS)
    means = np.tile(np.average(labels, 0, WEIGHTS), (COUNT, 1))
    expected = {
        "loss": squared,
        "root_mean_squared_error": squared**0.5,
        "root_mean_squared_error_baseline": sk.mean_squared_error(
            labels, means, sample_weight=WEIGHTS
        )
        ** 0.5,
        "mean_absolute_error": sk.mean_absolute_error(labels, values, sample_weight=WEIGHTS),
        "label/mean": means.mean(),
        "prediction/mean": np.average(values, 0, WEIGHTS).mean(),
    }
    found = evaluate(model_fns.Regression(2, **scale), outputs, labels)
    assert found == pytest.approx(expected, rel=1e-5, abs=1e-6)


def test_a_network_that_bounds_its_outputs_is_not_scaled():
    head = model_fns.Regression(mean=100, deviation=10)
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.constant([[-1.0], [2.0]])
        both = head.in_label_units(x, "a"), head.in_label_units(tf.nn.relu(x), "b")
        session.run(tf.global_variables_initializer())
        plain, bounded = session.run(both)
    assert (plain.tolist(), bounded.tolist()) == ([[90], [120]], [[0], [2]])


def test_segmentation(evaluate):
    logits, labels = problem((3, 2), 3)
    logits = np.pad(logits, [[0, 0]] * 3 + [[0, 1]], constant_values=-9)
    kept = _random.random(labels.shape) < 0.7
    found = evaluate(model_fns.Segmentation(4), logits, np.where(kept, labels, 255))
    weights = (WEIGHTS[:, None, None] * kept)[kept]
    pair = labels[kept], logits[kept].argmax(axis=1)
    each = sk.jaccard_score(*pair, sample_weight=weights, average=None)
    expected = {
        "loss": log_loss(labels[kept], logits[kept], weights),
        "accuracy": sk.accuracy_score(*pair, sample_weight=weights),
        "accuracy_baseline": commonest_share(labels[kept], weights),
        "mean_iou": each.mean(),
        **{f"iou/{index}": value for index, value in enumerate([*each, 0])},
    }
    assert found == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("by_id", [False, True])
def test_token_sequences(evaluate, by_id):
    logits, labels = problem((4,), 5)
    weights = WEIGHTS[:, None] * (labels != 2)
    head = model_fns.TokenSequence(5, mask_id=2 if by_id else None)
    found = evaluate(head, logits, labels, WEIGHTS if by_id else weights)
    loss = log_loss(labels.ravel(), logits.reshape(-1, 5), weights.ravel())
    is_right = logits.argmax(axis=2) == labels
    expected = {
        "loss": loss,
        "perplexity": np.exp(loss),
        "accuracy": np.average(is_right, weights=weights),
        "accuracy_baseline": commonest_share(labels.ravel(), weights.ravel()),
        "sequence_accuracy": np.average((is_right | (labels == 2)).all(1), weights=weights.max(1)),
    }
    assert found == pytest.approx(expected, rel=1e-5)


def spans_in(tags):
    """Reads the spans one tag at a time."""
    found, previous = [], "O"
    for place, tag in enumerate(tags):
        if tag[0] in "IE" and previous[0] in "BI" and previous[2:] == tag[2:]:
            found[-1] = (tag[2:], found[-1][1], place)
        elif tag != "O":
            found.append((tag[2:], place, place))
        previous = tag
    return set(found)


@pytest.mark.parametrize("letters", ["BI", "BIES"])
def test_spans_run_across_tokens_that_do_not_count(evaluate, letters):
    tags = np.array(["O", *(f"{letter}-{kind}" for letter in letters for kind in ("PER", "LOC"))])
    logits, labels = problem((7,), len(tags))
    counts = _random.random(labels.shape) < 0.8
    head = model_fns.TokenSequence(len(tags), mask_id=-100, tags=list(tags))
    found = evaluate(head, logits, np.where(counts, labels, -100))
    sizes = []
    for predicted, actual, kept in zip(logits.argmax(axis=2), labels, counts, strict=True):
        predicted, actual = spans_in(tags[predicted[kept]]), spans_in(tags[actual[kept]])
        sizes.append([len(predicted & actual), len(predicted), len(actual)])
    hits, predicted, actual = WEIGHTS @ np.array(sizes)
    assert 0 < hits < actual
    assert [found[f"span_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(
        [hits / predicted, hits / actual, 2 * hits / (predicted + actual)]
    )


def test_parts_of_speech_have_no_spans(evaluate):
    found = evaluate(model_fns.TokenSequence(3, tags=["NOUN", "I", "VERB"]), *problem((4,), 3))
    assert "span_f1" not in found


class Median(model_fns.Head):
    num_outputs = 1

    def predictions(self, outputs):
        return {"median": outputs}

    def losses(self, outputs, labels):
        return tf.abs(outputs[:, 0] - labels)


def test_a_users_own_head(evaluate):
    outputs, labels = _random.normal(size=(2, COUNT))
    expected = sk.mean_absolute_error(labels, outputs, sample_weight=WEIGHTS)
    assert evaluate(Median(), outputs[:, None], labels) == pytest.approx({"loss": expected})


@pytest.mark.parametrize(
    ("head", "shape"),
    [
        (model_fns.MultiLabel(2), (2,)),
        (model_fns.Regression(2), (2,)),
        (model_fns.Segmentation(2, ignore_label=0, class_weights=[1, 3]), (3, 3)),
        (model_fns.TokenSequence(2, mask_id=0), (5,)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_unevenly_masked_replicas_train_like_one_device(tmp_path, head, shape):
    logits, labels = problem(shape, 2)
    logits = logits[..., 0] if shape == (2,) else logits
    arrays = logits, labels, WEIGHTS * (_random.random(COUNT) < 0.4)
    _, after = trained_on_both(build(shifted, head=head), tmp_path, arrays=arrays)
    assert np.abs(after["shift"]).max() > 1e-3


@pytest.mark.parametrize(
    ("head", "outputs", "labels"),
    [
        (model_fns.Classification(1000), [64, 1000], [64]),
        (model_fns.MultiLabel(1000), [64, 1000], [64, 1000]),
        (model_fns.Segmentation(20), [64, 128, 128, 20], [64, 128, 128]),
        (model_fns.TokenSequence(30_000), [64, 128, 30_000], [64, 128]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_little_crosses_the_outfeed(graph, head, outputs, labels):
    batch = tf.zeros(outputs), tf.zeros(labels, tf.int32)
    spec = build(shifted, head=head)(*batch, Modes.EVAL, {"use_tpu": True})
    assert sum(x.shape.num_elements() for x in spec.eval_metrics[1].values()) < 4000


@pytest.mark.parametrize(
    ("head", "labels", "message"),
    [
        (lambda: model_fns.Segmentation(3), [2], "a whole number for each pixel, .* another head"),
        (lambda: model_fns.Segmentation(3), [2, 4, 4], r"shape \[batch, 4, 4, 3\], as enet does"),
        (lambda: model_fns.TokenSequence(3), [2], "a sequence of whole numbers"),
        (lambda: model_fns.MultiLabel(3), [2], "3 of 0 or 1 per example"),
        (lambda: model_fns.Regression(3), [2, 2], "3 number"),
        (lambda: model_fns.Classification(3, class_weights=[1]), [2], "needs 3 numbers"),
        (lambda: model_fns.Classification(3, label_smoothing=1), [2], "below 1"),
        (lambda: model_fns.Classification, [2], "is no head"),
    ],
)
def test_mistakes(graph, head, labels, message):
    with pytest.raises(UsageError, match=message):
        build(shifted, head=head())(tf.zeros([2, 3]), tf.zeros(labels, tf.int32), Modes.TRAIN, {})


@pytest.mark.parametrize(
    ("head", "shape", "activation"),
    [
        (model_fns.Classification(3), (), tf.nn.softmax),
        (model_fns.TokenSequence(3), (4,), tf.nn.softmax),
        (model_fns.Segmentation(3), (2, 2), tf.nn.softmax),
        (model_fns.MultiLabel(3), (), tf.sigmoid),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_network_may_end_in_the_heads_activation(tmp_path, head, shape, activation):
    outputs, labels = problem(shape, 3)
    arrays = outputs, np.eye(3)[labels] if activation is tf.sigmoid else labels

    def evaluated(last):
        model_fn = build(lambda x: last(shifted(x)), head=head)
        return stock_estimator(model_fn, tmp_path, "cpu").evaluate(data(arrays, training=False))

    assert evaluated(activation) == pytest.approx(evaluated(tf.identity))
    with pytest.raises(UsageError, match="Remove that activation"):
        evaluated(tf.nn.softmax if activation is tf.sigmoid else tf.sigmoid)


def test_class_weights_may_be_a_dict():
    head = model_fns.Classification(3, class_weights={2: 5, 0: 2})
    losses = head.losses(tf.zeros([3, 3]), tf.range(3))
    np.testing.assert_allclose(losses, np.log(3) * np.array([2, 1, 5]), rtol=1e-6)
    with pytest.raises(UsageError, match="names 'cat'"):
        model_fns.Classification(3, class_weights={"cat": 2})


@pytest.mark.parametrize("activation", [tf.nn.softmax, tf.sigmoid])
def test_reshaped_probabilities_are_not_taken_for_logits(activation):
    logits = np.float32(_random.normal(size=(2, 4, 3)))
    if activation is tf.sigmoid:
        head, shape, expected = model_fns.MultiLabel(12), [2, 12], special.expit(logits)
    else:
        head, shape = model_fns.Segmentation(3), [2, 2, 2, 3]
        expected = special.softmax(logits, axis=-1)
    with tf.Graph().as_default(), tf.Session() as session:
        found = session.run(head.predictions(tf.reshape(activation(logits), shape)))
    np.testing.assert_allclose(found["probabilities"], expected.reshape(shape), rtol=1e-5)
