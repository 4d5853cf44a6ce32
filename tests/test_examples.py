import runpy
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from skbinom import datasets

TITANIC = Path(__file__).parents[1] / "docs" / "examples" / "titanic.py"


def test_titanic_from_kaggles_files_to_a_submission(tmp_path):
    table = datasets.load_titanic()
    train, test = table[:700], table[700:].copy()
    # Kaggle's test file has one passenger without a fare.
    test.loc[705, "Fare"] = None
    train.to_csv(tmp_path / "train.csv", index=False)
    test.drop(columns="Survived").to_csv(tmp_path / "test.csv", index=False)
    command = [sys.executable, TITANIC, "train.csv", "test.csv"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    assert not run.stderr
    for text in ["FirthLogisticRegression", "cloglog", "SMOTE", "importance", "share a ticket"]:
        assert text in run.stdout
    assert "NaN" not in run.stdout.partition("The winner")[0]
    board = run.stdout.split("\n\n")[1].splitlines()[1:]
    assert len(board) == 10
    assert board[0].split()[0] == "BinomialAdditiveClassifier"
    submission = pd.read_csv(tmp_path / "submission.csv")
    assert list(submission) == ["PassengerId", "Survived"]
    assert submission.PassengerId.tolist() == test.PassengerId.tolist()
    assert (submission.Survived == test.Survived.to_numpy()).mean() > 0.75


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",", ";", "Survived"),
        (",female,", ",Female,", "Row 2 .* Sex 'Female'"),
        (",22.0,", ",about 22,", "Row 1 .* Age 'about 22'"),
    ],
)
def test_titanic_names_what_is_wrong_with_a_file(old, new, message, tmp_path):
    text = datasets.load_titanic()[:5].to_csv(index=False)
    (tmp_path / "train.csv").write_text(text.replace(old, new))
    with pytest.raises(SystemExit, match=message):
        runpy.run_path(str(TITANIC))["read"](tmp_path / "train.csv", "Survived")
