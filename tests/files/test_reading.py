"""Formats, encodings, damage and limits."""

import gzip
import os
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest
from table_samples import HEADER, NODES, ROWS, cells, lines, read_saved, saved

from redress_jax.common import limits
from redress_jax.errors import InputError
from redress_jax.files.people.ids import read_ids
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.parsing import read_numbers
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions

PLAIN = "id,pay,city\n007,1250.5,Köln\n7,-3,Paris\nNA,0.25,Köln\n"


SEMICOLONS = "id;pay;city\n007;1.250,5;Köln\n7;-3;Paris\nNA;0,25;Köln\n"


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
def test_text_as_people_save_it(content):
    assert_is_the_sample(read_saved(content))


def test_a_legacy_encoding_is_guessed_aloud_and_can_be_stated(notes):
    read_saved(PLAIN.encode("cp1252"))
    assert "`encoding`" in notes[0]
    assert_is_the_sample(read_saved(PLAIN.encode("cp1252"), encoding="cp1252"))
    with pytest.raises(InputError, match="`encoding` nonsense"):
        read_saved(PLAIN.encode("cp1252"), encoding="nonsense")


def test_typed_sources(tmp_path):
    frame = pd.DataFrame(
        {"id": ["007", "7", "NA"], "pay": [1250.5, -3, 0.25], "city": ["Köln", "Paris", "Köln"]}
    )
    frame.to_parquet(tmp_path / "people.parquet")
    frame.to_excel(tmp_path / "people.xlsx", index=False, startrow=2, startcol=1)
    for source in (frame, frame.set_index("id"), *tmp_path.iterdir()):
        assert_is_the_sample(read_table(source))
    assert read_table(tmp_path / "people.xlsx").lines.tolist() == [4, 5, 6]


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
def test_unusable_files_are_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_saved(content)


def test_a_missing_file_or_a_folder(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_PYTHON_BYTES", 10_000)
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 20_000)
    pd.DataFrame(np.ones((60, 2)), columns=["a", "b"]).to_parquet(tmp_path / "big.parquet")
    for content in (b"1,2\n" * 5000, gzip.compress(b"1,2\n" * 5000), b"1,2\n" * 60):
        with pytest.raises(InputError, match="limit"):
            read_saved(content)
    for name in ("big.xlsx", "big.parquet"):
        with pytest.raises(InputError, match="limit"):
            read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["Zoë", "Müller", "é", "12°", "£5 €7", "Søren Muñoz"])
@pytest.mark.parametrize("others", [1, 300])
def test_windows_text_is_read_right(name, others):
    content = f"id,age\n{name},30\n" + "".join(f"p{i},{i}\n" for i in range(others))
    assert read_table(saved(content.encode("cp1252"))).text("id")[0].as_py() == name


@pytest.mark.parametrize(
    ("encoding", "name", "stated"),
    [
        ("cp1251", "Иван Петров", "cp1251"),
        ("utf-16-le", "Zoë", None),
        ("utf-32", "Zoë", None),
        ("utf-16", "Zoë", "cp1252"),
        ("cp1250", "Łódź", "windows-1250"),
        ("shift_jis", "東京", "shift-jis"),
        ("latin-1", "Zoë", "latin1"),
    ],
)
def test_other_encodings(encoding, name, stated):
    content = ("city,age\n" + f"{name},30\n" * 9).encode(encoding)
    assert read_table(saved(content), ReadOptions(encoding=stated)).text("city")[0].as_py() == name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"$FL2@(#) SPSS DATA FILE" + bytes(200), "SPSS.*CSV"),
        (gzip.compress(b"RDX3\nX\n" + bytes(20)), "R data.*CSV"),
        (b"\x80\x04\x95" + bytes(20), "pickle.*never"),
        (b'[{"id": 1, "age": 30}]', "JSON.*CSV"),
        (b"<html><table><tr><td>1", "web page"),
        (b"% a remark\n@RELATION credit\n", "ARFF"),
        (b"graph [\n node [ id 0 ]\n]", "GML graph.*`edges`"),
        (b"BZh91AY&SY", "Unpack"),
    ],
    ids=range(8),
)
def test_other_formats_are_refused_by_name(content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Иван Петров"), ("cp949", "서울특별시")])
def test_text_that_is_not_western_needs_its_encoding(encoding, name):
    with pytest.raises(InputError, match="Name its `encoding`"):
        read_saved(("city,age\n" + f"{name},30\n" * 9).encode(encoding))


def test_a_few_accents_are_not_taken_for_utf_16():
    table = read_saved("id,city,age\np0,ÄÖÜ,69\n".encode("cp1252"))
    assert table.text("city").to_pylist() == ["ÄÖÜ"]


def test_a_pipe_is_read():
    os.mkfifo("pipe")
    content = gzip.compress(lines([HEADER, *ROWS], ",").encode())
    threading.Thread(target=saved, args=(content, "pipe"), daemon=True).start()
    assert cells(read_table("pipe"), HEADER) == ROWS


def test_stata(tmp_path):
    NODES.to_stata(tmp_path / "old", write_index=False)
    NODES.to_stata(tmp_path / "new", write_index=False, version=118)
    for path in tmp_path.iterdir():
        people = read_dataset(path, Columns(id="person"))
        assert people.ids.values.tolist() == NODES.person.tolist()
        assert read_numbers(people.table, "age").tolist() == NODES.age.tolist()
