import pytest
import tensorflow as tf


@pytest.mark.skipif(tf.__version__.startswith("2.15."), reason="TensorFlow 2.15 has the originals")
def test_replacements_refuse_what_they_cannot_do():
    from tensorflow.python.tpu import session_support

    with pytest.raises(NotImplementedError, match="TF_TPU_WATCHDOG_TIMEOUT"):
        session_support.start_worker_watchdog(None)
