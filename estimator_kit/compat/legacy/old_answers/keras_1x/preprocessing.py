"""The old answers of `keras.preprocessing`, which was Keras-Preprocessing 1.1."""

from typing import Any

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, restores
from estimator_kit.compat.legacy.releases import old_pictures

restores("preprocessing.image:apply_affine_transform", f"In 1.15, {old_pictures.GEOMETRY}")(
    old_pictures.transform
)
restores(
    "preprocessing.image:random_rotation,random_shear,random_zoom",
    f"In 1.15, {old_pictures.CENTRE}",
)(old_pictures.by_the_first_axes)


@restores("preprocessing.image:apply_brightness_shift", "It always stretched to the range 0 to 255")
def _brighten(today: Function, x: Any, brightness: float, scale: bool = True) -> Any:
    return today(x, brightness, True)
