"""Stored arrays come back as they were."""

import numpy as np

from estimator_kit.compat.compare import arrays


def test_arrays_keep_text_and_any_name(tmp_path):
    given = {"file": np.array([[b"a\0", b""]], object), "a/b": b"\0", "names": np.float32(2)}
    arrays.write(str(tmp_path), "a", given)
    found = {name: array.tolist() for name, array in arrays.read(str(tmp_path), "a").items()}
    assert found == {"file": [[b"a\0", b""]], "a/b": b"\0", "names": 2}


def test_a_large_array_is_stored_once_for_each_shape(tmp_path):
    large = np.arange(60_000, dtype=np.float32)
    arrays.write(str(tmp_path), "a", {"x": large, "y": large.reshape(2, -1)})
    arrays.write(str(tmp_path), "b", {"z": large.copy()})
    assert len(list(tmp_path.glob("*.npy"))) == 2
    np.testing.assert_array_equal(arrays.read(str(tmp_path), "a")["y"], large.reshape(2, -1))
