"""The findings that a pipeline can stop on. The command reads this before it loads JAX."""

from collections.abc import Collection, Iterable

from redress_jax.common.checks import check_choice
from redress_jax.errors import InputError

# Each finding, and the keywords that an audit needs in order to find it.
FINDINGS: dict[str, tuple[str, ...]] = {
    "disadvantaged": ("group",),
    "adverse_impact": ("group",),
    "gap_widened": ("group", "before"),
    "utility_lost": ("label", "before"),
    "less_fair": ("before",),
    "inconsistent": (),
    "not_comparable": ("group",),
    "proxy": ("group",),
    "fragile": (),
}
NEED_DIRECTION = ("disadvantaged", "adverse_impact")


def checked_findings(texts: Iterable[str], given: Collection[str]) -> list[str]:
    """The findings that `texts` name, with commas between them, for a run with keywords `given`."""
    parts = [part.strip().replace("-", "_") for text in texts for part in text.split(",")]
    if "uses_group" in parts:
        raise InputError(
            "`fail_on=uses_group` could never fail on a file of scores. In Python, pass the model "
            "itself to redress_jax.audit, and read the findings of its summary."
        )
    names = [check_choice("fail_on", part, FINDINGS) for part in parts]
    for name in names:
        missing = [f"`{keyword}`" for keyword in FINDINGS[name] if keyword not in given]
        if missing:
            raise InputError(f"`fail_on={name}` could never fail without {' and '.join(missing)}.")
    return names
