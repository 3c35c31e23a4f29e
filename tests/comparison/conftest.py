import json

import pytest

from estimator_kit import compare


@pytest.fixture
def compared(tmp_path, monkeypatch, capsys):
    """Returns a function that runs `compare` in an empty folder, and gives its JSON report."""
    monkeypatch.chdir(tmp_path)

    def compared(*arguments):
        code = compare.main(["--report=report.json", *map(str, arguments)])
        assert code in (0, 1, 3), capsys.readouterr().err
        report = json.loads((tmp_path / "report.json").read_text())
        assert code == {"equal": 0, "differs": 1, "incomplete": 3}[report["verdict"]]
        assert report["equal"] == (code == 0)
        return report

    return compared
