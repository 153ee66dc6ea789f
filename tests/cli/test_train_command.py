import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from generated_people import EDGES, PEOPLE, ROLES
from redress_jax.cli.main import main
from redress_jax.common import notices

pytestmark = pytest.mark.usefixtures("brief_training")

FLAGS = "--nodes people.csv " + " ".join(f"--{flag} {column}" for flag, column in ROLES.items())
TRAIN = f"train {FLAGS} --edges edges.csv --edge-weight strength --out model"
PREDICT = "predict --model model --nodes people.csv --edges edges.csv"


@pytest.fixture(autouse=True)
def edges(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PEOPLE.to_csv("people.csv", index=False)
    frame = pd.DataFrame(PEOPLE.person.to_numpy()[EDGES], columns=["source", "target"])
    frame = frame.assign(strength=np.resize([0.5, 1, 4], len(frame)))
    frame.to_csv("edges.csv", index=False)
    return frame


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def test_from_files_to_model_to_predictions_to_audit(capsys, edges):
    assert run(f"{TRAIN} --records private") == 0
    printed = capsys.readouterr()
    assert f"the label ('0': {(PEOPLE.repaid == 0).sum()}, " in printed.err
    assert "180 train, 60 validation, 60 test" in printed.err
    assert "1-point budget" in printed.out
    page = Path("model/report.html").read_text(encoding="utf-8")
    assert "Fair model" in page and "data:image/png;base64," in page

    assert run(f"{PREDICT} --out again.csv") == 0
    assert Path("again.csv").read_bytes() == Path("private/predictions.csv").read_bytes()
    assert run(f"audit {FLAGS} --outputs again.csv --oracle cosine --out audit") == 0
    everybody = pd.read_csv("audit/nodes.csv", index_col="person")
    tested = pd.read_csv("private/nodes.csv", index_col="person")
    np.testing.assert_allclose(everybody.peer_gap[tested.index], tested.peer_gap, atol=1e-6)
    assert json.loads(Path("audit/summary.json").read_text())["utility"]["auc"] > 0.8

    edges.assign(strength=1).to_csv("edges.csv", index=False)
    assert run(f"{PREDICT} --out unweighted.csv") == 0
    assert Path("unweighted.csv").read_bytes() != Path("again.csv").read_bytes()
    assert run(f"{PREDICT} --out model/model.json") == 2


def test_ctrl_c_says_how_to_resume(capsys, monkeypatch):
    counts = []

    def interrupt_once(count):
        counts.append(count)
        if len(counts) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(notices, "count_epochs", interrupt_once)
    assert run(TRAIN) == 130
    assert "The same command resumes" in capsys.readouterr().err
    assert run(TRAIN) == 0
    assert "Resuming after epoch 20" in capsys.readouterr().err


def test_an_input_is_never_overwritten(capsys):
    Path("people.csv").rename("nodes.csv")
    assert run("train --nodes nodes.csv --label repaid --out .") == 2
    assert "would overwrite the input" in capsys.readouterr().err
