import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import redress_jax as rj
from generated_people import EDGES, FEATURES, PEOPLE
from redress_jax.api.learners import checkpoints, network
from redress_jax.files.storage import model_folder
from redress_jax.training import loop

pytestmark = pytest.mark.usefixtures("brief_training")

# Written by release 0.1.0 from generated people. Every later release must open it: never redo it.
STORED = Path(__file__).parent / "stored_v1"


def train(folder, **changes):
    return rj.train(FEATURES, EDGES, **{"label": PEOPLE.repaid, "out": folder} | changes)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED / "model", tmp_path / "model"))


def test_a_model_of_format_version_1_still_gives_its_predictions():
    found = rj.predict(STORED / "model", STORED / "people.csv")
    expected = pd.read_csv(STORED / "expected.csv", dtype={"person": str, "prediction": str})
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, atol=1e-5)


def edit(change):
    def damage(folder):
        manifest = json.loads((folder / "model.json").read_text())
        (folder / "model.json").write_text(json.dumps(manifest | change))

    return damage


def rewrite(fields):
    def damage(folder):
        manifest, weights = model_folder.read(folder)
        manifest["backbone"]["fields"] |= fields
        model_folder.write(folder, manifest, weights, lambda staged: None)

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit({"format_version": 5}), "format version 5.*Upgrade"),
        (edit({"classes": ["yes", "no"]}), "damaged"),
        (edit({"checksum": "../other"}), "damaged"),
        (rewrite({"hidden": 3}), "do not fit"),
        (rewrite({"heads": 3}), "Cannot build"),
        (lambda folder: (folder / "model.json").write_text("{"), "not JSON"),
        (lambda folder: (folder / "model.json").write_text("[]"), "does not describe"),
        (lambda folder: next(folder.glob("weights*")).write_bytes(b"\x80\x04."), "damaged"),
        (lambda folder: next(folder.glob("weights*")).unlink(), "Copy the whole folder"),
        (shutil.rmtree, "holds no finished model"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(stored, damage, message):
    damage(stored)
    with pytest.raises(rj.InputError, match=message):
        rj.predict(stored, STORED / "people.csv")


@pytest.mark.parametrize("name", ["report.html", "model.json"])
def test_somebody_elses_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(rj.InputError, match="another `out`"):
        train(tmp_path)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_user_s_own_scorecard_csv_is_kept_beside_an_earlier_model(stored):
    (stored / "scorecard.csv").write_text("mine")
    with pytest.raises(rj.InputError, match=r"scorecard\.csv, which no earlier"):
        train(stored)


def stop_at(check, folder, monkeypatch):
    """Press Ctrl-C during that check, and return the checkpoint as a kill would have left it."""
    advance, calls, left = loop.advance, itertools.count(1), []

    def interrupted(*arguments, **keywords):
        if next(calls) == check:
            left.append(contents(folder).get(checkpoints.NAME))
            raise KeyboardInterrupt
        return advance(*arguments, **keywords)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "advance", interrupted)
        train(folder)
    return left[0]


def test_a_run_stopped_twice_resumes_to_the_same_model(stored, tmp_path, monkeypatch):
    earlier = contents(stored)
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 3600)
    assert stop_at(2, stored, monkeypatch) is None
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    assert stop_at(5, stored, monkeypatch) == (stored / checkpoints.NAME).read_bytes()
    assert earlier.items() <= contents(stored).items()
    resumed, straight = train(stored), train(tmp_path / "straight")
    assert resumed.trace.equals(straight.trace)
    assert contents(stored) == contents(tmp_path / "straight")


def test_a_run_resumes_on_a_device_that_rounds_its_peers_otherwise(tmp_path, monkeypatch):
    def rounded_otherwise(*arguments, prepare=network.prepare_exactly):
        oracle = prepare(*arguments)
        return replace(oracle, ideal=oracle.ideal._replace(scores=oracle.ideal.scores * (1 - 1e-7)))

    stop_at(2, tmp_path, monkeypatch)
    earlier = contents(tmp_path)[checkpoints.NAME]
    monkeypatch.setattr(network, "prepare_exactly", rounded_otherwise)
    assert stop_at(1, tmp_path, monkeypatch) == earlier


def test_a_checkpoint_of_another_run_or_a_damaged_one_is_refused(tmp_path, monkeypatch):
    stop_at(2, tmp_path, monkeypatch)
    for change in (
        {"max_utility_drop": 2},
        {"seed": 1},
        {"label": 1 - PEOPLE.repaid},
        {"oracle": "jaccard"},
    ):
        with pytest.raises(rj.InputError, match=r"other data, settings or version.*delete"):
            train(tmp_path, **change)
    whole = (tmp_path / checkpoints.NAME).read_bytes()
    for damaged in (whole[:-9], whole[:-4] + b"\1\2\3\4"):
        (tmp_path / checkpoints.NAME).write_bytes(damaged)
        with pytest.raises(rj.InputError, match="is damaged: delete"):
            train(tmp_path)
