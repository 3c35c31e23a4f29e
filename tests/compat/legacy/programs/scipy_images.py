"""Calls the image functions that SciPy had until 1.2."""

import numpy as np
import recording
import scipy.misc
import scipy.ndimage
from PIL import Image
from recording import case, numbers

GREY = numbers("grey", (4, 6))
COLOUR = np.float64(numbers("colour", (5, 6, 3)))
BYTES = np.uint8(COLOUR * 50 + 100)


def described(array):
    array = np.asarray(array)
    return [str(array.dtype), array.shape, array.ravel()[:: max(1, array.size // 12)]]


@case
def resizing():
    sizes = [50, 1.5, (3, 2), np.array([2, 7]), np.int64(200), np.float32(0.5)]
    found = [scipy.misc.imresize(x, size) for x in (GREY, COLOUR, BYTES) for size in sizes]
    methods = ["nearest", "lanczos", "bicubic", "cubic"]
    found += [scipy.misc.imresize(BYTES, (7, 4), each) for each in methods]
    found += [scipy.misc.imresize(GREY, (2, 3), mode="F"), scipy.misc.imresize(BYTES[:3], (2, 2))]
    return list(map(described, found))


@case
def files():
    found = []
    for array in (GREY, COLOUR, BYTES, BYTES[:3], numbers("alpha", (2, 2, 4)), np.ones((2, 2))):
        scipy.misc.imsave("image.png", array)
        found += [scipy.misc.imread("image.png"), scipy.ndimage.imread("image.png", flatten=True)]
        found.append(scipy.misc.imread("image.png", mode="RGB"))
    for mode in ("P", "1"):
        Image.fromarray(BYTES).convert("L").convert(mode).save("image.png")
        found.append(scipy.misc.imread("image.png"))
    return list(map(described, found))


@case
def conversions():
    misc = scipy.misc
    found = [misc.bytescale(GREY), misc.bytescale(COLOUR, -0.5, 0.5, 200, 100)]
    found += [misc.toimage(GREY, cmin=0, cmax=1), misc.toimage(COLOUR.transpose(2, 0, 1))]
    found += [misc.fromimage(misc.toimage(GREY, mode=each)) for each in "LPFI"]
    found += [misc.imrotate(BYTES, 90), misc.imrotate(GREY, 30), misc.imfilter(BYTES, "smooth")]
    return [list(map(described, found)), misc.comb(5, 2), misc.logsumexp([1.0, 2.0])]


if __name__ == "__main__":
    recording.main(__name__)
