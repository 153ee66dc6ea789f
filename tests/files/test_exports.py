"""Tables as other programs export them give the plain table, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from table_samples import HEADER, ROWS, cells, lines, saved

from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_edges
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions

FRAME = pd.DataFrame(ROWS, columns=HEADER)


def test_a_sheet_that_the_workbook_lacks_is_refused():
    FRAME.to_excel("book.xlsx", sheet_name="2023", index=False)
    assert len(read_table("book.xlsx", ReadOptions(sheet="2023"))) == len(ROWS)
    with pytest.raises(InputError, match=r"no sheet '2024'.*'2023'"):
        read_table("book.xlsx", ReadOptions(sheet="2024"))


@pytest.mark.parametrize(
    "foot", ["\nSource: the loan book,,,\n", ",,,\nSource: books, 2024\n\n* estimated\n\n"]
)
def test_notes_under_a_blank_row_are_skipped(foot, notes):
    table = read_table(saved(lines([HEADER, *ROWS], ",") + foot))
    assert cells(table, HEADER) == ROWS and "notes below the table" in notes[0]


def test_notes_under_a_workbook_s_totals_are_skipped_with_them():
    foot = [["Total", None, 195, None], [None] * 4, ["Source: the loan book", None, None, None]]
    pd.DataFrame(ROWS + foot, columns=HEADER).to_excel("book.xlsx", index=False)
    assert cells(read_table("book.xlsx"), HEADER) == ROWS


def test_a_person_under_a_blank_row_is_no_note():
    assert len(read_table(saved("name,age,pay,town\nAnn Lee,30,1,a\n\nBo Chan,41,,b\n"))) == 2


@pytest.mark.parametrize(
    ("last", "people"), [("Sum,35,smith,4", 3), ("Sum,71,,7", 2), ("Total,,,", 2)]
)
def test_a_last_row_is_a_total_only_if_its_cells_say_so(last, people):
    content = f"name,age,trade,loans\nAnn,30,smith,3\nBo,41,baker,4\n{last}\n"
    assert len(read_table(saved(content))) == people


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    (tmp_path / "people").mkdir()
    (tmp_path / "people" / "_SUCCESS").touch()
    FRAME[4:].to_parquet("people/part-00001.parquet", index=False)
    FRAME[:4].to_parquet("people/part-00000.parquet", index=False)
    assert cells(read_table("people"), HEADER) == ROWS
    FRAME.to_parquet("by_trade", partition_cols=["trade"], index=False)
    assert sorted(cells(read_table("by_trade"), HEADER)) == ROWS
    saved("a,b\n1,2\n", "people/notes.csv")
    with pytest.raises(InputError, match="not one of Parquet files"):
        read_table("people")


def test_double_colons_separate_cells_unless_they_are_within_one():
    assert cells(read_table(saved(lines(ROWS, "::"))), "1234") == ROWS
    assert len(read_edges(saved("1::2::5.5\n2::3::4.5\n"), None).pairs) == 2
    assert read_table(saved("fe80::1,30\nfe80::2,41\n")).columns == ["1", "2"]


def test_float32_gives_the_same_features_as_parquet_and_as_csv():
    frame = pd.DataFrame({"pay": np.random.default_rng(0).normal(50, 12, 500).astype(np.float32)})
    frame.to_parquet("people.parquet")
    frame.to_csv("people.csv", index=False)
    typed, text = (
        read_dataset(name, Columns()).with_features() for name in ("people.parquet", "people.csv")
    )
    assert typed.encoder.columns[0].mean == text.encoder.columns[0].mean
    assert np.array_equal(typed.features, text.features)
