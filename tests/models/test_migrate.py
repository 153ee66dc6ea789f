"""Models that releases stored predict as they did. Never write their folders again.

Each was trained on generated people by the release of its format, which also wrote expected.csv.
"""

from pathlib import Path

import pandas as pd
import pytest

import redress_jax as rj

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("folder", sorted(STORED.glob("format-*")), ids=lambda path: path.name)
def test_a_stored_model_gives_its_predictions(folder):
    expected = pd.read_csv(folder / "expected.csv", keep_default_na=False, na_values={"score": ""})
    given = {"explain": True} if "peers" in expected else {"edges": STORED / "edges.csv"}
    if "layer" in folder.name:
        given["outputs"] = STORED / "outputs.csv"
    if "source" in expected:
        given["pairs"] = STORED / "pairs.csv"
    found = rj.predict(folder, STORED / "people.csv", **given)
    texts = dict.fromkeys(found.select_dtypes(exclude="number"), str)
    pd.testing.assert_frame_equal(found, expected.astype(texts), check_dtype=False, atol=1e-5)
