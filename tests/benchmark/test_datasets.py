"""Named datasets. Downloads go only to a server that these tests start on loopback."""

import hashlib
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from redress_jax import InputError
from redress_jax.benchmark import datasets
from redress_jax.benchmark.download import Remote, fetch
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.graph_files import read_npz
from redress_jax.benchmark.protocol import PreparedDataset
from redress_jax.common.cache import cached_array

CONTENT = b"a graph" * 1000
CHECKSUM = f"sha256:{hashlib.sha256(CONTENT).hexdigest()}"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("REDRESS_DATA", raising=False)
    monkeypatch.setenv("REDRESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def remote(tmp_path, cache):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield Remote("graph.npz", f"http://127.0.0.1:{server.server_port}", CHECKSUM)
        server.shutdown()


def test_a_file_is_downloaded_once(tmp_path, cache, remote):
    (tmp_path / "graph.npz").write_bytes(CONTENT)
    assert fetch(remote) == cache / "graph.npz"
    (tmp_path / "graph.npz").unlink()
    assert fetch(remote).read_bytes() == CONTENT


def test_no_download_says_what_to_get_and_where_to_put_it(cache, remote):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        offline = remote._replace(folder_url=f"http://127.0.0.1:{unanswered.getsockname()[1]}")
        for target, cause in ((remote, "404"), (offline, "ConnectionError")):
            with pytest.raises(InputError) as error:
                fetch(target)
            assert all(
                part in str(error.value) for part in (cause, target.url, CHECKSUM, str(cache))
            )
    assert not list(cache.iterdir())


@pytest.mark.parametrize("served", [CONTENT[:-1], b"<html>Sign in</html>"], ids=["cut off", "page"])
def test_a_wrong_download_is_not_kept(tmp_path, cache, remote, served):
    (tmp_path / "graph.npz").write_bytes(served)
    with pytest.raises(InputError, match="checksum"):
        fetch(remote)
    assert not list(cache.iterdir())


def test_another_graph_under_a_built_in_name(tmp_path):
    np.savez(tmp_path / "cora.npz", labels=[0])
    with pytest.raises(InputError, match="checksum"):
        datasets.load_dataset("cora", data_dir=tmp_path)


def test_only_pickled_keys_that_are_needed_are_refused(tmp_path):
    matrix = sp.csr_array(np.triu(np.ones((3, 3))))
    parts = ("data", "indices", "indptr", "shape")
    arrays = {f"{name}_{part}": getattr(matrix, part) for name in ("adj", "attr") for part in parts}
    pickled = np.array([{}, {}, {}])
    np.savez(tmp_path / "fine.npz", **arrays, labels=[0, 1, 1], names=pickled)
    assert_array_equal(read_npz(tmp_path / "fine.npz").adjacency.toarray(), 1 - np.eye(3))
    np.savez(tmp_path / "bad.npz", **arrays, labels=pickled)
    with pytest.raises(InputError, match="unpickled"):
        read_npz(tmp_path / "bad.npz")


def test_acm_on_a_generated_file_of_its_layout(tmp_path, monkeypatch):
    data, path = generate(nodes=260, edges=700, features=230), tmp_path / "ACM.mat"
    stored = {"Network": data.adjacency, "Attributes": sp.csc_array(data.features)}
    scipy.io.savemat(path, {**stored, "Label": data.labels[:, None] + 1})
    blob = hashlib.sha1(b"blob %d\0" % path.stat().st_size + path.read_bytes())
    monkeypatch.setitem(datasets.CHECKSUMS, "ACM.mat", f"git-blob:{blob.hexdigest()}")
    source = PreparedDataset(datasets.load_dataset("acm", data_dir=tmp_path), "node")
    assert source.features.shape == (260, 200)
    assert_array_equal(source.dataset.labels, data.labels)
    assert (source.dataset.adjacency != data.adjacency).nnz == 0


def test_a_stale_or_damaged_cache_is_rebuilt(cache):
    assert cached_array("x", "one", lambda: np.array(1)) == 1
    assert cached_array("x", "one", lambda: np.array(2)) == 1
    assert cached_array("x", "two", lambda: np.array(3)) == 3
    (cache / "x.npz").write_bytes(b"PK\x03\x04 cut off")
    assert cached_array("x", "two", lambda: np.array(4)) == 4


@pytest.mark.parametrize(
    ("name", "shape", "edges"),
    [
        ("cs", (18_333, 6_805), 81_894),
        ("phy", (34_493, 8_415), 247_962),
        ("cora", (2_708, 1_433), 5_278),
        ("citeseer", (3_312, 3_703), 4_536),
        ("blogcatalog", (5_196, 8_189), 171_743),
        ("flickr", (7_575, 12_047), 239_738),
        ("facebook", (4_039, 1_406), 88_234),
    ],
)
def test_real_datasets_have_their_published_sizes(real_data, name, shape, edges):
    if not datasets.is_local(name, real_data):
        pytest.skip(f"{name} is not in REDRESS_DATA")
    data = datasets.load_dataset(name, data_dir=real_data)
    assert (data.features.shape, data.adjacency.nnz) == (shape, 2 * edges)
