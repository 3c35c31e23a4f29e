"""Writes what `timm` and `transformers` compute to `fixtures/resnet.json`.

Run `python -m tests.pretrained.make_resnet_fixtures` with those two and `scikit-learn` installed.
"""

import json
import pathlib
import tempfile

import timm
import torch
import transformers

from tests.pretrained import tiny_resnet as tiny


def logits(model, pixels, mean, std):
    standardized = (torch.tensor(pixels / 255) - torch.tensor(mean)) / torch.tensor(std)
    outputs = model.eval()(standardized.float().permute(2, 0, 1)[None])
    return getattr(outputs, "logits", outputs)[0].double().numpy().round(5).tolist()


def of_tiny(folder, network, library):
    tiny.write(folder, network, library)
    if library == "timm":
        model = timm.create_model(f"local-dir:{folder}", pretrained=True)
    else:
        model = transformers.ResNetForImageClassification.from_pretrained(folder)
    images = [*(tiny.photo(*size) for size in tiny.SIZES), tiny.photo(32, 32)[..., [1, 1, 1]]]
    return [logits(model, each, tiny.MEAN, tiny.STD) for each in images]


def of_real(name):
    if name.startswith("timm/"):
        model = timm.create_model(f"hf-hub:{name}", pretrained=True)
        return logits(model, tiny.photo(), *map(model.pretrained_cfg.get, ["mean", "std"]))
    inputs = transformers.AutoImageProcessor.from_pretrained(name)
    model = transformers.ResNetForImageClassification.from_pretrained(name)
    return logits(model, tiny.photo(), inputs.image_mean, inputs.image_std)


def main():
    found = {"timm": timm.__version__, "transformers": transformers.__version__}
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for network in tiny.DEPTHS:
            for library in ("timm", "transformers"):
                name = f"{network}-{library}"
                found[name] = of_tiny(pathlib.Path(folder, name), network, library)
        found |= {name: of_real(name) for name in tiny.REAL}
    (pathlib.Path(__file__).parent / "fixtures" / "resnet.json").write_text(
        f"{json.dumps(found)}\n"
    )


if __name__ == "__main__":
    main()
