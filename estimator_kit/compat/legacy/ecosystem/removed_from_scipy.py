"""The image functions that SciPy had until 1.2, with their results. They are built on Pillow.

All but the readers stretch an array that is not of bytes over the whole range from 0 to 255.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Array = NDArray[Any]

_RESAMPLING = {
    "nearest": Image.Resampling.NEAREST,
    "lanczos": Image.Resampling.LANCZOS,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "cubic": Image.Resampling.BICUBIC,
}
_FILTERS = (
    "blur", "contour", "detail", "edge_enhance", "edge_enhance_more", "emboss", "find_edges",
    "smooth", "smooth_more", "sharpen",
)  # fmt: skip
_COLOUR_MODES = {3: ("RGB", "YCbCr"), 4: ("RGBA", "CMYK")}
"""By the number of channels. The first of each is the default."""


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Array:
    """Returns the pixels of an image file."""
    with Image.open(name) as image:
        return fromimage(image, flatten, mode)


def imread_of_ndimage(fname: Any, flatten: bool = False, mode: str | None = None) -> Array:
    """Does what `imread` does, with the keyword that `scipy.ndimage` had."""
    return imread(fname, flatten, mode)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    """Writes an array as an image file."""
    toimage(arr, channel_axis=2).save(name, format)


def imshow(arr: Any) -> None:
    """Shows an array in the system's image viewer."""
    toimage(arr).show()


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> Array:
    """Resizes an image: to a percentage, by a factor if that is a float, or to (rows, columns)."""
    image = toimage(arr, mode=mode)
    if isinstance(size, int | np.signedinteger):
        size = size / 100
    if isinstance(size, float | np.floating):
        width, height = (int(side * size) for side in image.size)
    else:
        height, width = int(size[0]), int(size[1])
    return fromimage(image.resize((width, height), _RESAMPLING[interp]))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> Array:
    """Rotates an image counterclockwise, by degrees."""
    return fromimage(toimage(arr).rotate(angle, _RESAMPLING[interp]))


def imfilter(arr: Any, ftype: str) -> Array:
    """Applies one of Pillow's filters, by its name in lower case."""
    if ftype not in _FILTERS:
        raise ValueError(f"There is no filter {ftype!r}. Choose from: {', '.join(_FILTERS)}.")
    return fromimage(toimage(arr).filter(getattr(ImageFilter, ftype.upper())))


def bytescale(
    data: Array, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0
) -> Array:
    """Maps the values from `cmin` to `cmax` to the bytes from `low` to `high`. Bytes stay."""
    if data.dtype == np.uint8:
        return data
    if not 0 <= low <= high <= 255:
        raise ValueError(f"low is {low} and high is {high}. Both must be bytes, in this order.")
    smallest = data.min() if cmin is None else cmin
    largest = data.max() if cmax is None else cmax
    if largest < smallest:
        raise ValueError(f"cmax is {largest}, which is less than cmin, {smallest}.")
    step = float(high - low) / ((largest - smallest) or 1)
    return (np.clip((data - smallest) * step + low, low, high) + 0.5).astype(np.uint8)


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> Array:
    """Returns the pixels of one of Pillow's images. `flatten` makes them grey, as floats."""
    if not isinstance(im, Image.Image):
        raise TypeError(f"Expected one of Pillow's images, but got a {type(im).__name__}.")
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    if mode not in (None, im.mode):
        im = im.convert(mode)
    if flatten:
        im = im.convert("F")
    elif im.mode == "1":
        im = im.convert("L")
    return np.array(im)


def toimage(
    arr: Any,
    high: int = 255,
    low: int = 0,
    cmin: Any = None,
    cmax: Any = None,
    pal: Any = None,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """Returns an array of two dimensions, or with three or four channels, as Pillow's image."""
    data = np.asarray(arr)
    if np.iscomplexobj(data):
        raise ValueError("An image cannot have complex values.")
    if data.ndim == 2:
        return _with_one_channel(data, high, low, cmin, cmax, pal, mode)
    if channel_axis is None:
        # The first axis of three, so an image of three rows is read wrongly, as it was.
        sizes = [size for size in _COLOUR_MODES if size in data.shape]
        channel_axis = data.shape.index(sizes[0]) if sizes else -1
    if data.ndim != 3 or data.shape[channel_axis] not in _COLOUR_MODES:
        raise ValueError(
            f"The shape {data.shape} is no image's. Give two dimensions, or 3 or 4 channels."
        )
    modes = _COLOUR_MODES[data.shape[channel_axis]]
    if mode not in (None, *modes):
        raise ValueError(f"The mode {mode!r} does not suit these channels. Use one of {modes}.")
    pixels = np.moveaxis(bytescale(data, cmin, cmax, high, low), channel_axis, -1)
    return _image(mode or modes[0], pixels)


def _with_one_channel(
    data: Array, high: int, low: int, cmin: Any, cmax: Any, pal: Any, mode: str | None
) -> Image.Image:
    if mode == "F":
        return _image("F", data.astype(np.float32))
    if mode == "1":
        return _image("1", data > high)
    if mode == "I":
        smallest = data.min() if cmin is None else cmin
        largest = data.max() if cmax is None else cmax
        above_smallest = data * 1.0 - smallest  # As floats, which cannot wrap around.
        scaled = above_smallest * (high - low) / (largest - smallest) + low
        return _image("I", scaled.astype(np.uint32))
    if mode not in (None, "L", "P"):
        raise ValueError(f"The mode {mode!r} does not suit one channel. Use L, P, F, I or 1.")
    image = _image("L", bytescale(data, cmin, cmax, high, low))
    if pal is None and mode == "P":
        pal = np.arange(256).repeat(3)
    if pal is not None:
        image.putpalette(np.asarray(pal, np.uint8).tobytes())
    return image


def _image(mode: str, pixels: Array) -> Image.Image:
    return Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
