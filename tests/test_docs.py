"""The programs that the docs show run on made-up data, and the links lead somewhere."""

import re
import shlex
import sys
import tomllib
from functools import partial
from pathlib import Path

import jax
import jraph
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import redress_jax as rj
from generated_people import COLUMNS, EDGES, EMBEDDING, FEATURES, PEOPLE, SCORES, SIZE
from redress_jax.benchmark import datasets, options, paper
from redress_jax.benchmark.generated import generate
from redress_jax.cli.main import main
from redress_jax.training import methods

pytestmark = [
    pytest.mark.usefixtures("brief_training"),
    pytest.mark.filterwarnings("ignore:The validation set is too small"),
]

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# What is deliberately not run, by a pattern for its start, with the reason.
NOT_RUN = {
    r"python3 -m venv|pip install": "They install the package, as .ci/run does.",
    r"python experiments/": "The measurements take minutes to hours, and most need real data.",
    r"redress-jax train \.\.\.": "It needs several processes, as in training/test_devices.py.",
    r"CREATE|SELECT|WITH": "documented_sql.py runs these queries beside `predict`.",
}
# The guide counts the people of Adult, and the made-up file has fewer.
SMALLER = {"14000": str(SIZE), "27000": str(2 * SIZE)}

PAIRS = pd.DataFrame(PEOPLE.person.to_numpy()[EDGES], columns=["source", "target"])
SEX = np.resize(["female", "male"], SIZE)
GRAPH = partial(generate, SIZE, len(EDGES))

PARTS = """
import flax.linen as nn

class Mine(nn.Module):
    outputs: int

    @nn.compact
    def __call__(self, graph, training):
        return nn.Dense(self.outputs)(graph.nodes)

def pull(outputs, oracle, key):
    return ((outputs[:, None] - outputs[oracle.peers()[0]]) ** 2).mean()
"""


def programs(page):
    """The language and text of each block that is not output, with a shell's lines one by one."""
    for language, text in BLOCK.findall(PAGES[page].read_text("utf-8")):
        texts = text.replace("\\\n", " ").splitlines() if language == "sh" else [text]
        for each in texts:
            if language != "text" and not any(re.match(start, each) for start in NOT_RUN):
                yield language, each


def write_files():
    """Every file that a page reads without having written it."""
    scores = pd.DataFrame({"person": PEOPLE.person, "score": SCORES})
    for name in ("people.csv", "new.csv"):
        PEOPLE.to_csv(name, index=False)
    for name in ("scores.csv", "new_scores.csv"):
        scores.to_csv(name, index=False)
    PAIRS.to_csv("edges.txt", sep=" ", index=False, header=False)
    PAIRS.assign(sent=np.arange(len(PAIRS))).to_csv("messages.csv", index=False)
    plays = pd.DataFrame({"user": EDGES[:, 0], "song": EDGES[:, 1] % 60})
    plays.to_csv("plays.csv", index=False)

    data = GRAPH()
    arrays = {key: getattr(data.adjacency, key) for key in ("data", "indices", "indptr", "shape")}
    adjacency = {f"adj_{key}": array for key, array in arrays.items()}
    np.savez("mine.npz", attr_matrix=data.features, labels=data.labels, **adjacency)
    Path("parts.py").write_text(PARTS)

    # Adult has 15 columns without a header, of which the tenth is the sex and the last the label.
    rng = np.random.default_rng(0)
    adult = pd.DataFrame(rng.integers(0, 50, (3 * SIZE, 15)))
    adult[[1, 3, 5, 6, 7, 8, 13]] = rng.choice(["a", "b", "c"], (len(adult), 7))
    adult[9] = rng.choice(["Female", "Male"], len(adult))
    adult[14] = np.where(adult[0] + adult[4] + adult[2] > 85, ">50K", "<=50K")
    adult.to_csv("adult.data", index=False, header=False)


def given_names():
    """What the Python blocks take the reader to have already."""
    own = {}
    exec(PARTS, own)
    features = GRAPH().graph.nodes
    small = jraph.GraphsTuple(
        features[:20], None, *EDGES[:50].T % 20, None, np.array([20]), np.array([50])
    )
    people = PEOPLE.assign(sex=SEX)
    return {
        "rj": rj,
        "HistGradientBoostingClassifier": HistGradientBoostingClassifier,
        "X": PEOPLE[COLUMNS],
        "y": PEOPLE.repaid,
        "sex": SEX,
        "newcomers": PEOPLE[COLUMNS],
        "people": people.set_index("person"),
        "new_people": people,
        "edges": PAIRS,
        "new_edges": PAIRS,
        "graphs": [small, small],
        "features": FEATURES,
        "scores": SCORES,
        "embeddings": EMBEDDING,
        "Mine": own["Mine"],
        "pull": own["pull"],
    }


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A folder of made-up files, with one small graph for every dataset and very few epochs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(methods, "LIMITS", methods.EpochLimits(vanilla=20, patience=20, fair=20))
    monkeypatch.setattr(paper, "schedule", lambda *_: None)
    monkeypatch.setattr(options, "DEFAULT_SCHEDULE", paper.Schedule(10.0, 20, 10))
    for name in datasets.DATASETS:
        monkeypatch.setitem(datasets.DATASETS, name, datasets.Entry("node", GRAPH))
    write_files()
    with jax.numpy_rank_promotion("allow"):
        yield
    sys.modules.pop("parts", None)


@pytest.mark.parametrize("page", [page for page in PAGES if any(programs(page))])
def test_the_programs_of_a_page_run(page, workplace):
    names, variables = given_names(), {}
    if page == "train.md":
        names["people"] = PEOPLE
    for language, text in programs(page):
        if language == "python":
            exec(re.sub("|".join(SMALLER), lambda size: SMALLER[size[0]], text), names)
        elif assignment := re.fullmatch(r'(\w+)="(.*)"', text):
            variables[assignment[1]] = assignment[2]
        else:
            line = re.sub(r"\$(\w+)", lambda name: variables[name[1]], text)
            command, *arguments = shlex.split(line, comments=True)
            assert (language, command) == ("sh", "redress-jax"), "Run it, or add it to NOT_RUN."
            with pytest.raises(SystemExit) as stop:
                main(arguments)
            assert stop.value.code == 0, text

    if page == "api.md":
        state = names["state"]
        found = names["measure"](state.best_params, names["oracle"])
        assert state.best_update > 0 and found["fairness"] == state.best_fairness
        assert found["utility"] >= state.reference_utility - 0.01
        assert np.isfinite(names["losses"]).all()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_their_anchors_lead_somewhere():
    broken = []
    for page in [*PAGES.values(), ROOT / "CHANGELOG.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_reference_lists_the_public_names():
    cells = re.findall(r"^\| (`.*?) \|", PAGES["reference.md"].read_text("utf-8"), re.MULTILINE)
    assert sorted(re.findall(r"`(\w+)`", " ".join(cells))) == sorted(rj.__all__)


def test_the_architecture_has_the_packages_in_the_order_of_the_import_contract():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    cells = re.findall(r"^\| (`.*?) \|", PAGES["architecture.md"].read_text("utf-8"), re.MULTILINE)
    assert [" | ".join(re.findall(r"`(\w+)[/.]", cell)) for cell in cells] == layers
