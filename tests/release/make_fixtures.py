"""Records a release: `python -P tests/release/make_fixtures.py COMMIT`, with that one installed.

Use the oldest TensorFlow that it supports, as an older one need not load a newer one's export.
"""

import contextlib
import json
import pathlib
import shutil
import sys
import tempfile

import estimator_kit
import input_fns  # noqa: F401
import model_fns  # noqa: F401

HERE = pathlib.Path(__file__).resolve().parent


def record(target):
    assert HERE.parents[1] not in pathlib.Path(estimator_kit.__file__).parents, "Not the release."
    sys.path.append(str(HERE.parents[1]))
    from tests.pretrained import tiny_bert
    from tests.release import runs, surface

    runs.write_data()
    tiny_bert.write(pathlib.Path("tiny-bert"))
    answers = {}
    for name in runs.RUNS:
        runs.first_run(name)
        # These are most of the size, and only TensorBoard reads them.
        for path in [*pathlib.Path(name).glob("events.out.*"), pathlib.Path(name, "graph.pbtxt")]:
            path.unlink()
        for path in pathlib.Path(name).glob("eval/events.out.*"):
            path.rename(path.with_name(".".join(path.name.split(".")[:4])))  # Without the host.
        result = pathlib.Path(name, "result.json")  # It names the export by its full path.
        result.write_text(result.read_text().replace(str(pathlib.Path.cwd()), "/home/me"))
        shutil.copytree(name, target / name)
        asked = runs.predicted, runs.evaluated, runs.resumed
        answers[name] = {ask.__name__: ask(name) for ask in asked}
    answers["ids"]["preprocessing"] = runs.preprocessing("ids")
    names = surface.shown_by_the_docs(surface.names(), target.name)
    described = {"names": names, "flags": surface.flags(), "params": runs.params()}
    for name, content in {"answers": answers, "surface": described}.items():
        (target / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        record(HERE / "fixtures" / sys.argv[1])
