import hashlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from redress_jax.api.learners.snapshots import Timing
from redress_jax.api.models.inputs import id_codes, with_structure
from redress_jax.core.graphs import undirected
from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_edges
from redress_jax.files.people.ids import Ids
from redress_jax.files.tables.dates import format_time

STAMPS = pd.to_datetime(
    ["2024-01-01 18:00", "2024-01-02 09:00", "2024-01-03 09:00", "2024-01-09 00:00"]
)
SECONDS = (STAMPS - pd.Timestamp(0)).total_seconds().to_numpy()


def read(times):
    return read_edges(pd.DataFrame({"u": "a", "v": "b", "t": times}), None, time="t")


@pytest.mark.parametrize("times", [STAMPS, STAMPS.astype(str), SECONDS, 1000 * SECONDS.astype(int)])
@pytest.mark.parametrize("period", ["2d", "2 days", "48h", pd.Timedelta(days=2)])
def test_periods_start_at_midnight_and_empty_ones_are_left_out(times, period):
    edges = read(times)
    assert Timing("t", period=period).cut(edges.times, edges.tick).ends.tolist() == [2, 3, 4]
    names = [format_time(time, edges.tick) for time in edges.times[[0, -1]]]
    assert names == ["2024-01-01 18:00:00", "2024-01-09"]


@pytest.mark.parametrize(
    ("text", "time"),
    [("buyer,seller,day\nann,bob,2024-01-31\n", "day"), ("buyer,seller\nE-1,E-2\nE-2,E-1\n", None)],
)
def test_a_header_is_found_without_a_node_table(tmp_path, text, time):
    (tmp_path / "edges.csv").write_text(text)
    assert len(read_edges(tmp_path / "edges.csv", None, time=time).ids) == 2


def test_plain_numbers_take_a_plain_period():
    edges = read([0, 0.1, 0.2, 0.3, 0.35])
    assert Timing("t", period=0.1).cut(edges.times, edges.tick).ends.tolist() == [1, 2, 3, 5]
    with pytest.raises(InputError, match="plain number"):
        Timing("t", period="1d").cut(edges.times, edges.tick)


def test_compact_dates_are_dates_and_their_period_needs_a_unit():
    edges = read(STAMPS.strftime("%Y%m%d%H%M%S").astype(int))
    assert (edges.times.tolist(), edges.tick) == (SECONDS.tolist(), 1)
    assert read([20240131, 20240201]).times.tolist() == [1706659200, 1706745600]
    assert read([20240131, 20240199]).tick is None
    with pytest.raises(InputError, match="as in 7d"):
        Timing("t", period=7).cut(edges.times, edges.tick)


def test_the_window_reaches_back_from_the_newest_edge():
    days = np.arange(11.0)
    assert Timing("t", period=5, window=1).cut(days, None).starts.tolist() == [0, 5, 6]
    assert Timing("t", snapshots=5, window=2).cut(days[:10], None).starts.tolist() == [
        0,
        0,
        2,
        4,
        6,
    ]


def test_equal_shares_keep_the_edges_of_one_time_together():
    assert Timing("t", 4).cut(np.arange(8.0), None).ends.tolist() == [2, 4, 6, 8]
    years = np.array([2020.0] * 5 + [2021] * 2 + [2022])
    assert Timing("t", 4).cut(years, None).ends.tolist() == [5, 7, 8]


@pytest.mark.parametrize("period", ["0d", "-1d", "1m", "d", "3ms", float("nan")])
def test_a_period_that_is_no_length_is_refused(period):
    with pytest.raises(InputError, match="`period`"):
        Timing("t", period=period)


def test_features_from_the_graph_are_those_that_stored_models_expect():
    def code(text):
        number = int.from_bytes(hashlib.shake_128(text.encode()).digest(8))
        return np.array([1 if bit == "1" else -1 for bit in f"{number:064b}"]) / 16

    path = undirected([[0, 1], [1, 2]], 4, [5, 1])
    found = with_structure(np.full((4, 1), 7), id_codes(Ids.row_numbers(4), 0.5), path)
    neighbours = (code("0") + code("2")) / 2**0.5
    assert_allclose(found[1], [7, *code("1"), *neighbours, np.log(3) / 2], atol=1e-6)
    assert_allclose(found[3], [7, *code("3"), *np.zeros(65)])
