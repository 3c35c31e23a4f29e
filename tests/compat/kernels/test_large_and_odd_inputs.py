"""The kernels of `tf.contrib` on inputs that are larger or odder than 1.15's recordings have."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from scipy import ndimage

import estimator_kit
from estimator_kit.compat.kernels import factorization, ffmpeg, images
from tests.compat.legacy.recorded import FIXTURES


@pytest.mark.parametrize("entries", [0, 1, 3000])
def test_wals_sums_in_many_parts(monkeypatch, entries):
    monkeypatch.setattr(factorization, "_FLOATS_AT_ONCE", 2000)
    random = np.random.default_rng(0)
    rows = np.minimum(random.zipf(1.5, entries), 40)
    columns = random.integers(0, 30, entries)
    factors, values, weights = (np.float32(random.random(x)) for x in ([30, 4], entries, entries))
    places, used = np.stack([rows, columns], 1), factors[columns]
    lhs, rhs = np.zeros([50, 4, 4]), np.zeros([50, 4])
    np.add.at(lhs, rows, np.einsum("e,ei,ej->eij", weights, used, used))
    np.add.at(rhs, rows, (values * (0.1 + weights))[:, None] * used)
    found = factorization.wals_compute_partial_lhs_and_rhs(
        factors, [], 0.1, [], places, values, weights, 50, False
    )
    np.testing.assert_allclose(found.partial_lhs, lhs, rtol=1e-4)
    np.testing.assert_allclose(found.partial_rhs, rhs, rtol=1e-4)
    products = factorization.masked_matmul(rhs.astype("float32"), factors, places, False, True)
    np.testing.assert_allclose(products, (rhs @ factors.T)[rows, columns], rtol=1e-4)


@pytest.mark.parametrize("share", [0, 0.3, 0.6, 1])
def test_connected_components_are_scipys(share):
    pictures = np.random.default_rng(0).random([2, 70, 50]) < share
    ids = images.image_connected_components(pictures).numpy()
    for picture, found in zip(pictures, ids, strict=True):
        numbered = np.searchsorted(np.union1d(found, [0]), found)
        np.testing.assert_array_equal(numbered, ndimage.label(picture)[0])
    assert set(ids[0].flat) & set(ids[1].flat) <= {0}


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the program ffmpeg")
def test_a_lossless_film_gives_its_frames_back(tmp_path):
    frames = np.arange(3 * 2 * 4 * 3, dtype=np.uint8).reshape(3, 2, 4, 3)
    command = "ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s 4x2 -i - -vcodec png film.mov"
    subprocess.run(command.split(), input=frames.tobytes(), cwd=tmp_path, check=True)
    np.testing.assert_array_equal(ffmpeg.decode_video((tmp_path / "film.mov").read_bytes()), frames)
    assert not ffmpeg.decode_video(b"noise").numpy().size


def test_decoding_asks_for_ffmpeg(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="runs the program ffmpeg"):
        ffmpeg.decode_audio_v2(b"", "wav", 8000, 1)


def test_an_old_wals_export_predicts_without_the_originals():
    estimator_kit.install()
    expected = json.loads((FIXTURES / "original_wals.json").read_text())["from_an_old_export"]
    project = tf.saved_model.load(str(FIXTURES / "wals")).signatures["serving_default"]
    for is_row, projections in zip((True, False), expected, strict=True):
        (found,) = project(row=tf.constant(is_row)).values()
        np.testing.assert_allclose(found, projections, atol=1e-5)
