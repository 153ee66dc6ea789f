"""Made-up people and scores for the audit's tests. One size, so that searches compile once."""

import numpy as np
import pandas as pd
from scipy.special import expit

SIZE = 300
_random = np.random.default_rng(0)
FEATURES = _random.normal(size=(SIZE, 4))
FEATURES = (FEATURES - FEATURES.mean(axis=0)) / FEATURES.std(axis=0)
COLUMNS = ["age", "income", "debt", "tenure"]
SIGNAL = FEATURES @ [1.0, 1.0, -1.0, 0.5]
LOGITS = SIGNAL + _random.normal(size=SIZE)
SCORES = expit(LOGITS)
EMBEDDING = FEATURES + 0.5 * _random.normal(size=FEATURES.shape)
EDGES = _random.integers(0, SIZE - 20, (900, 2))  # The last 20 people have no edge.
PEOPLE = pd.DataFrame(FEATURES, columns=COLUMNS).assign(
    person=[f"{number:04}" for number in range(SIZE)],
    region=_random.choice(["north", "south", "west"], SIZE),
    repaid=(SIGNAL + _random.normal(size=SIZE) > 0).astype(int),
)
ROLES = {"id": "person", "label": "repaid", "group": "region"}
