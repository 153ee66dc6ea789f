"""No call destroys a file, or shows anything to more people, unless the user asked for that."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import redress_jax as rj
from generated_people import PEOPLE, ROLES, SCORES

STORED = Path(__file__).parents[1] / "api" / "models" / "stored"

pytestmark = pytest.mark.usefixtures("brief_training")


@pytest.fixture(scope="module")
def trained(brief_training):
    return rj.train(PEOPLE, method="vanilla", **ROLES)


@pytest.fixture
def folder(trained, tmp_path):
    trained.save(tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_new_weights_are_as_private_as_the_old(folder):
    (old,) = folder.glob("weights-*")
    old.chmod(0o600)
    rj.train(PEOPLE, method="vanilla", seed=1, out=folder, **ROLES)
    (new,) = folder.glob("weights-*")
    assert new != old and new.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["model.json", "nodes.csv", "predictions.csv", ""])
def test_no_table_is_written_over_a_part_of_a_model(folder, tmp_path, name):
    before, layer = contents(folder), tmp_path / "layer"
    with pytest.raises(rj.InputError, match="belongs to a model"):
        rj.repair(SCORES, PEOPLE, model=layer, out=layer / name, **ROLES)
    for write in (rj.repair, lambda _, *rest, **out: rj.predict(folder, *rest, **out)):
        with pytest.raises(rj.InputError, match=r"belongs to a model|is a folder"):
            write(SCORES, PEOPLE, out=folder / name)
    assert contents(folder) == before and not layer.exists()


def test_a_result_is_not_saved_over_its_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"score": SCORES}).to_csv("scores.csv", index=False)
    result, before = rj.repair("scores.csv", PEOPLE, method="inform", **ROLES), contents(tmp_path)
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(rj.InputError, match="would overwrite the input"):
        result.save(tmp_path / "scores.csv")
    assert contents(tmp_path) == before


def test_a_layer_does_not_replace_a_trained_model(folder):
    before = contents(folder)
    with pytest.raises(rj.InputError, match="holds a model from `train`"):
        rj.repair(SCORES, PEOPLE, model=folder, **ROLES)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["report.html", "summary.json"])
def test_a_users_file_in_a_model_folder_stays(trained, folder, name):
    shutil.copy(__file__, folder / name)
    before = contents(folder)
    for write in (trained.save, lambda out: rj.train(PEOPLE, out=out, **ROLES)):
        with pytest.raises(rj.InputError, match=f"holds {name}"):
            write(folder)
    assert contents(folder) == before


def test_escape_characters_are_shown_as_text():
    people = PEOPLE.assign(person="\x1b[2J" + PEOPLE.person, region="\x1b[31m" + PEOPLE.region)
    who = people.person[0]
    result = rj.audit(SCORES, people, person=who, **ROLES)
    for text in (str(result), result.person(who).text):
        assert "\x1b" not in text and r"\x1b[2J0000" in text


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
@pytest.mark.parametrize("verb", ["train", "repair"])
def test_people_are_listed_only_in_private_records(verb, tmp_path):
    people = PEOPLE.assign(person="who-" + PEOPLE.person)
    model, records, out = (tmp_path / name for name in ("model", "records", "out.csv"))
    if verb == "train":
        rj.train(people, out=model, records=records, **ROLES)
        rj.predict(model, people, out=out)
    else:
        rj.repair(SCORES, people, model=model, records=records, out=out, **ROLES)
    assert not any(b"who-" in content for content in contents(model).values())
    names = {path.name for path in records.iterdir()}
    assert names == {"predictions.csv", "nodes.csv", "cases.csv", "people.html"}
    assert (records / "predictions.csv").read_bytes().endswith(out.read_bytes())
    assert {path.stat().st_mode & 0o777 for path in (out, *records.iterdir())} == {0o600}


def test_records_and_a_model_stay_apart(trained, folder, tmp_path):
    for inside in ("new", "new/records"):
        with pytest.raises(rj.InputError, match="outside the model's folder"):
            rj.train(PEOPLE, out=tmp_path / "new", records=tmp_path / inside, **ROLES)
    with pytest.raises(rj.InputError, match="outside the model's folder"):
        trained.save_records(folder)
    (records := tmp_path / "records").mkdir()
    (records / "predictions.csv").write_text("mine")
    with pytest.raises(rj.InputError, match=r"holds predictions\.csv.*another `records`"):
        trained.save_records(records)
    (records / "predictions.csv").unlink()
    for _ in range(2):
        trained.save_records(records)
    with pytest.raises(rj.InputError, match="holds people's records"):
        trained.save(records)


def test_a_new_model_takes_an_old_one_s_records_away_but_not_the_user_s(trained, tmp_path):
    old = Path(shutil.copytree(STORED / "format-3-boosting", tmp_path / "old"))
    trained.save_records(tmp_path / "records")
    for name in ("predictions.csv", "nodes.csv"):
        shutil.copy(tmp_path / "records" / name, old)
    (old / "cases.csv").write_text("mine")
    trained.save(old)
    assert not (old / "predictions.csv").exists() and not (old / "nodes.csv").exists()
    assert (old / "cases.csv").read_text() == "mine"


def test_a_read_only_file_is_not_replaced(trained, folder, tmp_path, monkeypatch):
    # Root may write anything, so the answer is the one that any other owner would get.
    monkeypatch.setattr(os, "access", lambda path, _: bool(Path(path).stat().st_mode & 0o200))
    (out := tmp_path / "out.csv").write_text("mine")
    before = contents(folder)
    for path in (out, folder / "report.html"):
        path.chmod(0o444)
    with pytest.raises(rj.InputError, match="read-only"):
        rj.predict(folder, PEOPLE, out=out)
    with pytest.raises(rj.InputError, match="read-only"):
        trained.save(folder)
    assert out.read_text() == "mine" and contents(folder) == before


TERMINATED = """
import os, pathlib, signal, sys, time
from redress_jax.common.folders import locked, replacing_together
from redress_jax.common.atomic import replacing
folder = pathlib.Path(sys.argv[1])
with locked(folder), replacing_together(folder) as staged, replacing(folder / "out.csv") as scratch:
    for path in (scratch, staged / "nodes.csv"):
        path.write_text("results")
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(60)
"""


@pytest.mark.skipif(os.name != "posix", reason="Windows ends a process at once")
def test_sigterm_leaves_no_hidden_results(tmp_path):
    ended = subprocess.run([sys.executable, "-c", TERMINATED, tmp_path], check=False)
    assert ended.returncode == -signal.SIGTERM and not list(tmp_path.iterdir())
