import pytest

from redress_jax.common import notices


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def notes():
    """The notes that a test has caused so far."""
    with notices.collecting() as told:
        yield told.notes
