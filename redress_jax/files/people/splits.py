"""Which cases train a model, which steer it, and which test it."""

import numpy as np

from redress_jax import notices
from redress_jax.errors import InputError
from redress_jax.metrics.categories import Categories, Split
from redress_jax.words import listed

HELD_OUT_SHARE = 0.2  # of each class, for validation and again for the test


def strata(labels: Categories, given: Split | None) -> np.ndarray:
    """What every part needs some of: each class, or the lower and the higher amounts."""
    if not labels.is_continuous:
        return labels.codes
    seen = labels.codes if given is None else np.delete(labels.codes, given.test)
    return np.where(labels.codes < 0, -1, halves(labels.codes, seen[seen >= 0]))


def sample_of(people: np.ndarray, labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Up to `most` of `people` at random, with both sides of the label, as AUC and R² need."""
    if len(people) <= most:
        return people
    extremes = people[[labels[people].argmin(), labels[people].argmax()]]
    return np.union1d(np.random.default_rng(seed).choice(people, most - 2, replace=False), extremes)


def halves(amounts: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """1 from the middle of the distinct amounts in `seen` up, and 0 below it."""
    distinct = np.unique(seen)
    return 1 * (amounts >= (distinct[len(distinct) // 2] if len(distinct) else 0))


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
    codes, nobody = strata(labels, given), np.zeros(0, np.intp)
    split = given or Split(np.arange(len(codes)), nobody, nobody)
    train, validation = (rows[codes[rows] >= 0] for rows in (split.train, split.validation))
    if not len(train):
        raise InputError("`split` marks no labelled person as 'train'.")
    all_train = train
    if originals is not None:
        _refuse_parted_copies(split, originals)
        train = np.sort(train[np.unique(originals[train], return_index=True)[1]])
    parts = {"train": train, "validation": validation, "test": split.test}
    drawn = [name for name, rows in parts.items() if not len(rows)]
    by_class = [rng.permutation(train[codes[train] == code]) for code in np.unique(codes[train])]
    for place, name in enumerate(drawn):
        counts = [round(HELD_OUT_SHARE * len(rows)) for rows in by_class]
        taken = [rows[place * n :][:n] for rows, n in zip(by_class, counts, strict=True)]
        parts[name] = np.sort(np.concatenate(taken))
        parts["train"] = np.setdiff1d(parts["train"], parts[name])
    if originals is not None:
        parts["train"] = all_train[np.isin(originals[all_train], originals[parts["train"]])]

    for name in ("train", "validation"):
        if len(np.unique(codes[parts[name]])) < 2:
            raise InputError(
                f"The {name} split needs labelled people of "
                + (
                    "both low and high amounts. "
                    if labels.is_continuous
                    else "at least two classes. "
                )
                + ("Label at least 3 people of each." if given is None else "Check `split`.")
            )
    sizes = ", ".join(f"{len(rows):,} {name}" for name, rows in parts.items())
    how = "at random" if labels.is_continuous else "at random by class"
    notices.note(f"Split {how if given is None else 'by `split`'}: {sizes}.")
    if given is not None and drawn:
        notices.note(f"Drew the {' and '.join(drawn)} people from those marked 'train'.")
    if unseen := np.setdiff1d(np.arange(codes.max() + 1), codes[parts["train"]]).tolist():
        names = listed(labels.names[code] for code in unseen)
        notices.note(f"No training person has the label {names}, so it cannot be learned.")
    return parts


def _refuse_parted_copies(split: Split, originals: np.ndarray) -> None:
    held_out = np.concatenate([split.validation, split.test])
    count = np.count_nonzero(np.isin(originals[held_out], originals[split.train]))
    if count:
        raise InputError(
            f"`split` holds out {count:,} rows that are copies of training rows, on which any "
            "model would look right. Split the people before you copy any, or leave out `split`."
        )
