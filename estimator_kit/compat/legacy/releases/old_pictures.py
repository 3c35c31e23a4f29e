"""Gives Keras's functions for pictures the geometry that they had from 1.15 to 2.8."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from estimator_kit.compat.legacy.releases import history

Function = Callable[..., Any]

GEOMETRY = "channels came last, x ran down the rows, and pictures turned one pixel off their centre"
CENTRE = "they found the centre from the first two axes"


@history.before("2.9", "keras.preprocessing.image:apply_affine_transform", GEOMETRY)
@history.before("2.9", "tensorflow:keras.preprocessing.image.apply_affine_transform", GEOMETRY)
def transform(
    _: Function,
    x: Any,
    theta: float = 0,
    tx: float = 0,
    ty: float = 0,
    shear: float = 0,
    zx: float = 1,
    zy: float = 1,
    row_axis: int = 0,
    col_axis: int = 1,
    channel_axis: int = 2,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    order: int = 1,
) -> Any:
    """Turns, shifts, shears and zooms a picture as Keras-Preprocessing did."""
    if (theta, tx, ty, shear, zx, zy) == (0, 0, 0, 0, 1, 1):
        return x
    from scipy import ndimage

    turn, slant = np.deg2rad([theta, shear])
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = rotation @ [[1, -np.sin(slant)], [0, np.cos(slant)]] @ np.diag([zx, zy])
    centre = np.array([x.shape[row_axis], x.shape[col_axis]]) / 2 + 0.5
    offset = centre + rotation @ [tx, ty] - matrix @ centre
    planes = [
        ndimage.affine_transform(each, matrix, offset, order=order, mode=fill_mode, cval=cval)
        for each in np.moveaxis(x, channel_axis, 0)
    ]
    return np.stack(planes, channel_axis)


@history.before(
    "2.9", "tensorflow:keras.preprocessing.image.random_rotation,random_shear,random_zoom", CENTRE
)
def by_the_first_axes(today: Function, *args: Any, **kwargs: Any) -> Any:
    """Calls a random transformation, whichever axes it was told are the rows and the columns."""
    arguments = inspect.signature(today).bind(*args, **kwargs).arguments
    return today(**{**arguments, "row_axis": 0, "col_axis": 1})
