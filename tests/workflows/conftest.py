import pytest

from redress_jax.learning import budget
from redress_jax.workflows.fitting import Settings

BRIEF = budget.Effort(vanilla_epochs=200, patience=20, fair_epochs=120)


@pytest.fixture(scope="module")
def brief_training():
    """`train` for a few epochs only."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget, "Effort", lambda: BRIEF)
        assert Settings().effort == BRIEF
        yield
