"""Imports the `_pb2.py` files of protoc before 3.19, which protobuf refuses to run.

Such a file spells out each message in Python, but also holds the serialized descriptor that
today's files consist of. So it is built from that, and protobuf keeps its fast implementation.
"""

import ast
import re
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

_OLD_STYLE = re.compile(rb"(?m)^DESCRIPTOR = _?descriptor\.FileDescriptor\(")


def loader_in_place_of(loader: Any) -> Any:
    """Returns our loader for a file in the old style, and the given one for any other."""
    if isinstance(loader, SourceFileLoader) and _OLD_STYLE.search(loader.get_data(loader.path)):
        return _Loader(loader.name, loader.path)
    return loader


class _Loader(SourceFileLoader):
    """Builds a module from its serialized descriptor, and runs only the statements it needs."""

    def exec_module(self, module: ModuleType) -> None:
        namespace = vars(module)
        for statement in ast.parse(self.get_data(self.path), self.path).body:
            if serialized := _serialized_descriptor(statement):
                _build(serialized, namespace)
            elif _is_still_needed(statement, namespace):
                exec(compile(ast.Module([statement], []), self.path, "exec"), namespace)


def _serialized_descriptor(statement: ast.stmt) -> bytes | None:
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
        for keyword in statement.value.keywords:
            if keyword.arg == "serialized_pb":
                # Those for Python 2 have text, bare or inside a call that encodes it.
                literal = keyword.value
                if isinstance(literal, ast.Call):
                    literal = literal.args[0]
                value = ast.literal_eval(literal)
                return value.encode("latin-1") if isinstance(value, str) else value
    return None


def _is_still_needed(statement: ast.stmt, namespace: dict[str, Any]) -> bool:
    """Keeps the imports of other protos, and the gRPC stubs that some files end in."""
    if isinstance(statement, ast.ImportFrom) and statement.module == "google.protobuf":
        return statement.names[0].name.endswith("_pb2")
    if isinstance(statement, ast.ClassDef):
        return statement.name not in namespace
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.Try | ast.FunctionDef)


def _build(serialized: bytes, namespace: dict[str, Any]) -> None:
    from google.protobuf import descriptor_pool
    from google.protobuf.internal import builder

    file = namespace["DESCRIPTOR"] = descriptor_pool.Default().AddSerializedFile(serialized)
    builder.BuildMessageAndEnumDescriptors(file, namespace)
    builder.BuildTopDescriptorsAndMessages(file, namespace["__name__"], namespace)
