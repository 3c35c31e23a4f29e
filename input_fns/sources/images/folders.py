"""Finds the images in folders, and their classes or masks."""

import collections
import functools
import itertools
import os
import re
import unicodedata
from typing import NamedTuple

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base.findings import Findings, warn
from input_fns.reading import files

# Kinds that cannot be decoded are listed too, to be reported rather than passed over.
_EXTENSIONS = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".bmp", ".webp",
    ".tif", ".tiff", ".heic", ".heif", ".avif", ".ppm", ".pgm",
)  # fmt: skip
_IMAGE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
_MASK_FOLDER = re.compile(r"(^|[_-])(masks?|annotations?|labels?|segmentation(class|s)?|gt)$", re.I)
_MASK_ENDING = re.compile(r"[_.-](masks?|seg|segmentation|labels?|gt)$", re.I)
_SPLITS = {"train", "training", "val", "valid", "validation", "eval", "dev", "test", "testing"}
_MAX_DEPTH = 16


class Entry(NamedTuple):
    """The path of one image, with its class or the path of its mask."""

    image: str
    class_name: str | None = None
    mask: str | None = None


def has_image_name(path: str) -> bool:
    """Returns whether the path ends as an image file's does."""
    return path.lower().endswith(_EXTENSIONS)


def subfolders(folder: str) -> list[str]:
    """Returns the names of a folder's folders.

    It asks about nothing named like an image, as there may be a million.
    """
    return files.folders_in(folder, unless=has_image_name)


def image_and_mask_folders(paths: list[str]) -> tuple[str, str] | None:
    """Returns the folder of images and that of masks, if the paths are or hold such a pair."""
    is_mask = [bool(_MASK_FOLDER.search(os.path.basename(x.rstrip("/")))) for x in paths[:3]]
    if is_mask == [False, True]:
        return paths[0], paths[1]
    names = subfolders(paths[0]) if len(paths) == 1 else []
    images = [name for name in names if name.lower() in _IMAGE_FOLDERS]
    masks = [name for name in names if _MASK_FOLDER.search(name)]
    if images and masks:
        # Pascal VOC's Annotations are XML.
        masks.sort(key=lambda name: not _has_images(os.path.join(paths[0], name)))
        return os.path.join(paths[0], images[0]), os.path.join(paths[0], masks[0])
    return None


def has_masks_beside_images(folder: str) -> bool:
    """Whether most of its images have a mask. A name such as `wine_label.png` alone is none."""
    images, masks = _images_and_masks(list(filter(has_image_name, files.names_in(folder))))
    masked = {_MASK_ENDING.sub("", _stem(mask)) for mask in masks}
    return 2 * sum(_stem(image) in masked for image in images) > len(images)


def by_class(paths: list[str], name: str) -> list[Entry]:
    """Lists the images with their classes. It takes class folders, folders of those, or files."""
    entries, others = [], list[str]()
    for path in paths:
        if has_image_name(path) or not files.is_folder(path):
            entries.append(Entry(path, _class_name(os.path.dirname(path))))
        elif classes := subfolders(path):
            if len(classes) > 1 and _SPLITS.issuperset(map(str.lower, classes)):
                raise UsageError(
                    f"{path} holds the splits {listing(classes)}, not classes. "
                    f"Give one of them, such as {os.path.join(path, classes[0])}."
                )
            others += [os.path.join(path, x) for x in files.names_in(path) if x not in classes]
            for folder in (os.path.join(path, each) for each in classes):
                images = _images_under(folder, others)
                entries += [Entry(image, _class_name(folder)) for image in images]
                if not images:
                    others.append(folder)
        else:
            entries += [Entry(image, _class_name(path)) for image in _images_under(path, others)]
    if not entries:
        raise UsageError(f"There are no images in {name}. Give a folder with one folder a class.")
    _warn_of(others, name)
    is_flat = not (files.is_folder(paths[0]) and subfolders(paths[0]))
    if is_flat and len({entry.class_name for entry in entries}) == 1:
        return [Entry(entry.image) for entry in entries]
    return entries


