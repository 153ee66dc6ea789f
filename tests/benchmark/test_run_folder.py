import pytest

from redress_jax.errors import InputError
from redress_jax.report.run_folder import RunFolder


@pytest.mark.parametrize("name", ["results.json", "table.md", "trade-offs.pdf"])
def test_a_run_refuses_the_users_own_file(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=f"{name}, which no earlier run wrote"):
        RunFolder(tmp_path, None, [1.0], [])
