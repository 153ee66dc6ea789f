"""The ways in which a model is learned: a network, boosting, a scorecard, a layer, over time."""