def every_image(paths: list[str], name: str) -> list[str]:
    """Lists the images at any depth, for prediction, to which folders mean nothing."""
    found = []
    for path in paths:
        if not has_image_name(path) and files.is_folder(path):
            found += _images_under(path, [])
        else:
            found.append(path)
    if not found:
        raise UsageError(f"There are no images in {name}. Check the path.")
    return found


def with_masks(paths: list[str], name: str, findings: Findings) -> list[Entry]:
    """Pairs each image with the mask of the same name, less an ending such as `_mask`."""
    if len(paths) > 2 or not all(map(files.is_folder, paths)):
        raise UsageError(f"{name} should be a folder of images and one of masks: images,masks.")
    image_folder, mask_folder = image_and_mask_folders(paths) or (paths[0], paths[-1])
    others = list[str]()
    images = _images_under(image_folder, others)
    if image_folder == mask_folder:
        images, masks = _images_and_masks(images)
    else:
        masks = _images_under(mask_folder, others)
    _warn_of(others, name)
    images_by_key = _by_key(images, image_folder, known=None)
    masks_by_key = _by_key(masks, mask_folder, known=images_by_key)
    counts = f"There are {len(images):,} images and {len(masks):,} masks."
    for key in sorted(images_by_key.keys() - masks_by_key.keys()):
        findings.bad(images_by_key[key], f"it has no mask in {mask_folder}. {counts}")
    for key in sorted(masks_by_key.keys() - images_by_key.keys()):
        findings.bad(masks_by_key[key], f"it has no image in {image_folder}. {counts}")
    paired = [key for key in images_by_key if key in masks_by_key]
    return [Entry(images_by_key[key], mask=masks_by_key[key]) for key in paired]


def in_turns(entries: list[Entry]) -> list[Entry]:
    """Lets the classes take turns, so that the first few entries have all of them."""
    groups = collections.defaultdict(list)
    for entry in entries:
        groups[entry.class_name].append(entry)
    return [entry for turn in itertools.zip_longest(*groups.values()) for entry in turn if entry]


def _has_images(folder: str) -> bool:
    return any(map(has_image_name, files.names_in(folder)))


def _images_under(folder: str, others: list[str], depth: int = 0) -> list[str]:
    """Returns the images at any depth, and adds the other files to `others`."""
    if depth > _MAX_DEPTH:
        raise UsageError(f"{folder} is nested too deeply. Is a link pointing back up?")
    images = []
    for path in (os.path.join(folder, name) for name in files.names_in(folder)):
        if has_image_name(path):
            images.append(path)
        elif files.is_folder(path):
            images += _images_under(path, others, depth + 1)
        else:
            others.append(path)
    return images


def _images_and_masks(paths: list[str]) -> tuple[list[str], list[str]]:
    """Splits paths into images and masks by their endings. What has a mask is an image."""
    stems = {path: _stem(path) for path in paths if _MASK_ENDING.search(_stem(path))}
    masked = {_MASK_ENDING.sub("", stem) for stem in stems.values()}
    masks = [path for path, stem in stems.items() if stem not in masked]
    return sorted(set(paths) - set(masks)), masks


def _by_key(paths: list[str], folder: str, known: dict[str, str] | None) -> dict[str, str]:
    """Returns the paths by their stems. A mask's loses its ending, unless it is among `known`."""
    found: dict[str, str] = {}
    for path in paths:
        key = _stem(path[len(folder) :].lstrip("/"))
        if known is not None and key not in known:
            key = _MASK_ENDING.sub("", key)
        if key in found:
            raise UsageError(f"{found[key]} and {path} have one name. Remove or rename one.")
        found[key] = path
    return found


def _stem(path: str) -> str:
    return os.path.splitext(path)[0]


@functools.lru_cache(maxsize=1)  # A folder's images share one string.
def _class_name(folder: str) -> str:
    # macOS splits accented letters in two.
    return unicodedata.normalize("NFC", os.path.basename(os.path.normpath(folder)))


def _warn_of(others: list[str], name: str) -> None:
    if others:
        warn(f"Leaving out what is no class's image in {name}: {listing(others, most=3)}.")
