"""Models that releases stored predict as they did. Never write their folders again.

Each was trained on generated people by the release of its format, which also wrote expected.csv.
"""

import pandas as pd
import pytest
from stored_calls import STORED, keywords_for

import redress_jax as rj

FOLDERS = sorted(STORED.glob("format-*"))
LISTING = [folder for folder in FOLDERS if (folder / "expected_top.csv").exists()]


def assert_as_stored(found, path):
    empty_numbers = dict.fromkeys(found.select_dtypes("number"), "")
    expected = pd.read_csv(path, keep_default_na=False, na_values=empty_numbers)
    texts = dict.fromkeys(found.select_dtypes(exclude="number"), str)
    found = found.fillna(dict.fromkeys(texts, ""))
    pd.testing.assert_frame_equal(found, expected.astype(texts), check_dtype=False, atol=1e-5)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
def test_a_stored_model_gives_its_predictions(folder):
    assert_as_stored(rj.predict(folder, **keywords_for(folder)), folder / "expected.csv")


@pytest.mark.parametrize("folder", LISTING, ids=lambda path: path.name)
def test_a_stored_link_model_lists_its_partners(folder):
    found = rj.predict(folder, **keywords_for(folder) | {"pairs": None, "top": 3})
    assert_as_stored(found, folder / "expected_top.csv")
