"""The scales that an oracle on features took from the people."""

import numpy as np

from redress_jax.inputs.people import People
from redress_jax.inputs.similarity import Similarity
from redress_jax.metrics.scales import Scales, cosine_scales, distance_scales


def fitted_scales(people: People, similarity: Similarity) -> Scales | None:
    """None if it took none: a ready matrix goes into a cosine as it is."""
    encoder, weights, traits = people.encoder, similarity.weights, similarity.traits
    if traits is not None:
        return distance_scales(traits, traits.weights(weights))
    if similarity.kind != "cosine" or encoder is None or people.features is None:
        return None
    used = [column for column in encoder.columns if column.name in weights]
    is_amount = np.repeat([each.kind != "category" for each in used], [each.width for each in used])
    features = encoder.oracle_features(people.features, weights)
    return cosine_scales(features, np.flatnonzero(is_amount))
