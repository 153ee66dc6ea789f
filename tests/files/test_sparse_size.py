import pytest
import scipy.sparse as sp

from redress_jax import InputError
from redress_jax.files.tables.arrays import as_array


def test_a_huge_sparse_matrix_is_refused_before_it_is_made_dense():
    with pytest.raises(InputError, match="labels"):
        as_array("`labels`", sp.eye_array(10**6, format="csr"))
