"""Functions that Python 3.7 stored, as it did for a Lambda layer."""

import base64
import functools
import sys

import pytest
from tf_keras.src.utils import generic_utils

from estimator_kit.compat.legacy.originals.old_keras import lambdas
from estimator_kit.contract.errors import UsageError
from tests.compat.legacy import recorded

SAVED = recorded.fixture("saved_functions")
load = functools.partial(lambdas.load_function, generic_utils.func_load)


@pytest.mark.parametrize(("stored", "expected"), SAVED["functions"], ids=lambda _: "")
def test_it_returns_what_it_did_and_can_be_saved_again(stored, expected):
    function = load(stored)
    assert function(2, 3) == expected
    assert load(generic_utils.func_dump(function))(2, 3) == expected


def test_keras_before_2_1_2_stored_it_without_base64():
    (code, *rest), expected = SAVED["functions"][0]
    assert load([base64.b64decode(code).decode("latin-1"), *rest])(2, 3) == expected


def test_what_cannot_be_translated_names_the_function_and_the_way_round():
    with pytest.raises(UsageError, match=r"function unsupported, from .*load_weights"):
        load(SAVED["unsupported"])


# `lambda x: x if x > 0 else -x`, as each of these Pythons stores it.
_OF_OTHERS = recorded.fixture("other_bytecode")


@pytest.mark.parametrize("python", sorted(_OF_OTHERS.keys() - {"{}.{}".format(*sys.version_info)}))
def test_the_bytecode_of_another_python_is_refused_with_the_way_round(python):
    with pytest.raises(UsageError, match=r"bytecode of another Python.*load_weights"):
        load([_OF_OTHERS[python], None, None])
