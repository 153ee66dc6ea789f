import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import redress_jax as rj
from generated_people import COLUMNS, EDGES, EMBEDDING, PEOPLE, ROLES, SCORES
from redress_jax.cli.main import main

FLAGS = " ".join(f"--{flag} {column}" for flag, column in ROLES.items())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PEOPLE.to_csv("people.csv", index=False)
    pd.DataFrame({"person": PEOPLE.person, "score": SCORES})[::-1].to_csv("scores.csv", index=False)


def run(line, *more):
    with pytest.raises(SystemExit) as stop:
        main(["audit", *line.split(), *map(str, more)])
    return stop.value.code


def summary():
    return json.loads(Path("out/summary.json").read_text())


def test_writes_what_python_returns_and_says_what_it_read(capsys):
    assert run(f"--nodes people.csv --outputs scores.csv {FLAGS} --out out") == 0
    expected = rj.audit(SCORES, PEOPLE, **ROLES)
    assert summary()["format_version"] == 2
    assert summary()["ndcg"] == pytest.approx(expected.summary["ndcg"])
    assert list(summary()["oracle"]["columns"]) == COLUMNS
    nodes = pd.read_csv("out/nodes.csv", dtype={"person": str})
    assert nodes.person.tolist() == PEOPLE.person.tolist()
    np.testing.assert_allclose(nodes.score, SCORES)
    printed = capsys.readouterr()
    assert (
        str(expected).splitlines()[0] in printed.out and expected.summary["headline"] in printed.out
    )
    assert "number, standardised" in printed.err and "the label ('0': " in printed.err


def test_jaccard_and_two_npy_files():
    pd.DataFrame(PEOPLE.person.to_numpy()[EDGES]).to_csv(
        "edges.txt", sep=" ", header=False, index=False
    )
    np.save("new.npy", EMBEDDING)
    np.save("old.npy", EMBEDDING[:, :2])
    given = "--outputs new.npy --before old.npy --edges edges.txt --oracle jaccard"
    assert run(f"--nodes people.csv {given} {FLAGS} --out out") == 0
    expected = rj.audit(EMBEDDING, before=EMBEDDING[:, :2], edges=EDGES, oracle="jaccard").summary
    assert summary()["change"]["ndcg"] == pytest.approx(expected["change"]["ndcg"])


def test_a_score_in_the_node_table_stays_out_of_the_oracle():
    PEOPLE.assign(risk=SCORES).to_csv("both.csv", index=False)
    given = "--nodes both.csv --outputs both.csv --output-columns risk --drop age,debt"
    assert run(f"{given} {FLAGS} --out out") == 0
    assert list(summary()["oracle"]["columns"]) == ["income", "tenure"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--nodes out/nodes.csv", "would overwrite the input"),
        ("--nodes absent.csv", "Cannot read absent.csv"),
        ("--nodes people.csv --edges absent.txt", "Cannot read absent.txt"),
        ("--nodes people.csv --drop incme", "Did you mean 'income'"),
        ("--nodes people.csv --oracle-columns region", "not a feature column"),
    ],
)
def test_refusals_write_nothing(line, message, capsys, tmp_path):
    assert run(f"{line} --outputs scores.csv {FLAGS} --out out") == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "redress_jax", "audit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"jax", "pandas", "numpy"}


@pytest.mark.parametrize(
    ("name", "flags", "weights", "size"),
    [
        ("german", "--label GoodCustomer --group Gender", {"LoanDuration": -1, "Age": 0.5}, 1000),
        (
            "nba",
            "--id user_id --label SALARY --unlabelled -1 --group country",
            {"MPG": 1, "AGE": 1},
            403,
        ),
        ("bail", "--label RECID --group WHITE --drop TIME", {"AGE": -1, "PRIORS": 40}, 18_876),
    ],
)
@pytest.mark.optimised
def test_real_files(real_data, name, flags, weights, size):
    nodes = real_data / "people" / f"{name}.csv"
    np.save("rule.npy", pd.read_csv(nodes)[list(weights)].to_numpy() @ list(weights.values()))
    assert run(f"--outputs rule.npy {flags} --out out --nodes", nodes) == 0
    found = summary()
    assert len(pd.read_csv("out/nodes.csv")) == found["nodes"] == size
    # A score that is made of two of the features must beat chance.
    assert found["intervals"]["peer_gap_ratio"][1] < 1
    assert len(found["groups"]) == 2 and "auc" in found["utility"]


def test_fail_on_stops_a_pipeline_with_its_own_status_after_writing(capsys):
    docked = SCORES * np.where(PEOPLE.region == "west", 0.5, 1)
    pd.DataFrame({"person": PEOPLE.person, "score": docked}).to_csv("docked.csv", index=False)
    given = f"--nodes people.csv {FLAGS} --out out --fail-on inconsistent,disadvantaged --outputs"
    assert run(f"{given} scores.csv") == 2 and not list(Path("out").glob("*"))
    assert "Pass --favourable high or" in capsys.readouterr().err
    given = f"--favourable high {given}"
    assert run(f"{given} scores.csv") == 0
    assert run(f"--fail-on adverse-impact {given} docked.csv") == 3
    assert "Failed on: disadvantaged, adverse_impact." in capsys.readouterr().err
    assert run(f"{given} docked.csv --person 0007 --person 0003") == 3
    printed = capsys.readouterr()
    assert "Failed on: disadvantaged." in printed.err and "Person 0007 scores" in printed.out
    asked = Path("out/people.html").read_text("utf-8").partition('id="worst"')[0]
    assert re.findall(r"<b>person (\d+)</b>", asked) == ["0007", "0003"]


