"""xlsx files."""

import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from redress_jax.errors import InputError
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.parsing import read_numbers
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_a_formula_without_a_value_is_named_if_it_is_used(tmp_path):
    path = workbook(tmp_path, people=[["age", "twice"], [30, "=A2*2"], [41, "=A3*2"]])
    with pytest.raises(InputError, match=r"cell B2 is a formula.*save it"):
        read_dataset(path, Columns(fill="mean")).with_features()
    assert read_dataset(path, Columns(drop="twice")).with_features().encoder.sources == ["age"]
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old, zipfile.ZipFile(path, "w") as new:
        for part in old.namelist():
            content = old.read(part).replace(b"<v />", b"<v>6</v>").replace(b"<v></v>", b"<v>6</v>")
            new.writestr(part, content)
    assert read_numbers(read_table(path), "twice").tolist() == [6, 6]


def test_a_sheet_of_notes_is_passed_over_aloud(tmp_path, notes):
    table = read_table(workbook(tmp_path, notes=[["Made in May"]], people=[["a", "b"], [1, 2]]))
    assert table.columns == ["a", "b"] and "'people'" in notes[0]


def test_a_far_cell_is_refused_before_the_sheet_is_filled(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "a", 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "book.xlsx")


def test_several_sheets_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for title in "ab":
            pd.DataFrame({title: [1]}).to_excel(book, sheet_name=title, index=False)
    with pytest.raises(InputError, match="`sheet`"):
        read_table(path)
    assert read_table(path, ReadOptions(sheet="b")).columns == ["b"]


def test_a_workbooks_numbers_ignore_the_decimal_flag(tmp_path):
    pd.DataFrame({"a": [1.234, 5]}).to_excel(tmp_path / "book.xlsx", index=False)
    table = read_table(tmp_path / "book.xlsx", ReadOptions(decimal="comma"))
    assert read_numbers(table, "a").tolist() == [1.234, 5]
