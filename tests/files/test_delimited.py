"""Separators, quotes and line numbers."""

import pytest
from table_samples import HEADER, ROWS, cells, lines, read_saved, saved

from redress_jax.errors import InputError
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.parsing import read_numbers
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions


def test_line_numbers_survive_titles_blanks_and_line_breaks():
    table = read_saved('Title\n\na,b\n1,"x\ny"\n\n   \n2,z\n')
    assert table.lines.tolist() == [4, 8]


@pytest.mark.parametrize("separator", [" ", "\t", ";", ","])
@pytest.mark.parametrize("numbered", [True, False])
def test_as_r_writes_a_table(separator, numbered):
    rows = [[age, f'"{trade} \\"x"', hours, f'"{label}"'] for age, trade, hours, label in ROWS]
    rows = [[cell.replace('\\"', '""') if separator != " " else cell for cell in r] for r in rows]
    rows = [[f'"{10 * i + 3}"', *row] if numbered else row for i, row in enumerate(rows)]
    table = read_table(saved(lines([[f'"{name}"' for name in HEADER], *rows], separator)))
    assert cells(table, HEADER) == [[a, f'{t} "x', h, y] for a, t, h, y in ROWS]


@pytest.mark.parametrize("separator", [" ", "\t"])
def test_row_names_without_quotes_are_no_feature(separator):
    content = lines([HEADER, *([str(i + 1), *row] for i, row in enumerate(ROWS))], separator)
    people = read_dataset(saved(content), Columns(label="repaid")).with_features()
    assert cells(people.table, HEADER) == ROWS
    assert people.encoder.sources == ["age", "trade", "trade", "hours"]


def test_words_between_spaces():
    assert cells(read_table(saved(lines([HEADER, *ROWS], " "))), HEADER) == ROWS
    assert read_table(saved("name\nAnn Lee\nBo Chan\nCy Dee\n")).columns == ["name"]


def test_unquoted_decimal_commas_are_not_taken_for_cells():
    with pytest.raises(InputError, match="line 1 has 2"):
        read_table(saved("id,score\n1,0,5\n2,0,7\n3,0,1\n"))
    with pytest.raises(InputError, match="`decimal='comma'`"):
        read_table(saved("0,5\n0,25\n"))
    assert read_numbers(read_table("people.txt", ReadOptions("comma")), "1").tolist() == [0.5, 0.25]
    assert len(read_table(saved("risk score\n0,5\n0,25\n0,1\n")).columns) == 1
