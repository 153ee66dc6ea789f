"""A person's result depends on their own row alone, however their file is written."""

import csv
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import redress_jax as rj

pytestmark = pytest.mark.usefixtures("brief_training")
SIZE = 300
MARKS = {"point": str.maketrans("", ""), "comma": str.maketrans(".,", ",.")}
ORDERS = {"day-first": "%d/%m/%Y", "month-first": "%m/%d/%Y", "iso": "%Y-%m-%d"}


def applicants(seed=0):
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "person": [f"p{number}" for number in range(SIZE)],
            "income": rng.integers(1500, 9000, SIZE),
            "rate": rng.integers(2, 12, SIZE) / 2,
            "since": pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(0, 365, SIZE), "D"),
            "city": rng.choice(["Lyon", "Le Mans", "Total"], SIZE),
            "plan": rng.choice(["01", "A", "B", "C"], SIZE),
        }
    )
    signal = people.income / 1000 - people.rate + people.since.dt.month / 3 - 4
    signal += (people.city == "Lyon") - 1.0 * (people.plan == "01")
    return people.assign(repaid=1 * (signal + rng.normal(size=SIZE) > 0)), expit(signal.to_numpy())


def written(people, mark="comma", order="day-first"):
    return people.assign(
        income=[f"{each:,}".translate(MARKS[mark]) for each in people.income],
        rate=[f"{each:g}".translate(MARKS[mark]) for each in people.rate],
        since=people.since.dt.strftime(ORDERS[order]),
    )


PEOPLE, SCORES = applicants()
TEXTS = written(PEOPLE)


def saved(frame, path, sep=";", **options):
    frame.to_csv(path, sep=sep, **{"index": False} | options)
    return path


def trained(path, **keywords):
    model = path.with_suffix("")
    rj.train(path, out=model, method="vanilla", **{"id": "person", "label": "repaid"} | keywords)
    return model


def scored(model, people, **keywords):
    return rj.predict(model, people, **keywords).probability_1.to_numpy()


@pytest.fixture(scope="module")
def model(tmp_path_factory, brief_training):
    return trained(saved(TEXTS, tmp_path_factory.mktemp("model") / "people.csv"))


@pytest.fixture(scope="module")
def layer(tmp_path_factory, brief_training):
    folder = tmp_path_factory.mktemp("layer")
    scores = pd.DataFrame({"person": PEOPLE.person, "score": 9 * SCORES}).round(3)
    files = saved(scores, folder / "s.csv", decimal=","), saved(TEXTS, folder / "p.csv")
    rj.repair(*files, id="person", label="repaid", model=folder / "layer", max_utility_drop=5)
    return folder / "layer"


@pytest.mark.parametrize(
    ("seed", "mark", "order", "sep"),
    [
        (1, "comma", "day-first", ";"),
        (2, "point", "month-first", ","),
        (3, "comma", "month-first", "\t"),
        (4, "point", "day-first", ";"),
        (5, "comma", "iso", ","),
    ],
)
def test_alone_in_any_batch_and_beside_any_neighbour(tmp_path, seed, mark, order, sep):
    people, rng = applicants(seed)[0], np.random.default_rng(seed)
    texts, path = written(people, mark, order), tmp_path / "new.csv"
    model = trained(saved(texts, tmp_path / "people.csv", sep))
    right = scored(model, people)  # Numbers and dates of their own types leave nothing to guess.
    assert len(set(right)) > 50
    for size in (1, 1, 1, 1, 1, 2, 3, 10, SIZE):
        rows = rng.choice(SIZE, size, replace=False)
        assert scored(model, saved(texts.iloc[rows], path, sep)).tolist() == right[rows].tolist()

    odd = [("income", each) for each in ("3000,5", "3000.5", "1,234", "1.234", "€5", "", "n/k")]
    odd += [("since", each) for each in ("12/13/2018", "13/12/2018", "1/2/2018", "2018-05-06", "")]
    odd += [("rate", "50%"), ("city", "LYON"), ("city", "Nice"), ("plan", "1.50"), ("plan", "1.5")]
    refused = 0
    for column, cell in odd:
        rows = rng.choice(SIZE, 3, replace=False)
        batch = texts.iloc[rows].copy()
        batch.loc[rows[1], column] = cell
        try:
            found = scored(model, saved(batch, path, sep))
        except rj.InputError as error:
            assert f"line 3, column {column!r}: {repr(cell) if cell else 'an empty'}" in str(error)
            refused += 1
        else:
            assert found[::2].tolist() == right[rows[::2]].tolist()
    assert 5 <= refused <= 6


def test_a_flag_overrules_the_models_conventions(model, tmp_path):
    path = saved(written(PEOPLE, "point", "month-first"), tmp_path / "new.csv", ",")
    with pytest.raises(rj.InputError, match=r"line \d+, column 'rate'.*pass `decimal='point'`"):
        rj.predict(model, path)
    with pytest.raises(rj.InputError, match="pass `dates='month-first'`"):
        rj.predict(model, path, decimal="point")
    found = scored(model, path, decimal="point", dates="month-first")
    assert found.tolist() == scored(model, PEOPLE).tolist()


def test_a_fraction_in_another_convention_is_no_thousand(model, tmp_path):
    path = saved(TEXTS[:1].assign(rate="5.125"), tmp_path / "new.csv")
    with pytest.raises(rj.InputError, match=r"'5\.125' may hold a decimal mark or a thousands"):
        rj.predict(model, path)


def test_scores_keep_their_decimal_mark_too(layer, tmp_path):
    def moved(*rows):
        (tmp_path / "s.csv").write_text("\n".join(["person;score", *rows]))
        return rj.predict(layer, PEOPLE[: len(rows)], outputs=tmp_path / "s.csv").score[0]

    right = rj.predict(layer, PEOPLE[:1], outputs=[4.125]).score[0]
    assert moved("p0;4,125") == moved("p0;4,125", "p1;0,5") == right
    with pytest.raises(rj.InputError, match=r"line 3, column 'score': '0.5'"):
        moved("p0;4,125", "p1;0.5")


