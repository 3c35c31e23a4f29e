import numpy as np
import pytest
import tensorflow as tf

import input_fns
from estimator_kit import UsageError

IMAGES = np.random.default_rng(0).random((6, 8, 10, 3), np.float32)
DATA = IMAGES, np.arange(6)
ALL = "crop,flip,colour"


def taken(data, augment, count=60, batch_size=4, place=None, training=True, **settings):
    """Returns the first images and labels."""
    settings = {"seed": 1, **settings}
    input_fn = input_fns.input_fn_builder(data, training=training, augment=augment, **settings)
    dataset = input_fn({"batch_size": batch_size}, input_context=place).unbatch().batch(count)
    features, labels = next(iter(dataset))
    return features["inputs"].numpy(), labels.numpy()


def test_only_the_seed_and_the_place_decide():
    whole, labels = taken(DATA, ALL)
    assert len({each.tobytes() for each in whole}) == 60
    np.testing.assert_array_equal(labels, taken(DATA, None)[1])
    np.testing.assert_allclose(taken(DATA, ALL, batch_size=5)[0], whole, atol=1e-6)
    np.testing.assert_array_equal(taken(DATA, ALL, 32, start_step=7)[0], whole[28:])
    second_host = tf.distribute.InputContext(2, 1, 2)
    found = taken(DATA, ALL, 26, 2, second_host, start_step=2)[0]
    np.testing.assert_allclose(found, whole[9::2], atol=1e-6)
    same = IMAGES[:1], np.zeros(1, int)
    assert not np.allclose(taken(same, ALL, seed=2)[0], taken(same, ALL)[0], atol=0.1)


def test_evaluation_is_unchanged():
    np.testing.assert_array_equal(taken(DATA, ALL, training=False)[0][:6], IMAGES)


def test_flip_mirrors_about_half():
    images, labels = taken(DATA, "flip")
    same, mirrored = ((images == x[labels]).all((1, 2, 3)) for x in (IMAGES, IMAGES[:, :, ::-1]))
    assert (same ^ mirrored).all()
    assert 20 < mirrored.sum() < 40


def test_crop_stays_inside_and_moves_the_mask_alike():
    rows, columns = np.meshgrid(np.arange(21), np.arange(21), indexing="ij")
    image = np.float32(np.stack([rows, columns, np.ones_like(rows)], 2))
    images, masks = taken((image[None], (21 * rows + columns)[None]), "crop,flip", 200)
    np.testing.assert_allclose(images[..., 2], 1, atol=1e-6)
    np.testing.assert_allclose(np.stack(np.divmod(masks, 21), 3), images[..., :2], atol=0.501)
    heights, widths = np.ptp(images[..., :2], (1, 2)).T / 20
    assert 0.349 < (heights * widths).min() < 0.4 < 0.9 < (heights * widths).max()
    assert 0.749 < (heights / widths).min() < 0.8 < 1.25 < (heights / widths).max() < 1.334


@pytest.mark.parametrize("shape", [(4, 4), (4, 4, 1), (4, 4, 3)])
def test_colour_keeps_the_range_and_the_type(shape):
    grey = np.stack([np.full(shape, level, np.uint8) for level in (100, 255)])
    images, labels = taken((grey, np.arange(2)), ["Color"], 200)
    images = images if images.dtype == np.uint8 else images * 255
    assert 59 < images[labels == 0].min() < 66 < 134 < images[labels == 0].max() < 141
    assert 152 < images[labels == 1].min() < images.max() == 255


def test_preprocess_comes_after():
    plain = taken(DATA, ALL)[0]
    np.testing.assert_allclose(
        taken(DATA, ALL, preprocess=lambda x: x - 5)[0], plain - 5, atol=1e-5
    )


@pytest.mark.parametrize(
    ("data", "augment", "message"),
    [
        (DATA, "crop,rotate", "no choice 'rotate'"),
        ((np.ones((6, 3)), DATA[1]), "flip", "needs images"),
    ],
)
def test_what_it_cannot_do_is_refused(data, augment, message):
    with pytest.raises(UsageError, match=message):
        taken(data, augment)
