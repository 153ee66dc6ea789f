"""Tables as repositories and statistics programs publish them."""

import gzip
import os
import threading
from pathlib import Path

import pytest

from redress_jax.errors import InputError
from redress_jax.inputs.people import Columns, read_people
from redress_jax.tables.dates import parse_dates
from redress_jax.tables.numerals import read_numbers
from redress_jax.tables.outputs import read_outputs
from redress_jax.tables.reading import read_table
from redress_jax.tables.table import ReadOptions

HEADER = ["age", "trade", "hours", "repaid"]
ROWS = [[str(28 + 5 * i), ["smith", "baker"][i % 2], str(35 - i), "ny"[i // 3]] for i in range(6)]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="people.txt"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def lines(rows, separator):
    return "".join(separator.join(row) + "\n" for row in rows)


def cells(table, columns):
    return [list(row) for row in zip(*(table.text(c).to_pylist() for c in columns), strict=True)]


@pytest.mark.parametrize("separator", [", ", ",", " ", "   ", "\t", ";"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_without_a_header_everybody_is_read(separator, pack):
    table = read_table(saved(pack(lines(ROWS, separator).encode() + b"\n")))
    assert cells(table, "1234") == ROWS and "no header" in table.notices[-1]
    assert read_people("people.txt", Columns(label=4, drop="3")).labels.counts == {"n": 3, "y": 3}


@pytest.mark.parametrize(
    "content",
    [
        "p,x,s\ne,x,s\np,b,y\ne,b,s\n",
        "Ann Lee,30,2.5\nBo Chan,41,1\nCy Dee,25,3\nDi Fox,30,2\n",
        "u1,0\nu2,1\nu3,0\nu4,1\n",
        "?,smith,3\n30,baker,4\n41,smith,5\n25,smith,6\n",
        "30,ca. 4,smith,no\n41,5,smith,no\n25,6,baker,yes\n33,2,smith,no\n",
        "30,,4\n41,smith,5\n25,smith,6\n33,baker,2\n",
        "2024-01-05,0\n2024-02-11,4\n2023-12-01,2\n2023-12-24,2\n",
    ],
)
def test_a_first_row_like_the_others_is_a_person(content):
    table = read_table(saved(content))
    assert (len(table), table.has_header) == (4, False)


@pytest.mark.parametrize(
    "content",
    [
        "name,2019,2020\nann,3,4\nbo,1,2\n",
        "name,0,1,2\nann,3,4,5\nbo,1,2,3\n",
        "smoker,trade\nsmoker,smith\nnon-smoker,baker\n",
        "name,5,10,20\nann,30,1,4\nbo,2,7,5\n",
        "q1,q2\nyes,no\nno,no\n",
        "name,400,410,420\nann,3,1,5\nbo,4,2,3\n",
    ],
)
def test_a_header_may_hold_numbers_and_values(content):
    assert len(read_table(saved(content))) == 2


def test_a_doubt_is_told_and_can_be_settled_both_ways():
    path = saved("ann,2019\nbo,2021\ncy,2020\n")
    assert "`no_header`" in read_table(path).notices[0]
    assert len(read_table(path, ReadOptions(no_header=True))) == 3
    assert len(read_people(saved("name,18\nann,3\nbo,20\n"), Columns(id="name"))) == 2


def test_outputs_keep_their_header_beside_nodes_without_one():
    reading = ReadOptions(no_header=True)
    ids = read_people(saved("ann,30\nbo,41\ncy,25\n"), Columns(id="1"), reading).ids
    rows = "cy,2\nann,0\nbo,1\n"
    for content in (f"1,score\n{rows}", f"who,7\n{rows}", rows, "ann,0\ncy,2\nbo,1\n"):
        outputs = read_outputs(saved(content, "scores.csv"), ids, reading, exclude=["2"])
        assert outputs.values.tolist() == [[0], [1], [2]]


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
    people = read_people(saved(content), Columns(label="repaid")).with_features()
    assert cells(people.table, HEADER) == ROWS
    assert people.encoder.sources == ["age", "trade", "trade", "hours"]


def test_a_row_of_units_is_named():
    with pytest.raises(InputError, match=r"line 2.*units"):
        read_people(saved(lines([HEADER, ["years", "", "h", ""], *ROWS], ","))).with_features()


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


@pytest.mark.parametrize("name", ["Zoë", "Müller", "é", "12°", "£5 €7", "Søren Muñoz"])
@pytest.mark.parametrize("others", [1, 300])
def test_windows_text_is_read_right(name, others):
    content = f"id,age\n{name},30\n" + "".join(f"p{i},{i}\n" for i in range(others))
    assert read_table(saved(content.encode("cp1252"))).text("id")[0].as_py() == name


@pytest.mark.parametrize(
    ("encoding", "name", "stated"),
    [
        ("cp1251", "Иван Петров", None),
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


def test_only_columns_in_use_can_refuse_a_file():
    path = saved("age,note,note,hours,age\n30,a,b,,30\n41,b,b,2,41\n25,a,c,3,25\n")
    for columns in (Columns(fill="mean"), Columns(label="note")):
        with pytest.raises(InputError, match="two columns named 'note'"):
            read_people(path, columns).with_features()
    with pytest.raises(InputError, match=r"'hours'.*missing"):
        read_people(path, Columns(drop="note")).with_features(needed="age,hours=2")
    assert read_people(path, Columns(drop="note,hours")).with_features().encoder.sources == ["age"]
    people = read_people(path).with_features(needed="Age")
    assert people.encoder.sources == ["age"]
    assert sum("nothing needs it" in notice for notice in people.notices) == 3


@pytest.mark.parametrize(
    ("time", "hours"),
    [
        ("09:30 GMT+2", 7.5),
        ("09:30 UTC+02:00", 7.5),
        ("09:30:00 GMT-0330", 13),
        ("09:30 utc+5:30", 4),
        ("09:30 (GMT+2)", 7.5),
        ("9:30 AM GMT +10", -0.5),
        ("09:30:00 GMT+0200 (Eastern European Standard Time)", 7.5),
        ("09:30 +02", 7.5),
        ("09:30 GMT", 9.5),
        ("09:30", 9.5),
    ],
)
@pytest.mark.parametrize("day", ["1970-01-13", "13.01.1970", "Tue Jan 13 1970"])
def test_a_zone_ahead_of_greenwich_is_earlier(day, time, hours):
    table = read_table(saved(f"n\twhen\n1\t{day} {time}\n2\t1970-01-02 00:00\n"))
    assert (parse_dates(table, "when") / 3600).tolist() == [12 * 24 + hours, 24]


@pytest.mark.parametrize("zone", ["CET", "EST+5", "Europe/Paris", "PM CST"])
def test_a_zone_by_name_is_refused(zone):
    with pytest.raises(InputError, match=r"line 2.*offset"):
        parse_dates(read_table(saved(f"n,when\n1,2024-01-13 09:30 {zone}\n")), "when")


@pytest.mark.parametrize("separator", ["\t", ",", "|", ";"])
@pytest.mark.parametrize("amounts", [("1.250 €", "980 €"), ("€1.251", "€2.345"), ("1.250", "980")])
def test_a_point_that_may_group_thousands_needs_the_decimal_mark(separator, amounts):
    path = saved(lines([["n", "pay"], *zip("12", amounts, strict=True)], separator))
    with pytest.raises(InputError, match=r"line 2.*`decimal="):
        read_numbers(read_table(path), "pay")
    assert read_numbers(read_table(path, ReadOptions("comma")), "pay")[0] > 1000


@pytest.mark.parametrize(
    ("other", "first"), [("2.000", 1.25), ("0.5", 1.25), ("2.50 €", 1.25), ("2,50 €", 1250)]
)
def test_another_amount_may_show_the_mark(other, first):
    assert read_numbers(read_table(saved(f"n\tpay\n1\t1.250\n2\t{other}\n")), "pay")[0] == first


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


def test_a_pipe_is_read():
    os.mkfifo("pipe")
    content = gzip.compress(lines([HEADER, *ROWS], ",").encode())
    threading.Thread(target=saved, args=(content, "pipe"), daemon=True).start()
    assert cells(read_table("pipe"), HEADER) == ROWS


def test_adult_as_published(real_data):
    if not (path := real_data / "people" / "adult.data.gz").exists():
        pytest.skip("needs people/adult.data.gz under REDRESS_DATA")
    people = read_people(path, Columns(label="15", group="10", drop="3")).with_features()
    assert people.labels.counts == {"<=50K": 24_720, ">50K": 7_841}
    assert people.groups.names == ("Female", "Male") and len(people.features) == 32_561
