"""Uses the scikit-learn wrappers of the Keras that the argument names, and prints the results."""

import importlib
import json
import sys

import numpy as np
from sklearn import model_selection, pipeline, preprocessing

PACKAGE = sys.argv[-1]
wrappers = importlib.import_module(PACKAGE + ".wrappers.scikit_learn")
X = np.float32(np.sin(np.arange(24).reshape(12, 2)))
LABELS = np.array([3, 3, 3, 3, 7, 3, 7, 7, 3, 7, 7, 7])


def build(widths=(1,), activation="sigmoid", loss="binary_crossentropy"):
    keras = importlib.import_module(PACKAGE)
    dense = keras.layers.Dense(
        widths[0], activation=activation, kernel_initializer="ones", input_shape=[2]
    )
    model = keras.Sequential([dense])
    model.compile("sgd", loss, metrics=["accuracy"])
    return model


if __name__ == "__main__":
    settings = {"epochs": 1, "verbose": 0, "widths": (1,)}
    classifier = wrappers.KerasClassifier(build, **settings)
    regressor = wrappers.KerasRegressor(build, activation=None, loss="mse", **settings)
    search = model_selection.GridSearchCV(
        classifier, {"epochs": [3]}, scoring="neg_log_loss", cv=2, n_jobs=2, error_score="raise"
    ).fit(X, LABELS)
    scaled = pipeline.make_pipeline(preprocessing.StandardScaler(), regressor).fit(X, LABELS)
    results = {
        "accuracy": model_selection.cross_val_score(classifier, X, LABELS, cv=2).tolist(),
        "log loss": search.best_score_,
        "classes": search.predict(X).ravel().tolist(),
        "regression": scaled.predict(X[:3]).tolist(),
    }
    print(json.dumps(results))
