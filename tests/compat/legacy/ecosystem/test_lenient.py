import inspect

import numpy as np
import pytest

from estimator_kit.compat.legacy.ecosystem.lenient import Lenient


@pytest.mark.parametrize(("caller", "is_retried"), [("__main__", True), ("pandas.core", False)])
def test_todays_libraries_still_get_the_refusal(caller, is_retried):
    lenient = Lenient(int, "builtins:int", {"invalid literal": lambda real, text: len(text)})
    code = "try: found = lenient('abc')\nexcept ValueError: found = None"
    exec(code, names := {"__name__": caller, "lenient": lenient})
    assert names["found"] == (3 if is_retried else None)
    assert (lenient("12"), {int: "found"}[lenient]) == (12, "found")
    with pytest.raises(TypeError, match="not 'list'"):
        lenient([])


def test_libraries_can_read_a_wrapped_functions_arguments():
    lenient = Lenient(np.sum, "numpy:sum", {})
    for function in (lenient, lenient.__wrapped__):
        assert inspect.getfullargspec(function).args[:3] == ["a", "axis", "dtype"]
