import json
import pathlib
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from PIL import Image

import estimator_kit as ek
import input_fns
from estimator_kit import check
from model_fns import networks
from tests import support
from tests.pretrained import tiny_resnet as tiny
from tests.pretrained.support import DEVICES, fixture, on, refusal, trained, untrained_logits

EXPECTED = fixture("resnet")
FLAGS = ["--pretrained=model", "--train-data=photos", "--eval-data=photos", "--train-batch-size=8"]


@pytest.fixture
def model(tmp_path):
    return tiny.write(tmp_path / "model")


@pytest.fixture
def _photos():
    """Of many sizes. A class is a colour."""
    random = np.random.default_rng(0)
    for channel, name in enumerate(["red", "green"]):
        pathlib.Path("photos", name).mkdir(parents=True)
        for number in range(8):
            pixels = random.integers(0, 100, [40 + number, 50, 3], np.uint8)
            pixels[..., channel] += 150
            Image.fromarray(pixels).save(f"photos/{name}/{number}.png")


def logits(network, folder, pixels, **settings):
    input_fn = input_fns.input_fn_builder(pixels[None], training=False)
    return untrained_logits(getattr(networks, network), 3, folder, input_fn, **settings)[0]


@pytest.mark.parametrize(
    ("network", "library", "image"),
    [
        ("resnet18", "timm", 1),
        ("resnet18", "transformers", 2),
        ("resnet50", "timm", 0),
        pytest.param("resnet50", "transformers", 1, marks=pytest.mark.exhaustive),
    ],
)
def test_outputs_equal_the_library_s_at_any_size_and_in_grey(tmp_path, network, library, image):
    pixels = [*(tiny.photo(*size) for size in tiny.SIZES), tiny.photo(32, 32)[..., 1]][image]
    found = logits(network, tiny.write(tmp_path / "model", network, library), pixels)
    np.testing.assert_allclose(found, EXPECTED[f"{network}-{library}"][image], atol=1e-4)


@pytest.mark.exhaustive
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_each_device_and_precision_gives_those_outputs(model, device, precision, tolerance):
    pixels = tiny.photo(32, 32) / 255
    found = logits("resnet18", model, pixels, device=device, precision=precision)
    np.testing.assert_allclose(found, EXPECTED["resnet18-timm"][0], atol=tolerance)


@pytest.mark.usefixtures("_photos")
@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("virtual://2", marks=pytest.mark.exhaustive)]
)
def test_one_command_fine_tunes_on_photos(model, device, capsys):
    flags = [*FLAGS, "--augment=crop,flip", "--learning-rate=0.02", "--num-epochs=25"]
    assert trained(*flags, *on(device))["accuracy"] == 1
    assert "New: resnet/fc/kernel, resnet/fc/bias" in "".join(capsys.readouterr()).replace("'", "")
    red = np.zeros([1, 32, 32, 3]) + np.array([0.8, 0.2, 0.2])
    predictor = ek.Predictor("run")
    assert predictor(red)["classes"].tolist() == ["red"]
    as_bytes = np.uint8(np.round(red * 255))
    np.testing.assert_allclose(predictor(as_bytes)["logits"], predictor(red)["logits"], atol=1e-4)
    with pytest.raises(ek.UsageError, match="takes floats from 0 to 1, not up to 255"):
        predictor(red * 255)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("_photos")
def test_a_run_that_stops_and_loses_the_folder_ends_with_the_same_weights(model):
    flags = [*FLAGS, "--augment=crop,flip,colour", "--schedule=constant", "--warmup-steps=0"]
    flags += ["--mode=train"]
    trained(*flags, "--max-steps=5", run="whole")
    trained(*flags, "--max-steps=3", run="parts")
    shutil.rmtree(model)
    trained(*flags, "--max-steps=5", run="parts")
    support.assert_same_checkpoints("whole", "parts", tolerance=1e-6)


@pytest.mark.exhaustive
@pytest.mark.usefixtures("_photos")
def test_check_finds_nothing(model, capsys):
    assert check.in_this_process([*FLAGS, "--augment=crop", "--json", "--graphs=train"]) == 0
    assert json.loads(capsys.readouterr().out)["findings"] == []


def test_photos_shrink_to_the_model_s_size_as_pillow_shrinks_them(model):
    pathlib.Path("one/a").mkdir(parents=True)
    (photo := Image.fromarray(tiny.photo())).save("one/a/photo.png")
    example = tf.train.Example()
    content = pathlib.Path("one/a/photo.png").read_bytes()
    example.features.feature["image/encoded"].bytes_list.value.append(content)
    with tf.io.TFRecordWriter("one.tfrecord") as writer:
        writer.write(example.SerializeToString())
    files = input_fns.open_source("one", pretrained=model)
    records = [
        input_fns.open_source("one.tfrecord", **x) for x in ({"pretrained": model}, {"like": files})
    ]
    expected = np.asarray(photo.resize((32, 32), Image.Resampling.BILINEAR))
    for source in (files, *records):
        batch = next(iter(input_fns.input_fn_builder(source, training=False)({"batch_size": 1})))
        (image,) = (x for x in tf.nest.flatten(batch) if x.shape.rank == 4)
        np.testing.assert_allclose(image[0] * 255, expected, atol=1.01)


@pytest.mark.parametrize("form", ["python", "npz", "idx"])
def test_image_size_enlarges_arrays(tmp_path, form):
    images, labels = tiny.photo(14, 14)[None, ..., 0], np.zeros(1, int)
    np.savez("a.npz", x=images, label=labels)
    data = {"python": (images, labels), "npz": "a.npz"}.get(form)
    source = input_fns.open_source(
        data or support.write_idx_pair(tmp_path, "train", images, labels), image_size=32
    )
    features, _ = next(iter(input_fns.input_fn_builder(source, training=True)({"batch_size": 1})))
    found = features["inputs"].numpy().squeeze() * (255 if form == "idx" else 1)
    expected = Image.fromarray(images[0]).resize((32, 32), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(found, np.float32(expected), atol=1.01)


def test_pixels_up_to_255_and_other_channels_are_refused(model):
    with pytest.raises(tf.errors.OpError, match="Divide by 255"):
        logits("resnet18", model, np.float32(tiny.photo(32, 32)))
    with pytest.raises(ek.UsageError, match="channels last"):
        logits("resnet18", model, np.zeros([3, 32, 32]))


@pytest.mark.usefixtures("_photos")
@pytest.mark.parametrize(
    ("library", "changes", "message"),
    [
        ("timm", {"architecture": "resnet18d"}, "its architecture is resnet18d"),
        ("timm", {"architecture": "resnet50"}, "its weights do not fit its config"),
        ("timm", {"model_args": {"act_layer": "silu"}}, "its act_layer is silu"),
        ("timm", {"pretrained_cfg": {"mean": [1, 2]}}, "its config is damaged"),
        ("transformers", {"depths": [3, 4, 6, 3]}, "Choose a ResNet 18 or 50"),
        ("transformers", {"downsample_in_first_stage": True}, "unlike a plain ResNet's"),
    ],
)
def test_another_architecture_is_refused(tmp_path, capsys, library, changes, message):
    tiny.write(tmp_path / "model", library=library, **changes)
    assert message in refusal(capsys, *FLAGS)


@pytest.mark.usefixtures("_photos")
def test_another_network_is_refused(model, capsys):
    assert "Give --model=resnet18" in refusal(capsys, *FLAGS, "--model=resnet50")
