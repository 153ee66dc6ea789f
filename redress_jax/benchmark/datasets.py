"""The named datasets, and users' files in their layouts."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from redress_jax.benchmark.download import Remote, fetch, find_local
from redress_jax.benchmark.generated import generate
from redress_jax.benchmark.graph_files import BenchmarkGraph, read_mat, read_npz, read_pair_lists
from redress_jax.errors import InputError

_HOST = "https://raw.githubusercontent.com"
_BENCHMARK = f"{_HOST}/shchur/gnn-benchmark/1e72912a0810cdf27ae54fd589a3b43358a2b161/data/npz"
_AUTHORS = f"{_HOST}/yushundong/REDRESS/2c59a68c8c6de0dbc392b028ba17a7965fca0b3f"
_NODE = f"{_AUTHORS}/node%20classification/data"
_LINK = f"{_AUTHORS}/link%20prediction/data"

CHECKSUMS = {
    "citeseer.npz": "sha256:280278b21b434c047922e8389518861416fb3ad39389c27865ff0e6bbb0aaab7",
    "cora.npz": "sha256:068e22d90c3849b4057dfb05851741428992af058efcd4e7ebb4186f3d581de2",
    "ms_academic_cs.npz": "sha256:933c745734e78908c7eb77172a673fee0503f30e26e5a99b36814d88534c42e3",
    "ms_academic_phy.npz": "sha256:e4d68468eba5fb8f6b280ffd406bd53e6e4295ba1dd2967d6fe99b978e4b3375",
    "BlogCatalog.mat": "sha256:886e1d8dec043588247ef7188fe6459f2ba657b6b9211d73f255d28b42f06b0c",
    "Flickr.mat": "sha256:1493f3f261395b232dd37845beae9215c0abccc9d63902a3cc0af7fd4f0972cd",
    "facebook.edge": "sha256:1b1d9793fb1705660d26640d5571975da2634d153d28ddfe5d73612b6b8601e7",
    "facebook.node": "sha256:847d62fd769c303572feb0d8424a34000d010b553b19490e340bf1a27f2b44e8",
    "ACM.mat": "git-blob:aa5b89d00325ecffb4885938e2c51798eed7331f",
}


class Entry(NamedTuple):
    task: str  # the usual one
    read: Callable[..., BenchmarkGraph]
    folder_url: str = ""
    files: tuple[str, ...] = ()

    def remotes(self) -> list[Remote]:
        return [Remote(name, self.folder_url, CHECKSUMS[name]) for name in self.files]


DATASETS = {
    "generated": Entry("node", generate),
    "acm": Entry("node", read_mat, _NODE, ("ACM.mat",)),
    "cs": Entry("node", read_npz, _BENCHMARK, ("ms_academic_cs.npz",)),
    "phy": Entry("node", read_npz, _BENCHMARK, ("ms_academic_phy.npz",)),
    "cora": Entry("node", read_npz, _BENCHMARK, ("cora.npz",)),
    "citeseer": Entry("node", read_npz, _BENCHMARK, ("citeseer.npz",)),
    "blogcatalog": Entry("link", read_mat, _LINK, ("BlogCatalog.mat",)),
    "flickr": Entry("link", read_mat, _LINK, ("Flickr.mat",)),
    "facebook": Entry("link", read_pair_lists, _LINK, ("facebook.edge", "facebook.node")),
}


def is_local(name: str, data_dir: Path | None = None) -> bool:
    return all(find_local(remote, data_dir) for remote in DATASETS[name].remotes())


def load_dataset(
    dataset: str | os.PathLike[str], *, data_dir: str | os.PathLike[str] | None = None
) -> BenchmarkGraph:
    """A built-in graph by name, or a file in the layout of their .npz or .mat files.

    A built-in one is looked for in `data_dir`, REDRESS_DATA and the cache, and else downloaded.
    The result has `graph` (a GraphsTuple) and `labels`; and `features` and `adjacency` for SciPy.
    """
    if isinstance(dataset, str) and dataset.lower() in DATASETS:
        entry = DATASETS[dataset.lower()]
        folder = None if data_dir is None else Path(data_dir)
        data = entry.read(*(fetch(remote, folder) for remote in entry.remotes()))
        return replace(data, name=dataset.lower(), usual_task=entry.task)
    path = Path(dataset if isinstance(dataset, str | os.PathLike) else "")
    read = {".npz": read_npz, ".mat": read_mat}.get(path.suffix.lower())
    if read is None or not path.is_file():
        raise InputError(
            f"`dataset` must be one of {', '.join(DATASETS)}, or an .npz or .mat file that exists, "
            f"not {str(dataset)[:200]!r}."
        )
    data = read(path)
    return replace(data, name=path.name, usual_task="link" if data.labels is None else "node")
