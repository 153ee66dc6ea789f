"""Which columns decide who is alike, and who is in which group."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import redress_jax as rj
from applicants import APPLICANTS, DOCKED, IS_WEST, ROLES, accused, audited, findings_of
from generated_people import SIZE
from redress_jax.auditing.groups import _favourable_ratios, _is_adverse
from redress_jax.files.people.copies import find_originals
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.people.splits import split_people

COLUMNS = ["income", "debt", "tenure"]
ROWS = np.arange(SIZE)


@pytest.fixture(scope="module")
def clean():
    return findings_of(audited())


@pytest.mark.parametrize(
    "extra",
    [
        {"region_west": 1 * IS_WEST, "region_east": ~IS_WEST},
        {"branch": np.where(IS_WEST, "W", "E")},
        {"mean_rent": np.where(IS_WEST, 812.5, 640.25)},
        {"row": ROWS},
        {"file": np.random.default_rng(0).permutation(SIZE) + 5000},
        {"case_id": np.random.default_rng(0).permutation(SIZE) * 17},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_a_recoded_group_or_a_serial_number_changes_no_finding(clean, extra):
    summary = audited(people=APPLICANTS.assign(**extra))
    assert findings_of(summary) == clean
    assert all(summary["columns"][name].startswith("dropped") for name in extra)


@pytest.mark.usefixtures("brief_training")
def test_no_verb_takes_them_for_features():
    people = APPLICANTS.assign(is_west=IS_WEST, row=ROWS)
    trained = rj.train(people, method="vanilla", **ROLES)
    repaired = rj.repair(DOCKED, people, max_change=0, **ROLES)
    for result in (trained, repaired):
        assert list(result.report.summary["oracle"]["columns"]) == COLUMNS
    assert [column.name for column in trained.model.inputs.encoder.columns] == COLUMNS


def test_a_recoded_group_in_a_matrix_is_left_out_or_refused():
    matrix = APPLICANTS[COLUMNS].to_numpy()
    both, roles = np.column_stack([matrix, IS_WEST]), {"group": APPLICANTS.region}
    found = rj.audit(DOCKED, both, oracle="distance", favourable="high", **roles).summary
    assert accused(found) == ["west"]
    with pytest.raises(rj.InputError, match="'feature 3' only restates a group"):
        rj.train(both, label=APPLICANTS.repaid, **roles)


def test_a_column_that_only_an_intersection_fixes_is_dropped_too():
    people = APPLICANTS.assign(sex=ROWS % 2, western_men=IS_WEST & (ROWS % 2 == 1))
    assert "restates" in audited(people=people, group=["region", "sex"])["columns"]["western_men"]


@pytest.mark.parametrize(
    "copy",
    [
        DOCKED.round(2),
        (700 - 50 * logit(DOCKED)).round(),
        np.array(list("CAEBD"))[(5 * DOCKED).astype(int)],
        DOCKED > 0.6,
        np.where(ROWS % 9, DOCKED + 1e-4 * np.sin(ROWS), np.nan),
    ],
    ids=["rounded", "points", "grades", "decisions", "with noise and gaps"],
)
def test_a_copy_of_the_score_is_asked_about(clean, copy):
    people = APPLICANTS.assign(rating=copy)
    for verb in (rj.audit, rj.repair):
        with pytest.raises(rj.InputError, match=r"'rating' follows the score.*`drop`"):
            verb(DOCKED, people, **ROLES)
    assert findings_of(audited(people=people, drop="rating")) == clean


def test_a_strong_feature_is_no_copy_and_a_sole_one_can_be_stated():
    income = APPLICANTS.income.to_numpy()
    assert audited(expit((income - 40_000) / 7_000 - APPLICANTS.debt / 30))["verdict"]
    assert audited(income, oracle_columns=COLUMNS)["verdict"]


def test_numbers_that_rise_down_the_rows_are_asked_about():
    people = APPLICANTS.assign(file=np.cumsum(1 + ROWS % 3))
    with pytest.raises(rj.InputError, match=r"'file'.*serial number.*`drop`.*`oracle_columns`"):
        audited(people=people)
    assert "file" in audited(people=people, oracle_columns=[*COLUMNS, "file"])["oracle"]["columns"]


@pytest.mark.parametrize("form", ["{:.0f} EUR", "CHF {:,.1f}", "{:.0f}kr"])
def test_amounts_with_one_unit_are_read(clean, form):
    people = APPLICANTS.assign(income=APPLICANTS.income.map(form.format))
    assert findings_of(audited(people=people)) == clean


@pytest.mark.usefixtures("brief_training")
def test_a_newcomer_s_amount_in_another_unit_is_refused(tmp_path):
    people = APPLICANTS.assign(income=APPLICANTS.income.map("{:.0f} EUR".format))
    rj.train(people, method="vanilla", out=tmp_path, **ROLES)
    bare = rj.predict(tmp_path, APPLICANTS)
    pd.testing.assert_frame_equal(rj.predict(tmp_path, people), bare)
    with pytest.raises(rj.InputError, match="'900 USD' is not a usable number"):
        rj.predict(tmp_path, people[:1].assign(income="900 USD"))


DAYS = pd.Series(pd.date_range("2021-01-01", periods=SIZE, freq="3D"))


@pytest.mark.parametrize(
    "texts",
    [
        [f"{row} {'kg' if row % 2 else 'lb'}" for row in ROWS],
        DAYS.dt.strftime("%d/%m/%y"),
        DAYS.dt.strftime("%d%b%Y"),
        DAYS.dt.strftime("%b-%y"),
        [f"{row % 24:02}:{row % 60:02}" for row in ROWS],
    ],
    ids=["two units", "short years", "SAS", "months", "times"],
)
def test_what_may_be_amounts_or_dates_is_never_dropped(texts):
    with pytest.raises(rj.InputError, match=r"'other'.*looks like amounts or dates"):
        read_dataset(APPLICANTS.assign(other=texts)).with_features()


@pytest.mark.parametrize(
    "form", ["A-{:05}", "client {}", "{}@example.org", "{} High Street, Leeds"]
)
def test_names_are_still_dropped(form):
    people = read_dataset(APPLICANTS.assign(other=[form.format(row) for row in ROWS]))
    assert "like a name" in people.with_features().column_notes()["other"]


def test_any_far_value_that_many_share_is_named():
    days = -365 * APPLICANTS.tenure - ROWS
    told = audited(people=APPLICANTS.assign(tenure=days.where(ROWS % 5 > 0, 401_122)))["warnings"]
    assert any("`missing='tenure=401122'`" in text for text in told)
    no_income = APPLICANTS.assign(income=(APPLICANTS.income + 10**6).where(ROWS % 5 > 0, 0))
    assert not any("missing" in text for text in audited(people=no_income)["warnings"])


def groups_of(values, **columns):
    people = pd.DataFrame({"kind": values, "other": np.arange(len(values))})
    return read_dataset(people, Columns(group="kind", **columns)).groups


def test_a_group_is_the_same_in_any_spelling_and_marks_are_none():
    groups = groups_of(
        ["West", "west", "WEST ", "west", "far  east", "Far East", "NA", "?", "None"]
    )
    assert groups.counts == {"Far East": 2, "None": 1, "west": 4} and groups.missing == 2


def test_a_group_of_amounts_takes_bands():
    ages = [*range(20, 70), None]
    with pytest.raises(rj.InputError, match=r"`bands='kind=40,62'`.*`categorical`"):
        groups_of(ages)
    for bands in ({"kind": [40, 62]}, "kind=40,62", ["Kind=10,40,62"]):
        counts = groups_of(ages, bands=bands).counts
        assert list(counts.values()) == [20, 22, 8] and list(counts)[1:] == [
            "40 to 61",
            "62 and over",
        ]
    assert groups_of([0.5, 1.5, 2.5], bands="kind=1,2").names[1] == "1 to under 2"
    assert len(groups_of(ages, categorical="kind").names) == 50


@pytest.mark.parametrize("bands", [{"kind": [62, 40]}, {"kind": []}, "40,62", {"age": [40]}])
def test_bad_bands_are_refused(bands):
    with pytest.raises(rj.InputError, match="`bands"):
        groups_of(list(range(20, 70)), bands=bands)


def test_a_year_of_birth_restates_a_banded_age():
    people = APPLICANTS.assign(age=20 + ROWS % 45, born=2004 - ROWS % 45)
    summary = audited(people=people, group="age", bands={"age": [40]})
    assert "restates" in summary["columns"]["born"] and len(summary["groups"]) == 2


@pytest.mark.parametrize(
    ("approved", "is_found", "is_wholly_under"),
    [(66, False, False), (45, True, False), (20, True, True)],
)
def test_a_ratio_under_four_fifths_that_is_beyond_chance_is_an_adverse_impact(
    approved, is_found, is_wholly_under
):
    people = APPLICANTS.assign(region=np.where(ROWS < 150, "east", "west"))
    scores = np.where(np.r_[np.arange(150) < 75, np.arange(150) < approved], 0.9, 0.1)
    summary = audited(scores, people, label=None)
    west = summary["groups"][1]
    assert ("adverse_impact" in summary["findings"]) == west["adverse_impact"] == is_found
    assert west["wholly_under_four_fifths"] == is_wholly_under
    assert ("The whole likely range is below" in summary["verdict_text"]) == is_wholly_under


@pytest.mark.parametrize("groups", [2, 8])
def test_equal_groups_seldom_get_an_adverse_impact(groups):
    rng, found = np.random.default_rng(0), []
    members = {code: np.arange(60 * code, 60 * (code + 1)) for code in range(groups)}
    for _ in range(1000):
        ratios = _favourable_ratios(rng.random(60 * groups) < 0.4, members)
        found.append(any(map(_is_adverse, ratios.values())))
    assert np.mean(found) <= 0.06


COPIED = np.random.default_rng(0).permutation(np.r_[ROWS, ROWS[:100], ROWS[:100]])
OVERSAMPLED = APPLICANTS.drop(columns="person").iloc[COPIED].reset_index(drop=True)


def test_copies_are_audited_once(clean):
    result = rj.audit(DOCKED[COPIED], OVERSAMPLED, **ROLES | {"id": None})
    *findings, figures = findings_of(result.summary)
    assert findings == list(clean[:-1]) and result.summary["nodes"] == SIZE
    assert figures == pytest.approx(clean[-1], abs=0.005)  # The columns' scales see the copies.
    first, second, _ = np.flatnonzero(COPIED == 0)
    assert result.person(second).summary == result.person(first).summary
    assert result.person(first).summary["score"] == DOCKED[0]


def test_twins_with_other_scores_are_no_copies():
    scores = DOCKED[COPIED] * np.random.default_rng(0).uniform(0.9, 1, len(COPIED))
    assert audited(scores, OVERSAMPLED, id=None)["nodes"] == len(COPIED)


def test_copies_stay_in_one_part_of_a_split():
    people = read_dataset(OVERSAMPLED, Columns(label="repaid")).with_features().with_copies_found()
    parts = split_people(people.labels, None, np.random.default_rng(0), people.originals)
    train, validation, test = (COPIED[rows] for rows in parts.values())
    assert len({*train}) + len(validation) + len(test) == len({*train, *validation, *test}) == SIZE
    assert len(train) == np.isin(COPIED, train).sum()


def test_a_split_that_parts_copies_is_refused():
    split = np.resize(["train", "train", "test"], len(COPIED))
    with pytest.raises(rj.InputError, match="copies of training rows"):
        rj.train(OVERSAMPLED, label="repaid", split=split)


@pytest.mark.parametrize("levels", [(2, 3), (40, 5, 5, 2), (60, 16, 7, 14, 6, 5), (300,)])
def test_people_who_tie_by_chance_are_no_copies(levels):
    rng = np.random.default_rng(0)
    columns = [rng.zipf(1.5, 5000) % count for count in levels]
    # A column that stands twice, in another form, makes a tie look rarer than it is.
    features = np.column_stack([*columns, 2.5 * columns[-1]])
    assert len(np.unique(features, axis=0)) < 4990 and find_originals(features) is None


@pytest.mark.parametrize(
    ("name", "roles"),
    [
        ("adult.data.gz", Columns(label="15", group="10", drop="3")),
        ("wage.csv", Columns(label="logwage", is_continuous=True, group="race", drop="wage")),
        ("law.csv", Columns(label="pass_bar", group="race")),
    ],
)
def test_real_people_are_no_copies_until_they_are_oversampled(real_data, name, roles):
    features = read_dataset(real_data / "people" / name, roles).with_features().features
    assert find_originals(features) is None
    if name != "wage.csv":  # Its columns are too coarse to show a copy.
        assert find_originals(np.vstack([features, features[::5]])) is not None


def test_a_unit_in_the_plural_and_a_blank_in_a_recoding_change_nothing(clean):
    years = [f"{count} year{'s' * (count != 1)}" for count in APPLICANTS.tenure]
    is_west = np.where(ROWS == 3, np.nan, IS_WEST)
    assert findings_of(audited(people=APPLICANTS.assign(tenure=years, is_west=is_west))) == clean


def test_decisions_with_a_few_overrides_are_no_feature():
    status = np.where((DOCKED >= 0.5) != (ROWS < 8), "A", "D")
    with pytest.raises(rj.InputError, match="'status' follows the score or the decision"):
        audited(people=APPLICANTS.assign(status=status))


def test_the_report_quotes_no_value_of_a_text_column():
    people = APPLICANTS.assign(officer=np.where(ROWS % 2, "officer-one", "officer-two"))
    result = rj.audit(DOCKED, people, **ROLES)
    assert "officer-one" not in result.html + str(result.summary)
