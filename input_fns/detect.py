"""Tells a data set's format from its content and its name."""

import contextlib
import os
import re

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base import formats
from input_fns.base.settings import Settings
from input_fns.reading import files, lines, paths, versioned_tables
from input_fns.sources.images import folders
from input_fns.sources.records import framing
from input_fns.sources.tables.readers import sentences

_CONVERT = "Save it as CSV, Parquet, NumPy arrays or TFRecord, or read it in a Dataset factory."
_UNREADABLE = {
    rb"ARROW1|ORC\n|Obj\x01": f"an Arrow, ORC or Avro file. {_CONVERT}",
    rb"\x89HDF": f"an HDF5 file. {_CONVERT}",
    rb"\x80[\x02-\x05]": f"a pickle, and unpickling can run any code. {_CONVERT}",
    rb"\xd0\xcf\x11\xe0|PK\x03\x04.*(\[Content_Types\]|xl/|_rels/|docProps/|opendocument)": (
        "a spreadsheet or a document. Save it as CSV."
    ),
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc|Rar!|.{257}ustar": "an archive. Unpack it first.",
    rb"version https://git-lfs": "a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(?i:\s*<(!doctype )?html)": "a web page, not the data. Fetch it again.",
}
_TRAINING = re.compile(r"(?<![a-z])train(ing)?(?![a-z])")


def resolve(found: list[str], settings: Settings) -> tuple[str, list[str]]:
    """Returns the format, and the paths with each folder of data files replaced by its files."""
    stated = settings.data_format
    if stated in ("images", "masks"):
        return stated, found
    if not folders.has_image_name(found[0]) and files.is_folder(found[0]):
        versioned_tables.refuse(found)
        if stated is None and (kind := _kind_of_image_folder(found)):
            return kind, found
        found = [each for path in found for each in _files_of(path)]
    kind = stated or _format_of(found, settings)
    if kind == "parquet":
        versioned_tables.refuse(map(os.path.dirname, found))
    return kind, found


def _kind_of_image_folder(found: list[str]) -> str | None:
    """Returns "images" or "masks", or None if the folder holds other data."""
    if folders.image_and_mask_folders(found) or folders.has_masks_beside_images(found[0]):
        return "masks"
    names = files.names_in(found[0])
    if any(map(folders.has_image_name, names)):
        return "images"
    inner = [os.path.join(found[0], name) for name in folders.subfolders(found[0])]
    has_images = any(folders.has_image_name(x) for each in inner for x in files.names_in(each))
    are_classes = len(inner) == len(names) and not any(map(paths.PARTITION.fullmatch, names))
    return "images" if has_images or (inner and are_classes) else None


def _files_of(path: str) -> list[str]:
    """Returns the data files of a folder, which must not mix splits, or else the path itself."""
    if not files.is_folder(path):
        return [path]
    found = paths.data_files_in(path)
    names = [each.removeprefix(path).lstrip("/") for each in found]
    if not found:
        raise UsageError(f"The folder {path} has no data in it. Check the path.")
    has_training = any(_TRAINING.search(name.lower()) for name in names)
    has_evaluation = any(paths.EVALUATION.search(name.lower()) for name in names)
    if has_training and has_evaluation:
        raise UsageError(
            f"The folder {path} holds training and evaluation data: {listing(names, most=4)}. "
            "Give the files of one, with a pattern if there are several."
        )
    return found


def _format_of(found: list[str], settings: Settings) -> str:
    """Returns the format of the first file, as asking a bucket about thousands is slow."""
    if folders.has_image_name(found[0]):
        return "images"
    path = next((each for each in found if files.size(each)), None)
    if path is None:
        raise UsageError(f"{found[0]} is empty. Fetch it again.")
    start = _start(path)
    name = os.path.basename(path).lower().removesuffix(".gz")
    if by_content := _by_content(start, path):
        return by_content
    named = (kind for kind, x in formats.every().items() if x.names and re.search(x.names, name))
    by_name = next(named, None)
    has_sentences = bool(settings.text_column or settings.pretrained)
    if has_sentences and by_name in (None, "text", "csv") and sentences.is_conll(start):
        return "conll"
    names_a_column = bool(settings.label_column or settings.text_column or settings.column_names)
    may_be_a_table = names_a_column and by_name in (None, "text")
    if may_be_a_table and (settings.encoding or lines.guess_encoding(start)):
        return "csv"
    if by_name:
        return by_name
    raise UsageError(
        f"Cannot tell the format of {path}. Name it with --data-format. For a table without a "
        "header, give --column-names."
    )


def _by_content(start: bytes, path: str) -> str | None:
    """Returns the format that a file's first bytes show. It refuses those that we cannot read."""
    if framing.is_header(start):
        return "tfrecord"
    for magic, description in _UNREADABLE.items():
        if re.match(magic, start, re.DOTALL) and "tfrec" not in os.path.basename(path).lower():
            raise UsageError(f"{path} is {description}")
    known = formats.every().items()
    return next((kind for kind, x in known if x.recognizes and x.recognizes(start)), None)


def _start(path: str) -> bytes:
    """Returns a file's first bytes, unpacked if it is compressed."""
    compression = framing.compression_of(path)
    # Text that begins with "x " looks like zlib, and the format's own reader explains damage best.
    with contextlib.suppress(UsageError), files.opened(path, compression) as stream:
        return stream.read(4096)
    return files.start_of(path, 4096)