def test_a_few_scores_go_by_id_under_a_stated_name(layer):
    scores = pd.DataFrame({"applicant": ["p1", "p0"], "score": [2.5, 7.5]})
    right = rj.predict(layer, PEOPLE[:2], outputs=[7.5, 2.5])
    records = scores.to_dict("records")
    for given in (scores, records):
        found = rj.predict(layer, PEOPLE[:2], outputs=given, output_id="applicant")
        pd.testing.assert_frame_equal(found, right)
    for given, key in ((scores[1:], "applicant"), (records[1], "applicant"), ({"p0": 7.5}, None)):
        assert (
            rj.predict(layer, PEOPLE[:1], outputs=given, output_id=key).score[0] == right.score[0]
        )
    with pytest.raises(rj.InputError, match="'applicant' could say whose each row is"):
        rj.predict(layer, PEOPLE[:1], outputs=scores[:1])
    numbered = PEOPLE[:2].assign(person=[17, 18])
    with pytest.raises(rj.InputError, match="'number' could say whose each row is"):
        rj.predict(layer, numbered, outputs=pd.DataFrame({"score": [2.5, 7.5], "number": [18, 17]}))


STRANGE = {
    "cents": lambda people: people.assign(income=100 * people.income),
    "thousands": lambda people: people.assign(income=people.income / 1000),
    "a code": lambda people: people.assign(income=[-999, *people.income[1:]]),
}


@pytest.mark.parametrize("change", STRANGE.values(), ids=STRANGE)
def test_values_far_outside_training_are_named(model, change):
    assert not rj.predict(model, applicants(9)[0]).attrs["notices"]
    (notice,) = rj.predict(model, change(PEOPLE)).attrs["notices"]
    assert notice.startswith("Warning: Column 'income'") and "row 0" in notice


@pytest.mark.parametrize(("convert", "name"), [(pd.DataFrame, "income"), (np.array, "feature 0")])
def test_estimators_warn_as_predict_does(convert, name):
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    X = PEOPLE[["income", "rate"]].astype(float)
    inner = make_pipeline(SimpleImputer(), LogisticRegression(solver="newton-cholesky"))
    fair = rj.FairClassifier(inner, 30).fit(convert(X), PEOPLE.repaid)
    fair.predict(convert(X))
    for change in (*STRANGE.values(), lambda people: people[:1].assign(income=np.nan)):
        with pytest.warns(UserWarning, match=f"Column '{name}'"):
            fair.predict(convert(change(X)))


def test_other_spellings_of_a_category(model):
    person = PEOPLE[:1]

    def result(city, plan):
        found = rj.predict(model, person.assign(city=city, plan=plan))
        return found.probability_1[0], found.attrs["notices"]

    assert result("LYON", 1) == result("Lyon", "01") != result("Le Mans", "A")
    assert result("le\xa0mans", "b") == result("Le Mans", "B")
    assert "'Nice'" in result("Nice", "B")[1][0]


def test_one_person_is_read_as_in_a_longer_file(model, tmp_path):
    path, right = tmp_path / "one.csv", scored(model, PEOPLE)
    path.write_text(TEXTS[:1].to_csv(sep=";", index=False) + "Total;6.345;;;;;\n")
    assert scored(model, path).tolist() == [right[0]]
    for sep in " ,\t;":  # R leaves out the heading of its row names.
        saved(TEXTS[:1], path, sep, index=True, index_label=False, quoting=csv.QUOTE_ALL)
        assert scored(model, path).tolist() == [right[0]]
    rows = [PEOPLE.city.ne("Total").idxmax(), PEOPLE.city.eq("Total").idxmax()]
    saved(TEXTS.iloc[rows].set_index("city"), path, index=True)
    assert scored(model, path).tolist() == right[rows].tolist()


def test_a_model_without_a_header_keeps_its_columns_in_place(tmp_path):
    columns = ["rate", "income", "repaid"]
    path = saved(PEOPLE[columns], tmp_path / "people.csv", ",", header=False)
    model = trained(path, id=None, label="3", fill="mean")
    path.write_text(",2000,1\n")
    assert scored(model, path) == scored(model, {"1": None, "2": 2000})


def test_dicts_are_people(model):
    right = scored(model, PEOPLE[:3]).tolist()
    records = PEOPLE[:3].to_dict("records")
    assert scored(model, records).tolist() == right
    assert scored(model, PEOPLE[:3].to_dict("list")).tolist() == right
    assert scored(model, records[0]).tolist() == right[:1]


def test_codes_for_missing_stay_with_the_model(tmp_path):
    coded = PEOPLE.astype({"income": object})
    coded.loc[:20, "income"], coded.loc[21:30, "income"] = "Exempt", -9
    path = saved(coded, tmp_path / "people.csv", ",")
    model = trained(path, missing={"income": [-9, "Exempt"]}, fill="mean")
    right = scored(model, PEOPLE[:1].assign(income=np.nan))
    for cell in ("exempt", -9, "-9.0"):
        assert scored(model, PEOPLE[:1].assign(income=cell)) == right
    assert scored(model, PEOPLE[:1].assign(income="lost"), missing="lost") == right


def test_the_schema_holds_nobodys_value(model):
    columns = json.loads((model / "model.json").read_text())["inputs"]["encoder"]["columns"]
    low, high = columns[0]["usual"]
    ordered = np.sort(PEOPLE.income)
    assert (low, high) == pytest.approx((ordered[:10].mean(), ordered[-10:].mean()))
