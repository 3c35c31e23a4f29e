import pytest
import tensorflow as tf

from estimator_kit.contract.wording import gist


def test_the_gist_of_an_error_in_converted_code_is_the_error_itself():
    @tf.function
    def step(x):
        raise ValueError("The rows are too long.")

    with pytest.raises(ValueError, match="in user code") as caught:
        step(tf.constant(1))
    assert gist(str(caught.value)) == "The rows are too long."
