"""Old generated protos, what stays an error, and the hints for what cannot be restored."""

import array
import inspect
import xml.etree.ElementTree

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, text_format

from estimator_kit.compat.legacy import hints
from estimator_kit.compat.legacy.ecosystem.lenient import Lenient
from tests import support

SHAPE = """name: "shape.proto" package: "old"
message_type { name: "Shape" field { name: "sizes" number: 1 label: LABEL_REPEATED type: TYPE_INT32 } }
enum_type { name: "Kind" value { name: "DENSE" number: 200 } }"""
LAYER = """name: "layer.proto" package: "old" dependency: "shape.proto"
message_type { name: "Layer" nested_type { name: "Part" }
  field { name: "shape" number: 1 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".old.Shape" }
  field { name: "rate" number: 2 label: LABEL_OPTIONAL type: TYPE_FLOAT default_value: "0.5" } }"""
USE = """
import pickle, layer_pb2, shape_pb2
from google.protobuf.internal import api_implementation
layer = pickle.loads(pickle.dumps(layer_pb2.Layer(shape=shape_pb2.Shape(sizes=[2]))))
layer_pb2.Layer.Part()
print(layer.SerializeToString().hex(), layer.rate, shape_pb2.DENSE, layer_pb2.Stub, api_implementation.Type())
"""


def serialized(text):
    return text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString()


def test_old_generated_files_import_and_protobuf_stays_fast(tmp_path):
    start = (
        "from google.protobuf import descriptor as _descriptor\n_b = lambda x: x.encode('latin1')\n"
    )
    build = (
        "DESCRIPTOR = _descriptor.FileDescriptor(\n  name='x', package='old', serialized_pb={})\n"
    )
    refused = "_KIND = _descriptor.EnumValueDescriptor(name='DENSE', index=0, number=200)\n"
    for_python_2 = f"_b({serialized(SHAPE).decode('latin-1')!a})"
    (tmp_path / "shape_pb2.py").write_text(start + build.format(for_python_2) + refused)
    rest = (
        build.format(serialized(LAYER)) + refused + "try:\n  Stub = 7\nexcept ImportError:\n  pass"
    )
    (tmp_path / "layer_pb2.py").write_text(f"{start}import shape_pb2\n{rest}")
    (tmp_path / "use.py").write_text(USE)
    assert "Descriptors cannot be created directly" in support.python("use.py", cwd=tmp_path).stderr
    assert support.run_legacy("use.py", cwd=tmp_path).stdout == "0a020802 0.5 200 7 upb\n"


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


NEW_NUMPY = pytest.mark.skipif(hasattr(np.ndarray, "tostring"), reason="This NumPy still has it.")


@pytest.mark.parametrize(
    ("statement", "cure"),
    [
        pytest.param("int(np.ones(1))", "numpy<2.3", marks=NEW_NUMPY),
        pytest.param("np.ones(1).tostring()", "numpy<2.3", marks=NEW_NUMPY),
        pytest.param("np.npv", "numpy-financial", marks=NEW_NUMPY),
        ("list(map(np.array, [[[1], [2, 3]]]))", "dtype=object"),
        ("array.array('b').tostring()", "tobytes"),
        ("xml.etree.ElementTree.Element('a').getchildren()", "list(element)"),
        ("raise ImportError(\"No module named 'imp'\")", "pip install zombie-imp"),
        ("raise ImportError(\"No module named 'imghdr'\")", "pip install standard-imghdr"),
    ],
)
def test_hints(statement, cure):
    with pytest.raises((AttributeError, ImportError, TypeError, ValueError)) as caught:
        exec(statement, {"np": np, "array": array, "xml": xml})
    assert cure in hints.advice(caught.value, tf1=True)
