"""Files that are easily misread give the right result, or a message that names the cause."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import redress_jax as rj
from generated_people import EDGES, FEATURES, PEOPLE, ROLES, SCORES, SIZE
from redress_jax.common import notices
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.dates import parse_dates
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions

AMOUNTS = np.arange(SIZE) % 60


def encoded(source, **reading):
    with notices.collecting() as found:
        people = read_dataset(source, Columns(fill="mean"), ReadOptions(**reading)).with_features()
    return people, found.warnings


@pytest.mark.parametrize("codes", [[-9, -8, -7], [9999], [-1], [-999, 998]])
def test_likely_codes_are_named_and_can_be_declared(codes):
    coded = pd.DataFrame({"debt": np.r_[np.resize(codes, 30), AMOUNTS[30:]], "age": AMOUNTS})
    text = ",".join(map(str, codes))
    (warning,) = encoded(coded)[1]
    assert f"`missing='debt={text}'`" in warning
    right = encoded(coded.replace(codes, np.nan))[0].features
    for missing in (codes, text, [f"debt={text}"], {"debt": codes}):
        people, warnings = encoded(coded, missing=missing)
        assert not warnings and np.array_equal(people.features, right)


@pytest.mark.parametrize("values", [AMOUNTS - 5, AMOUNTS % 3 - 1, AMOUNTS + 40, 17 * AMOUNTS - 9.5])
def test_ordinary_numbers_are_no_codes(values):
    assert not encoded(pd.DataFrame({"change": values}))[1]


def test_a_code_for_one_column_leaves_the_others():
    people = encoded(pd.DataFrame({"debt": AMOUNTS, "age": AMOUNTS}), missing="debt=0")[0]
    assert [column.mean for column in people.encoder.columns] == [30, 29.5]
    with pytest.raises(rj.InputError, match=r"no column 'dept' \(`missing`\)"):
        encoded(pd.DataFrame({"debt": AMOUNTS}), missing="dept=0")


def test_a_word_among_numbers_leads_to_missing():
    worded = pd.DataFrame({"ratio": ["Exempt", *map(str, AMOUNTS[1:])]})
    with pytest.raises(rj.InputError, match=r"'Exempt'.*pass it to `missing`"):
        encoded(worded)
    assert encoded(worded, missing="Exempt")[0].encoder.columns[0].mean == AMOUNTS[1:].mean()


def test_one_value_label_leaves_an_amount_a_number(tmp_path):
    labels = {"income": {59: "top-coded"}, "sex": {0: "male", 1: "female"}}
    frame = pd.DataFrame({"income": AMOUNTS, "sex": AMOUNTS % 2}, dtype=np.int32)
    frame.to_stata(tmp_path / "people.dta", write_index=False, value_labels=labels)
    result = rj.audit(SCORES, tmp_path / "people.dta")
    assert result.columns["income"].startswith("number") and "2 values" in result.columns["sex"]
    assert "Read as a number: 'income'. Read as a category: 'sex'." in str(result)
    frame[59:60].to_stata(tmp_path / "one.dta", write_index=False, value_labels=labels)
    table = read_table(tmp_path / "one.dta", ReadOptions(known={"income": (), "sex": ("male",)}))
    assert [cells[0].as_py() for cells in table.cells.values()] == [59, "female"]


@pytest.mark.parametrize("numbers", [np.arange(SIZE)[::-1], np.arange(SIZE) + 1])
def test_edges_never_go_by_row_while_a_column_could_be_their_key(numbers):
    people = read_dataset(PEOPLE.assign(node=numbers))
    with pytest.raises(rj.InputError, match="Pass `id='node'`"):
        people.with_edges(EDGES + 1)
    assert read_dataset(PEOPLE.assign(node=range(SIZE))).with_edges(EDGES).edges is not None


def test_scores_never_go_by_order_beside_a_key_under_another_name():
    people = PEOPLE.assign(person="p" + PEOPLE.person)
    scores = pd.DataFrame({"applicant": people.person, "score": SCORES})[::-1]
    with pytest.raises(rj.InputError, match="`id='person'` and `output_id='applicant'`"):
        rj.audit(scores.reset_index(drop=True), people)


def test_classes_are_matched_or_both_spellings_shown():
    scores = pd.DataFrame({"probability_>50K": SCORES, "probability_<=50K": 1 - SCORES})

    def audited(*names):
        people = PEOPLE.assign(repaid=np.array(names)[PEOPLE.repaid])
        return rj.audit(scores, people, **ROLES).summary

    assert audited("<=50K.", ">50K.")["utility"] == audited("<=50K", ">50K")["utility"]
    with pytest.raises(rj.InputError, match=r"probability_>50K.*'over 50K'"):
        audited("under 50K", "over 50K")


@pytest.mark.parametrize(
    "text",
    [
        '"""age"";""job"""\n"47;""driver"""\n"55;""cook"""\n',
        '"age,job"\n"47,driver"\n',
        'age;rate\n"47;1,5"\n"55;2,5"\n3;4\n',
    ],
)
def test_lines_that_are_one_quoted_cell_are_named(tmp_path, text):
    (tmp_path / "people.csv").write_text(text)
    with pytest.raises(rj.InputError, match="whole lines stand in quotes"):
        read_table(tmp_path / "people.csv")


class Tensor:
    """The part of PyTorch's tensor that is used. As there, NumPy cannot take these two kinds."""

    def __init__(self, values, size=4):
        self.values, self.size, self.shape = values, size, values.shape
        self.layout = "torch.sparse_csr" if sp.issparse(values) else "torch.strided"

    def __array__(self, *_, **__):
        raise TypeError("Got unsupported ScalarType")

    def detach(self):
        return self

    cpu = to_sparse_coo = detach

    def is_floating_point(self):
        return self.values.dtype.kind == "f"

    def element_size(self):
        return self.size

    def float(self):
        return Tensor(self.values)

    def numpy(self):
        return self.values if self.size >= 4 else self.__array__()

    def coalesce(self):
        places, data = Tensor(np.array(self.values.coords)), Tensor(self.values.data)
        return SimpleNamespace(indices=lambda: places, values=lambda: data)


def test_tensors_give_what_their_copies_give():
    graph = sp.coo_array((np.ones(len(EDGES)), EDGES.T), (SIZE, SIZE))
    right = rj.audit(SCORES, FEATURES, edges=graph, oracle="jaccard")
    found = rj.audit(Tensor(SCORES, 2), Tensor(FEATURES, 2), edges=Tensor(graph), oracle="jaccard")
    pd.testing.assert_frame_equal(found.nodes, right.nodes)


def test_codes_that_differ_in_a_last_zero_are_two_groups():
    def names(*cells):
        return read_dataset(pd.DataFrame({"code": cells}), Columns(group="code")).groups.names

    assert names("250.1", "250.10", "250.1") == ("250.1", "250.10")
    assert names("1", "1.0", "2.0") == ("1", "2")


def test_a_time_without_a_zone_is_utc_below_one_with_an_offset():
    table = read_table(pd.DataFrame({"at": ["1970-01-01 05:00+02:00", "1970-01-01 05:00"]}))
    assert parse_dates(table, "at")[0].tolist() == [3 * 3600, 5 * 3600]
