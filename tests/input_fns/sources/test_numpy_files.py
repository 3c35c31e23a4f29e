import io
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from estimator_kit import UsageError
from input_fns import open_source
from input_fns.sources import numpy_files
from tests.input_fns.support import read, write

X, Y = np.arange(10.0).reshape(5, 2), np.array([0.0, 1, 2, 1, 0])


def saved(save, *arrays, **named):
    save(content := io.BytesIO(), *arrays, **named)
    return content.getvalue()


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4")], ids=["C", "F", "big"])
def test_npy_files_find_their_labels(folder, monkeypatch, is_large, x):
    if is_large:
        monkeypatch.setattr(numpy_files, "_MAX_BYTES_IN_MEMORY", 0)
    write(f"{folder}/X_train.npy", saved(np.save, x))
    write(f"{folder}/y_train.npy", saved(np.save, Y))
    write(f"{folder}/other", saved(np.save, Y + 1))
    found = read(f"{folder}/X_train.npy")
    assert_array_equal(found["inputs"], np.float32(X), strict=True)
    assert_array_equal(found["labels"], np.int32(Y), strict=True)
    assert_array_equal(read(f"{folder}/X_train.npy,{folder}/other")["labels"], Y + 1)


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (saved(np.savez, X, Y), {}),
        (saved(np.savez_compressed, images=X, labels=np.array(list("abcba"))), {}),
        (saved(np.savez, a=X, b=Y, c=X), {"label_column": "b", "features": "a"}),
        (saved(np.savez, x_train=-X, y_train=Y, x_test=X, y_test=Y), {"split": "eval"}),
        (saved(np.savez, x=X, y=Y, is_train=Y), {"features": "x"}),
    ],
    ids=range(5),
)
def test_npz_files(folder, content, settings):
    found = read(write(f"{folder}/a.npz", content), **settings)
    assert found.keys() == {"inputs", "labels"}
    assert_array_equal(found["inputs"], X)
    assert_array_equal(found["labels"], Y)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_nothing_is_unpickled(tmp_path, save):
    path = write(tmp_path / "a", saved(save, np.array([Trap(str(tmp_path / "sprung"))])))
    with pytest.raises(UsageError, match="pickled"):
        open_source(path)
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.npy", saved(np.save, X)[:-1], "a.npy is cut short"),
        ("a.npy", saved(np.save, X)[:30], "a.npy is cut short, damaged or not a NumPy array"),
        ("x.npy", saved(np.save, X[:4]), "x.npy has 4 examples, but .*y.npy has 5 labels"),
        ("a.npz", saved(np.savez, X)[:-30], "a.npz is damaged"),
        ("a.npz", saved(np.savez, x=X, y=Y * np.nan), "a.npz, row 0: the label is missing"),
        ("a.npz", saved(np.savez, x=X, weights=1 - Y), "a.npz, row 2: the weight is negative"),
        ("a.npz", saved(np.savez, x_train=X, x_val=X), "has the splits train, val"),
    ],
    ids=range(7),
)
def test_bad_files(tmp_path, name, content, message):
    write(tmp_path / "y.npy", saved(np.save, Y))
    with pytest.raises(UsageError, match=message):
        open_source(write(tmp_path / name, content))


def test_a_pattern_gives_roles_by_name_only(tmp_path):
    for name, array in (("part0", X), ("part1", X), ("a/labels", Y), ("a/images", X)):
        write(tmp_path / f"{name}.npy", saved(np.save, array))
    assert_array_equal(read(tmp_path / "a")["labels"], Y)
    with pytest.raises(UsageError, match="do not tell which is what"):
        open_source(tmp_path / "part*")
