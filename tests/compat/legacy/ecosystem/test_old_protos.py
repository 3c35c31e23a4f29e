"""`_pb2.py` files in the style of protoc before 3.19."""

from google.protobuf import descriptor_pb2, text_format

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


APPEND = """
import tensorflow as tf
values = tf.train.Example().features.feature["a"].int64_list.value
values.append(True)
values.extend(x for x in [7, False, True])
try:
    values.append("text")
except TypeError:
    print(list(values))
"""


def test_booleans_can_be_appended_as_integers(tmp_path):
    (tmp_path / "append.py").write_text(APPEND)
    assert support.run_legacy("append.py", cwd=tmp_path).stdout == "[1, 7, 0, 1]\n"
