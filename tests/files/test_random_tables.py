"""Seeded random tables read back as the same people, and damaged files never crash a reader."""

import csv
import gzip
import io
import os
import random

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io

from redress_jax.errors import InputError
from redress_jax.files.edges.edges import read_edges, read_judgements
from redress_jax.files.outputs.table import read_outputs
from redress_jax.files.people.ids import Ids
from redress_jax.files.people.reading import read_dataset
from redress_jax.files.people.roles import Columns
from redress_jax.files.tables.table import ReadOptions
from redress_jax.files.tables.writing import write_table

# For a longer search: REDRESS_TEST_SEEDS=500 pytest tests/files/test_random_tables.py
SEEDS = range(int(os.environ.get("REDRESS_TEST_SEEDS", 10)))
WORDS = ["Köln", "New York", "a,b", "x;y", 'say "hi"', "O'Neil", "two\nlines", "#1", "Zoë", "a|b"]
ID_FORMS = ["{:04}", "p{}", "7257312596121968{:02}", "#tag{}", "Zoë {}", "{}"]
ROLES = Columns(id="person", label="outcome", group="region", fill="median")


def random_table(rng):
    size = int(rng.integers(8, 40))
    makers = {
        "count": lambda: rng.integers(-5, 5000, size),
        "amount": lambda: np.round(rng.normal(0, 10.0 ** rng.integers(0, 5), size), 2),
        "gappy": lambda: np.where(np.arange(size) % 5 == rng.integers(5), np.nan, rng.random(size)),
        "word": lambda: rng.choice(rng.choice(WORDS, 3, replace=False), size).tolist(),
        "truth": lambda: rng.random(size) < 0.5,
        "day": lambda: (
            np.datetime64("2020-01-01", "us") + rng.integers(0, 999, size).astype("m8[D]")
        ),
    }
    columns = {
        "person": list(map(rng.choice(ID_FORMS).format, rng.permutation(size))),
        "outcome": rng.choice([["no", "yes"], [-1, 1], [0, 1]][rng.integers(3)], size).tolist(),
        "region": rng.choice(WORDS[:5], size).tolist(),
        "score": rng.random(size),
    }
    for number, kind in enumerate(rng.choice(list(makers), rng.integers(1, 7))):
        columns[f"{kind} {number}"] = makers[kind]()
    return {name: columns[name] for name in map(str, rng.permutation(list(columns)))}


def as_saved_by_people(frame, path, rng):
    separator = str(rng.choice(list(",;\t|")))
    text = frame.to_csv(
        index=bool(rng.integers(2)),
        sep=separator,
        decimal="," if separator != "," and rng.integers(2) else ".",
        quoting=int(rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator=str(rng.choice(["\n", "\r\n"])),
        date_format=str(rng.choice(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"])),
    )
    text = str(rng.choice(["", "Applicants\n\n", f"sep={separator}\n"])) + text
    content = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    path.write_bytes(gzip.compress(content) if rng.integers(2) else content)
    return path


@pytest.mark.parametrize("seed", SEEDS)
def test_every_form_of_a_table_gives_the_same_people(tmp_path, seed):
    rng = np.random.default_rng(seed)
    columns = random_table(rng)
    frame = pd.DataFrame(columns)
    frame.to_parquet(tmp_path / "pandas.parquet")
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    pl.DataFrame(columns).write_parquet(tmp_path / "polars.parquet")
    write_table(tmp_path / "ours.csv", frame)
    for number in range(4):
        as_saved_by_people(frame, tmp_path / f"{number}.csv", rng)
    frames = frame.convert_dtypes(), frame.set_index("person"), pl.DataFrame(columns)
    expected = read_dataset(frame, ROLES).with_features()
    assert expected.ids.values.tolist() == columns["person"]
    for source in (*frames, frame.astype(object), pa.table(columns), *tmp_path.iterdir()):
        people = read_dataset(source, ROLES).with_features()
        assert people.ids.values.tolist() == columns["person"], source
        for found, role in ((people.labels, "outcome"), (people.groups, "region")):
            assert [found.names[code] for code in found.codes] == list(map(str, columns[role]))
        assert people.encoder.sources == expected.encoder.sources, source
        np.testing.assert_allclose(people.features, expected.features, atol=1e-6)
        scores = read_outputs(source, expected.ids, columns=["score"]).values
        np.testing.assert_allclose(scores[:, 0], columns["score"], rtol=1e-14)


def written(write, *arguments):
    write(*arguments[:-1], buffer := io.BytesIO(), **arguments[-1])
    return buffer.getvalue()


@pytest.fixture(scope="module")
def samples():
    frame = pd.DataFrame({"id": range(6), "b": [1, 2, 3, 4, 5, 0], "c": np.linspace(0, 1, 6)})
    graph = nx.from_pandas_edgelist(frame, "id", "b", "c")
    market = io.BytesIO()
    scipy.io.mmwrite(market, nx.to_scipy_sparse_array(graph, weight="c"))
    return [
        frame.to_csv(index=False).encode(),
        frame.to_csv(sep=" ", quoting=csv.QUOTE_ALL, index_label=False).encode(),
        'Title\n\nid;pay;day\n0;"1.250,5 €";01/02/2024 09:30 GMT+2\n1;(3);31.01.2024\n'.encode(),
        b"% bip\n#tag 1\n0 1 0.5 20240131\n1 2 1 20240201\n# end\n",
        b"0,1,0\n1,0,1\n0,1,0\n",
        written(nx.write_edgelist, graph, {}),
        written(nx.write_gml, graph, {}),
        written(nx.write_graphml, graph, {}),
        written(frame.to_excel, {"engine": "openpyxl"}),
        written(frame.to_parquet, {}),
        written(frame.to_stata, {}),
        written(lambda file: np.save(file, frame.to_numpy()), {}),
        gzip.compress(frame.to_csv().encode(), mtime=0),
        market.getvalue(),
    ]


PIECES = [
    *(bytes([code]) for code in b"\0\t\n\r \"#%',-.01;|{}\x1a\x80\xff"),
    *(b"\n\n", b"sep=;\n", b"1e999", b"nan", b"9" * 30, b"Total", b"\xef\xbb\xbf", b"```"),
]


def damaged(content, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(content))
        end = start + rng.choice([0, 0, 1, 1, 5, len(content)])
        piece = rng.choice([*PIECES, b"", content[start:end] * 2])
        content = content[:start] + piece + content[end:]
    return content


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_file_gives_a_result_or_an_input_error(tmp_path, samples, seed):
    rng, path, six = random.Random(seed), tmp_path / "file", Ids.row_numbers(6)
    readers = (
        lambda: read_dataset(path, Columns(fill="mean"), options).with_features(),
        lambda: read_edges(path, rng.choice([None, six]), options, time=rng.choice([None, 3])),
        lambda: read_judgements(path, six, options),
        lambda: read_outputs(path, six, options),
    )
    results = 0
    for content in samples + samples[:5] * 2:
        path.write_bytes(damaged(content, rng))
        options = ReadOptions(rng.choice([None, "comma"]), no_header=rng.random() < 0.1)
        for read in readers:
            try:
                results += read() is not None
            except InputError as error:
                # Text that a parser of ours stumbled over must not pass for a damaged file.
                assert content not in samples[:5] or "is damaged" not in str(error)
    assert results  # Damage that every reader refuses at once would test little.
