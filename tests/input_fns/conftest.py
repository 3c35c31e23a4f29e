import uuid

import pytest
import tensorflow as tf

from input_fns.base import data_source


@pytest.fixture(params=["local", "ram"])
def folder(request, tmp_path):
    """A local folder, and one that only `tf.io.gfile` can reach."""
    if request.param == "local":
        return str(tmp_path)
    tf.io.gfile.makedirs(path := f"ram://{uuid.uuid4().hex}")
    return path


@pytest.fixture
def too_large_to_check(monkeypatch):
    monkeypatch.setattr(data_source, "MAX_CHECKED_BYTES", 0)
