"""The protocol buffers in which trees are stored. It also serves as `boosted_trees_pb2`.

The names and numbers are the format of TensorFlow 1.15's checkpoints.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

PACKAGE = "tensorflow.boosted_trees"

# Each field is its number, type and name. `[]` repeats a type. Of the fields that name a group
# after `in`, a message holds only one.
_MESSAGES = {
    "TreeEnsemble": "1 Tree[] trees, 2 float[] tree_weights, 3 TreeMetadata[] tree_metadata, "
    "4 GrowingMetadata growing_metadata",
    "Tree": "1 Node[] nodes",
    "Node": "1 Leaf leaf in node, 2 BucketizedSplit bucketized_split in node, "
    "3 CategoricalSplit categorical_split in node, 4 DenseSplit dense_split in node, "
    "777 NodeMetadata metadata",
    "NodeMetadata": "1 float gain, 2 Leaf original_leaf",
    "Leaf": "1 Vector vector in leaf, 2 SparseVector sparse_vector in leaf, 3 float scalar",
    "Vector": "1 float[] value",
    "SparseVector": "1 int32[] index, 2 float[] value",
    "BucketizedSplit": "1 int32 feature_id, 2 int32 threshold, 3 int32 left_id, 4 int32 right_id, "
    "5 int32 dimension_id, 6 DefaultDirection default_direction",
    "CategoricalSplit": "1 int32 feature_id, 2 int32 value, 3 int32 left_id, 4 int32 right_id, "
    "5 int32 dimension_id",
    "DenseSplit": "1 int32 feature_id, 2 float threshold, 3 int32 left_id, 4 int32 right_id",
    "TreeMetadata": "2 int32 num_layers_grown, 3 bool is_finalized, "
    "4 PostPruneNodeUpdate[] post_pruned_nodes_meta",
    "PostPruneNodeUpdate": "1 int32 new_node_id, 2 float[] logit_change",
    "GrowingMetadata": "1 int64 num_trees_attempted, 2 int64 num_layers_attempted, "
    "3 int32 last_layer_node_start, 4 int32 last_layer_node_end",
    "DebugOutput": "1 int32[] feature_ids, 2 float[] logits_path",
}
_ENUMS = {"DefaultDirection": ("DEFAULT_LEFT", "DEFAULT_RIGHT")}


def _describe() -> Any:
    """Returns the `FileDescriptorProto` of the two tables."""
    file = descriptor_pb2.FileDescriptorProto(
        name="boosted_trees.proto", package=PACKAGE, syntax="proto3"
    )
    for name, values in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values):
            enum.value.add(name=value, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field in fields.split(", "):
            _add_field(message, field)
    return file


def _add_field(message: Any, text: str) -> None:
    declaration, _, group = text.partition(" in ")
    number, kind, name = declaration.split()
    field = message.field.add(name=name, number=int(number))
    field.label = field.LABEL_REPEATED if kind.endswith("[]") else field.LABEL_OPTIONAL
    kind = kind.removesuffix("[]")
    if kind in _MESSAGES or kind in _ENUMS:
        field.type = field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM
        field.type_name = f".{PACKAGE}.{kind}"
    else:
        field.type = getattr(field, f"TYPE_{kind.upper()}")
    if group:
        if not message.oneof_decl:
            message.oneof_decl.add(name=group)
        field.oneof_index = 0


_FILE = _describe()
_POOL: Any = descriptor_pool.DescriptorPool()
DESCRIPTOR = _POOL.AddSerializedFile(_FILE.SerializeToString())
FILE_SET = descriptor_pb2.FileDescriptorSet(file=[_FILE]).SerializeToString()
"""The definitions in the form that `tf.io.decode_proto` takes."""


def __getattr__(name: str) -> Any:
    """Returns the class of a message, such as `TreeEnsemble`."""
    if name not in _MESSAGES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return message_factory.GetMessageClass(DESCRIPTOR.message_types_by_name[name])
