"""Small runs, and what is asked of their model directories. Paths are in the working folder."""

import csv
import json
import pathlib

import numpy as np
from PIL import Image

from estimator_kit import predict, train

COMMON = ["--seed=1", "--max-steps=6", "--train-batch-size=8", "--keep-checkpoints=1"]
TABLE = ["--train-data=pets.csv", "--eval-data=pets.csv", "--label-column=kind"]
REVIEWS = [
    "--train-data=reviews.csv", "--eval-data=reviews.csv", "--text-column=review",
    "--sequence-length=8",
]  # fmt: skip
RUNS = {
    "table": [
        *TABLE, "--features=mass, town,code", "--categorical-columns=code", "--optimizer=sgd",
        "--class-weights=1,2.5", "--freeze=dense_1/bias,^dense/b", "--schedule=piecewise",
        "--learning-rate=0.1", "--boundaries=2,8", "--rates=5e-2,0.01",
    ],
    "images": [
        "--train-data=photos", "--eval-data=photos", "--image-size=16x16",
        "--use-tpu", "--tpu=virtual://2",
    ],
    # The first release had no --plateau-direction, and maximised a metric such as `margin`.
    "best": [
        *TABLE, "--model=tests.release.runs:linear", "--optimizer=momentum", "--learning-rate=0.1",
        "--eval-every-steps=2", "--best-metric=loss", "--best-direction=max", "--save-at-steps=3",
        "--head=tests.release.runs:with_margin", "--plateau-patience=1", "--plateau-metric=margin",
        "--plateau-direction=max",
    ],
    "ids": [
        "--train-data=clicks.csv", "--eval-data=clicks.csv", "--id-columns=user,item:13",
        "--list-columns=tags", "--bucket-columns=price:3", "--crosses=user+item:17",
        "--embedding-size=2", "--optimizer=sgd", "--learning-rate=0.1",
    ],
    "text": [
        *REVIEWS, "--embedding-size=4", "--dropout=0", "--optimizer=sgd",
        "--learning-rate=0.1",
    ],
    "pretrained": [
        *REVIEWS, "--pretrained=tiny-bert", "--dropout=0", "--optimizer=sgd", "--learning-rate=0.1",
    ],
}  # fmt: skip
DATA = {
    "table": "pets.csv",
    "images": "photos",
    "best": "pets.csv",
    "ids": "clicks.csv",
    "text": "reviews.csv",
    "pretrained": "reviews.csv",
}

SEEN_BY_USERS = [
    "--model-fn=tests.release.runs:noting_params", "--input-fn=tests.release.runs:zeros",
    "--max-steps=1", "--mode=train", "--model-dir=own", "--save-at-steps=[1, 2]",
    "--freeze=a{1,2}, b", "--rates=1e-1,0.010", "--boundaries=0.5,0.75", "--stage-devices=cpu:0",
    "--class-weights=balanced", "--optimizer=lamb", "--precision=float16", "--profile-steps=5:6",
]  # fmt: skip


def linear(features, num_outputs):
    import tensorflow.compat.v1 as tf

    return tf.layers.dense(features, num_outputs)


def with_margin(num_classes):
    import model_fns

    class WithMargin(model_fns.Classification):
        def sums(self, outputs, labels, weights):
            return {"margin": abs(outputs[0, 0] - outputs[0, 1])}

        def metrics(self, totals):
            return totals

    return WithMargin(num_classes)


def zeros(params):
    import tensorflow.compat.v1 as tf

    return tf.data.Dataset.from_tensors([0.0]).repeat()


def noting_params(features, mode, params):
    import tensorflow.compat.v1 as tf

    if mode == "train":
        pathlib.Path("params.json").write_text(json.dumps(params))
    weight = tf.get_variable("weight", [])
    step = tf.train.get_global_step().assign_add(1)
    return tf.estimator.EstimatorSpec(mode, features + weight, weight + 0, step)


def params():
    """Returns what a user's own model_fn is told."""
    assert train.main(SEEN_BY_USERS) == 0
    return json.loads(pathlib.Path("params.json").read_text())


def write_table(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def write_data():
    pets = [
        (i * 7 % 10 + 20 * (i % 2), ["Köln", "Oslo", ""][i % 3], i % 4, ["cat", "dog"][i % 2])
        for i in range(16)
    ]
    write_table("pets.csv", ("mass", "town", "code", "kind"), pets)
    clicks = [
        (f"u{i % 5}", 100 + i % 7, ["a|b", "b", "c|a|d"][i % 3], i * 1.5, ["no", "yes"][i % 2])
        for i in range(16)
    ]
    write_table("clicks.csv", ("user", "item", "tags", "price", "label"), clicks)
    reviews = [
        (f"{start} {thing} was {word}", word)
        for start in ("The", "A")
        for thing in ("film", "book", "café", "play")
        for word in ("good", "bad")
    ]
    write_table("reviews.csv", ("review", "label"), reviews)
    for i in range(8):
        folder = pathlib.Path("photos", ["dark", "light"][i % 2])
        folder.mkdir(parents=True, exist_ok=True)
        pixels = np.arange(400).reshape(20, 20) * (i + 3) % 100 + 150 * (i % 2)
        Image.fromarray(np.uint8(pixels)).save(folder / f"{i}.png")


def first_run(name):
    assert train.main([f"--model-dir={name}", *COMMON, *RUNS[name]]) == 0


def predicted(name):
    assert predict.main([f"--model-dir={name}", f"--data={DATA[name]}", "--output=rows.jsonl"]) == 0
    rows = map(json.loads, pathlib.Path("rows.jsonl").read_text().splitlines())
    return [[row["classes"], row["probabilities"][0]] for row in rows]


def preprocessing(name):
    """Returns what a numeric export tells its callers to do to a row."""
    assert train.main([f"--model-dir={name}", "--mode=export", "--export-format=numeric"]) == 0
    newest = max(pathlib.Path(name).glob("export-numeric/*/assets.extra/preprocessing.json"))
    return json.loads(newest.read_text())


def evaluated(name):
    return _result(name, f"--model-dir={name}", "--mode=eval")


def resumed(name):
    return _result(name, f"--config={name}/config.yaml", "--max-steps=10")


def _result(name, *flags):
    assert train.main(flags) == 0
    result = json.loads(pathlib.Path(name, "result.json").read_text())
    best = result["best"] and result["best"]["global_step"]
    return {"global_step": result["global_step"], "best": best, **result["metrics"]}
