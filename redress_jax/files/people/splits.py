"""Which cases train a model, which steer it, and which test it."""

import numpy as np

from redress_jax.common import notices
from redress_jax.common.words import listed
from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories, Split

HELD_OUT_SHARE = 0.2  # of each class, for validation and again for the test


def strata(labels: Categories, given: Split | None) -> np.ndarray:
    """What every part needs some of: each class, or the lower and the higher amounts."""
    if not labels.is_continuous:
        return labels.codes
    seen = labels.codes if given is None else np.delete(labels.codes, given.test)
    half = halves(labels.codes, seen[seen >= 0])
    is_unlabelled = labels.codes < 0
    return np.where(is_unlabelled, -1, half)


def sample_of(people: np.ndarray, labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Up to `most` of `people` at random, with both sides of the label, as AUC and R² need."""
    if len(people) <= most:
        return people
    own_labels = labels[people]
    extremes = people[[own_labels.argmin(), own_labels.argmax()]]
    rng = np.random.default_rng(seed)
    drawn = rng.choice(people, most - len(extremes), replace=False)
    return np.union1d(drawn, extremes)


def halves(amounts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """1 from the middle of the distinct amounts in `seen` up, and 0 below it."""
    distinct = np.unique(seen)
    middle = distinct[len(distinct) // 2] if len(distinct) else 0
    return 1 * (amounts >= middle)


def split_people(
    labels: Categories,
    given: Split | None,
    rng: np.random.Generator,
    originals: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """The rows of "train", "validation" and "test".

    A part that `given` lacks is drawn from its training rows, class by class. Only the test
    people of a given split may be without a label. With `originals`, as a `Dataset` has them, a
    copy goes where its original does, and outside training it counts once.
    """
    codes = strata(labels, given)
    nobody = np.zeros(0, np.intp)
    split = given or Split(np.arange(len(codes)), nobody, nobody)
    is_labelled = codes >= 0
    train = split.train[is_labelled[split.train]]
    validation = split.validation[is_labelled[split.validation]]
    if not len(train):
        raise InputError("`split` marks no labelled person as 'train'.")
    if originals is not None:
        _refuse_parted_copies(split, originals)

    parts = {
        "train": without_copies(train, originals),
        "validation": validation,
        "test": split.test,
    }
    drawn = [name for name, rows in parts.items() if not len(rows)]
    parts |= _draw(parts["train"], codes, drawn, rng)
    if originals is not None:
        trained_originals = originals[parts["train"]]
        follows_original = np.isin(originals[train], trained_originals)
        parts["train"] = train[follows_original]

    for name in ("train", "validation"):
        if len(np.unique(codes[parts[name]])) < 2:
            needed = "both low and high amounts" if labels.is_continuous else "at least two classes"
            fix = "Label at least 3 people of each." if given is None else "Check `split`."
            raise InputError(f"The {name} split needs labelled people of {needed}. {fix}")
    _tell_of_split(labels, codes, parts, drawn if given else None)
    return parts


def without_copies(rows: np.ndarray, originals: np.ndarray | None) -> np.ndarray:
    """The first of the `rows` for each original."""
    if originals is None:
        return rows
    _, firsts = np.unique(originals[rows], return_index=True)
    return np.sort(rows[firsts])


def _draw(
    train: np.ndarray, codes: np.ndarray, names: list[str], rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """A share of each class for each of the parts `names`, and the rest as "train"."""
    own_codes = codes[train]
    by_class = []
    for code in np.unique(own_codes):
        members = train[own_codes == code]
        by_class.append(rng.permutation(members))
    parts = {"train": train}
    for place, name in enumerate(names):
        taken = []
        for rows in by_class:
            count = round(HELD_OUT_SHARE * len(rows))
            start = place * count
            taken.append(rows[start : start + count])
        parts[name] = np.sort(np.concatenate(taken))
        parts["train"] = np.setdiff1d(parts["train"], parts[name])
    return parts


def _tell_of_split(
    labels: Categories, codes: np.ndarray, parts: dict[str, np.ndarray], added: list[str] | None
) -> None:
    """`added` are the parts that were drawn for a given split; None if none was given."""
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in parts.items())
    at_random = "at random" if labels.is_continuous else "at random by class"
    how = at_random if added is None else "by `split`"
    notices.note(f"Split {how}: {sizes}.")
    if added:
        notices.note(f"Drew the {' and '.join(added)} people from those marked 'train'.")
    all_codes = np.arange(codes.max() + 1)
    unseen = np.setdiff1d(all_codes, codes[parts["train"]])
    if len(unseen):
        names = listed(labels.names[code] for code in unseen)
        notices.note(f"No training person has the label {names}, so it cannot be learned.")


def _refuse_parted_copies(split: Split, originals: np.ndarray) -> None:
    held_out = np.concatenate([split.validation, split.test])
    is_copy = np.isin(originals[held_out], originals[split.train])
    count = np.count_nonzero(is_copy)
    if count:
        raise InputError(
            f"`split` holds out {count:,} rows that are copies of training rows, on which any "
            "model would look right. Split the people before you copy any, or leave out `split`."
        )
