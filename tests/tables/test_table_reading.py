import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from redress_jax.errors import InputError
from redress_jax.tables import limits
from redress_jax.tables.ids import read_ids
from redress_jax.tables.numerals import read_numbers
from redress_jax.tables.reading import read_table
from redress_jax.tables.table import ReadOptions

PLAIN = "id,pay,city\n007,1250.5,Köln\n7,-3,Paris\nNA,0.25,Köln\n"
SEMICOLONS = "id;pay;city\n007;1.250,5;Köln\n7;-3;Paris\nNA;0,25;Köln\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "people.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read


def assert_is_the_sample(table):
    assert table.columns == ["id", "pay", "city"]
    assert read_ids(table, "id").values.tolist() == ["007", "7", "NA"]
    assert read_numbers(table, "pay").tolist() == [1250.5, -3, 0.25]
    assert table.text("city").to_pylist() == ["Köln", "Paris", "Köln"]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace("1.250", "1\xa0250"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace("1250.5", '"$1,250.50"').replace("-3", "(3)").replace("0.25", "25%"),
        PLAIN.replace(",", ", ").replace("1250.5", '"1,250.5"'),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\r\n") + ",,,,\r\n",
        "Staff, 2024\n\n" + PLAIN,
        "Staff,,\nExported,2024-01-01,\n,,\n" + PLAIN,
        PLAIN + "Total,1247.75,\n",
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN.encode()),
    ],
    ids=range(15),
)
def test_text_as_people_save_it(read, content):
    assert_is_the_sample(read(content))


def test_a_legacy_encoding_is_guessed_aloud_and_can_be_stated(read):
    assert "`encoding`" in read(PLAIN.encode("cp1252")).notices[0]
    assert_is_the_sample(read(PLAIN.encode("cp1252"), encoding="cp1252"))
    with pytest.raises(InputError, match="`encoding` nonsense"):
        read(PLAIN.encode("cp1252"), encoding="nonsense")


def test_typed_sources(tmp_path):
    frame = pd.DataFrame(
        {"id": ["007", "7", "NA"], "pay": [1250.5, -3, 0.25], "city": ["Köln", "Paris", "Köln"]}
    )
    frame.to_parquet(tmp_path / "people.parquet")
    frame.to_excel(tmp_path / "people.xlsx", index=False, startrow=2, startcol=1)
    for source in (frame, frame.set_index("id"), *tmp_path.iterdir()):
        assert_is_the_sample(read_table(source))
    assert read_table(tmp_path / "people.xlsx").lines.tolist() == [4, 5, 6]


def test_several_sheets_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        for title in "ab":
            pd.DataFrame({title: [1]}).to_excel(book, sheet_name=title, index=False)
    with pytest.raises(InputError, match="`sheet`"):
        read_table(path)
    assert read_table(path, ReadOptions(sheet="b")).columns == ["b"]


def test_line_numbers_survive_titles_blanks_and_line_breaks(read):
    table = read('Title\n\na,b\n1,"x\ny"\n\n   \n2,z\n')
    assert table.lines.tolist() == [4, 8]


@pytest.mark.parametrize(("mark", "value"), [("point", 1.234), ("comma", 1234)])
def test_an_ambiguous_number_needs_the_decimal_flag(read, mark, value):
    content = "a;b\n5;x\n1.234;y\n"
    with pytest.raises(InputError, match=r"line 3.*'1\.234'.*`decimal"):
        read_numbers(read(content), "a")
    assert read_numbers(read(content, decimal=mark), "a")[1] == value


def test_other_cells_settle_the_decimal_mark(read):
    assert read_numbers(read("a;b\n1.234;0,5\n"), "a").tolist() == [1234]
    assert read_numbers(read("score\n0,5\n1,25\n"), "score").tolist() == [0.5, 1.25]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ('a,b\n1,"x\ny"\n3,4\n5,6,7\n', "line 5 has 3"),
        ("a,b,c\n1,2,3\n1,2,3\n1,", "line 4 has 2"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 opens a quote"),
        (gzip.compress(PLAIN.encode())[:-12], "damaged"),
        (b"PK\x03\x04 cut off", "damaged"),
        (b"PAR1\x15 cut off", "damaged"),
        (bytes(range(256)) * 4, "not"),
    ],
    ids=range(9),
)
def test_unusable_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_ids(read):
    table = read("id,x\n725731259612196864,1\n725731259612196865,1\n")
    assert read_ids(table, "ID").values.tolist() == ["725731259612196864", "725731259612196865"]
    assert read_ids(table).values.tolist() == ["0", "1"]
    with pytest.raises(InputError, match=r"line 3.*repeats the id of line 2"):
        read_ids(table, "x")
    with pytest.raises(InputError, match="Did you mean 'id'"):
        read_ids(table, "idd")
    with pytest.raises(InputError, match="too large to be exact"):
        read_ids(read_table(pd.DataFrame({"id": [7.25e17, 1.0]})), "id")


def test_size_limits(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 20_000)
    pd.DataFrame(np.ones((60, 2)), columns=["a", "b"]).to_parquet(tmp_path / "big.parquet")
    for content in (b"1,2\n" * 5000, gzip.compress(b"1,2\n" * 5000), b"1,2\n" * 60):
        with pytest.raises(InputError, match="limit"):
            read(content)
    for name in ("big.xlsx", "big.parquet"):
        with pytest.raises(InputError, match="limit"):
            read_table(tmp_path / name)


def test_a_workbooks_numbers_ignore_the_decimal_flag(tmp_path):
    pd.DataFrame({"a": [1.234, 5]}).to_excel(tmp_path / "book.xlsx", index=False)
    table = read_table(tmp_path / "book.xlsx", ReadOptions(decimal="comma"))
    assert read_numbers(table, "a").tolist() == [1.234, 5]
