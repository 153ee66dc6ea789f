"""Reading, as an audit meets it."""

import numpy as np
import pandas as pd

import redress_jax as rj
from generated_people import COLUMNS, FEATURES, PEOPLE, SCORES, SIZE

ORDER = np.random.default_rng(0).permutation(SIZE)


def test_a_blank_in_a_column_that_the_oracle_leaves_out_refuses_nothing():
    people = PEOPLE[COLUMNS].assign(hours=[None, *range(1, SIZE)])
    result = rj.audit(SCORES, people, oracle="cosine", oracle_columns=COLUMNS)
    assert any("'hours' was dropped" in notice for notice in result.summary["notices"])


def test_without_nodes_a_group_follows_the_index_of_the_outputs():
    scores, regions = pd.Series(SCORES, PEOPLE.person), PEOPLE.region.set_axis(PEOPLE.person)
    result = rj.audit(scores, oracle=rj.cosine_oracle(FEATURES), group=regions.iloc[ORDER])
    assert result.nodes.group.tolist() == PEOPLE.region.tolist()
