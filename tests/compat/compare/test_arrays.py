"""Stored arrays come back as they were."""

import numpy as np

from estimator_kit.compat.compare import arrays


def test_arrays_keep_text_and_any_name(tmp_path):
    given = {"file": np.array([[b"a\0", b""]], object), "a/b": b"\0", "names": np.float32(2)}
    arrays.write(path := str(tmp_path / "a.npz"), given)
    found = {name: array.tolist() for name, array in arrays.read(path)}
    assert found == {"file": [[b"a\0", b""]], "a/b": b"\0", "names": 2}
