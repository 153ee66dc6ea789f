"""Numbers and dates as people write them."""

from decimal import Decimal

import pandas as pd
import pytest
from table_samples import both_ways, lines, read_saved, saved

from redress_jax.errors import InputError
from redress_jax.files.tables.dates import parse_dates
from redress_jax.files.tables.parsing import read_numbers
from redress_jax.files.tables.reading import read_table
from redress_jax.files.tables.table import ReadOptions


@pytest.mark.parametrize(("mark", "value"), [("point", 1.234), ("comma", 1234)])
def test_an_ambiguous_number_needs_the_decimal_flag(mark, value):
    content = "a;b\n5;x\n1.234;y\n"
    with pytest.raises(InputError, match=r"line 3.*'1\.234'.*`decimal"):
        read_numbers(read_saved(content), "a")
    assert read_numbers(read_saved(content, decimal=mark), "a")[1] == value


def test_other_cells_settle_the_decimal_mark():
    assert read_numbers(read_saved("a;b\n1.234;0,5\n"), "a").tolist() == [1234]
    assert read_numbers(read_saved("score\n0,5\n1,25\n"), "score").tolist() == [0.5, 1.25]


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
    assert (parse_dates(table, "when")[0] / 3600).tolist() == [12 * 24 + hours, 24]


@pytest.mark.parametrize("zone", ["CET", "EST+5", "Europe/Paris", "PM CST"])
def test_a_zone_by_name_is_refused(zone):
    with pytest.raises(InputError, match=r"line 2.*offset"):
        parse_dates(read_table(saved(f"n,when\n1,2024-01-13 09:30 {zone}\n")), "when")


@pytest.mark.parametrize("options", [ReadOptions(), ReadOptions(decimal="comma")])
def test_typed_numbers_are_never_parsed_as_text(tmp_path, options):
    frame = pd.DataFrame({"rate": [Decimal("1.123"), Decimal("2.500")], "text": ["1,5", "2,25"]})
    for source in both_ways(frame, tmp_path):
        table = read_table(source, options)
        assert read_numbers(table, "rate").tolist() == [1.123, 2.5]
        assert read_numbers(table, "text").tolist() == [1.5, 2.25]
    mixed = pd.DataFrame({"rate": [1.123, "7"], "text": ["1,5", "2,25"]})
    mixed.to_excel(tmp_path / "book.xlsx", index=False)
    for source in (mixed, tmp_path / "book.xlsx"):
        assert read_numbers(read_table(source, options), "rate").tolist() == [1.123, 7]