def gated(finding, people=PEOPLE, outputs=SCORES, more=""):
    people.to_csv("people.csv", index=False)
    columns = pd.DataFrame(outputs).add_prefix("output_")
    columns.assign(person=PEOPLE.person).to_csv("outputs.csv", index=False)
    files = "--nodes people.csv --outputs outputs.csv --out out"
    return run(f"{files} {FLAGS} {more} --fail-on {finding}")


def test_fail_on_does_not_pass_a_group_that_could_not_be_compared(capsys):
    is_west = PEOPLE.region == "west"
    apart = PEOPLE.assign(**{COLUMNS[0]: PEOPLE[COLUMNS[0]] + 1e6 * is_west})
    docked = SCORES * np.where(is_west, 0.5, 1)
    assert gated("disadvantaged", apart, docked, "--favourable high") == 3
    assert "disadvantaged" not in summary()["findings"]
    message = capsys.readouterr().err
    assert "disadvantaged could not be checked" in message and "Hardly anybody" in message


def test_fail_on_passes_a_rare_group_only_if_others_were_compared():
    is_rare = np.arange(len(PEOPLE)) < 5
    with_rare = PEOPLE.assign(region=PEOPLE.region.mask(is_rare, "island"))
    assert gated("disadvantaged", with_rare, more="--favourable high") == 0
    assert "not_comparable" in summary()["findings"]
    nothing_compared = PEOPLE.assign(region=np.where(is_rare, "island", "mainland"))
    assert gated("disadvantaged", nothing_compared, more="--favourable high") == 3


@pytest.mark.parametrize(
    ("finding", "outputs", "more"),
    [
        ("adverse_impact", 500 + 100 * SCORES, "--favourable high"),
        ("proxy", EMBEDDING, ""),
        ("gap_widened", EMBEDDING, "--before outputs.csv"),
    ],
)
def test_fail_on_does_not_pass_what_these_outputs_cannot_show(finding, outputs, more, capsys):
    assert gated(finding, outputs=outputs, more=more) == 3
    assert f"{finding} could not be checked" in capsys.readouterr().err
    assert gated(finding, more=more) == 0


@pytest.mark.parametrize("finding", ["adverse_impact", "gap_widened"])
def test_fail_on_does_not_set_one_column_s_group_beside_another_s(finding, capsys):
    rows = np.arange(len(PEOPLE))
    region = np.where(rows < 5, "island", "mainland")
    shift = np.where(rows % 60 == 7, "night", "day")
    people = PEOPLE.assign(region=region, shift=shift)
    more = "--group shift --favourable high --before outputs.csv"
    assert gated(finding, people, more=more) == 3
    assert f"{finding} could not be checked" in capsys.readouterr().err


def test_fail_on_does_not_pass_a_change_from_constant_outputs(capsys):
    pd.DataFrame({"person": PEOPLE.person, "score": 0.3}).to_csv("constant.csv", index=False)
    assert gated("less_fair", more="--before constant.csv") == 3
    assert "less_fair could not be checked" in capsys.readouterr().err
    assert gated("less_fair", more="--before outputs.csv") == 0


def test_fail_on_does_not_pass_a_utility_that_was_not_measured(capsys):
    one_class = PEOPLE.assign(**{ROLES["label"]: 1})
    assert gated("utility_lost", one_class, more="--before outputs.csv") == 3
    assert "utility_lost could not be checked" in capsys.readouterr().err
    assert gated("utility_lost", more="--before outputs.csv") == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unfair", "must be one of"),
        ("less-fair", "never fail without --before"),
        ("uses-group", "pass the model itself"),
    ],
)
def test_fail_on_refuses_what_could_never_fail(name, message, capsys):
    assert run(f"--nodes people.csv --outputs scores.csv {FLAGS} --out out --fail-on {name}") == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("groups", ["--group region --group shift", "--group region,shift"])
def test_every_group_column_is_reported_and_none_is_a_feature(groups):
    PEOPLE.assign(shift=["day", "night"] * 150).to_csv("people.csv", index=False)
    assert (
        run(f"--nodes people.csv --outputs scores.csv --id person --drop repaid {groups} --out out")
        == 0
    )
    assert list(summary()["oracle"]["columns"]) == COLUMNS
    found = (
        pd.DataFrame(summary()["groups"]).groupby("column", sort=False).nodes.agg(["size", "sum"])
    )
    assert found.T.to_dict("list") == {
        "region": [3, 300],
        "shift": [2, 300],
        "region & shift": [6, 300],
    }
    assert pd.read_csv("out/nodes.csv").group[1] == f"{PEOPLE.region[1]} & night"
