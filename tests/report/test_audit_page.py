import csv
import hashlib
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit, softmax

import redress_jax as rj
import reference
from generated_people import EDGES, EMBEDDING, FEATURES, LOGITS, PEOPLE, ROLES, SCORES, SIGNAL, SIZE
from redress_jax.api.audit_people import audit_people
from redress_jax.files.people.oracles import OracleOptions, build_similarity
from redress_jax.files.people.reading import read_dataset
from redress_jax.metrics.predictions import Predictions
from redress_jax.metrics.utility import UtilityFigures
from redress_jax.report.audit_page import PageOptions
from redress_jax.report.figures import Formatter
from redress_jax.report.sections import Section

SCRIPT = "<script>document.body.remove()</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.sections, self.links, self._texts = set(), [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        if tag == "section":
            self.sections.append(dict(attrs).get("id"))

    def handle_data(self, data):
        if self.lasttag != "style":
            self._texts.append(data)


def saved(result, folder):
    result.save(folder)
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """An audit whose ids, groups and column names look like markup and formulas."""
    people = PEOPLE.rename(columns={"age": "<script>age"}).assign(
        person="<script>" + PEOPLE.person,
        region=PEOPLE.region.replace({"north": SCRIPT, "south": "=1+1"}),
    )
    folder = tmp_path_factory.mktemp("report")
    rj.audit(SCORES, people, before=expit(SIGNAL), oracle="cosine", **ROLES).save(folder)
    return folder


def test_markup_and_formulas_stay_text(marked_up):
    page = Page((marked_up / "report.html").read_text(encoding="utf-8"))
    people = Page((marked_up / "people.html").read_text(encoding="utf-8"))
    assert "script" not in page.tags | people.tags and "<script>0" in people.text
    assert SCRIPT in page.text and "<script>age" in page.text and "=1+1" in page.text
    assert all(link.startswith(("#", "data:")) for link in page.links)
    with (marked_up / "nodes.csv").open() as file:
        assert {row["group"] for row in csv.DictReader(file)} == {SCRIPT, "'=1+1", "west"}


def in_chromium(folder, action, profile):
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        f"--user-data-dir={profile}",
        *(["--no-sandbox"] if os.name == "posix" and os.geteuid() == 0 else []),
    ]
    command = ["chromium", *flags, "--enable-logging=stderr", action]
    return subprocess.run(
        [*command, (folder / "report.html").as_uri()],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        check=True,
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_loads_in_chromium(marked_up, tmp_path):
    done = in_chromium(marked_up, "--dump-dom", tmp_path)
    page = Page(done.stdout)
    expected = (
        "verdict warnings figures groups all-figures groups-1 peers distribution method record"
    )
    assert " ".join(page.sections) == expected
    assert SCRIPT in page.text and "CONSOLE" not in done.stderr


def test_a_case_shows_the_closest_peer_and_how_they_differ():
    result = rj.audit(SCORES, PEOPLE, oracle="cosine", favourable="high", **ROLES)
    person, peer = int(result.cases.person[0]), int(result.cases.peer[0])
    similarity = reference.cosine(FEATURES)
    assert peer in reference.top(similarity, person, 10) and SCORES[peer] >= 0.5
    mark = "other group " * (PEOPLE.region[peer] != PEOPLE.region[person])
    column = PEOPLE.columns[np.abs(FEATURES[person] - FEATURES[peer]).argmax()]
    row = (
        f"Peer {peer:04} {mark}{similarity[person, peer]:.3f} {SCORES[peer]:.3f} favourable "
        f"{PEOPLE.region[peer]} {PEOPLE.repaid[peer]} "
        f"{column} {PEOPLE[column][person]:.4g} → {PEOPLE[column][peer]:.4g}"
    )
    assert row in Page(result.people_html).text


@pytest.mark.parametrize(
    ("outputs", "options", "first_figure"),
    [
        (np.column_stack([1 - SCORES, SCORES]), {}, "Peer-gap ratio"),
        (LOGITS, {"before": np.ones(SIZE)}, "Peer-gap ratio"),
        (
            SCORES,
            {"oracle": "jaccard", "edges": EDGES, "group": "g" + PEOPLE.person},
            "Peer-gap ratio",
        ),
        (softmax(EMBEDDING, axis=1), {"before": FEATURES, "label": None}, "NDCG@10"),
        (EMBEDDING, {}, "NDCG@10"),
        (np.ones(SIZE), {"before": SCORES}, "No verdict"),
    ],
)
def test_each_kind_of_output_leads_with_its_figure(outputs, options, first_figure, tmp_path):
    roles = {"label": PEOPLE.repaid, "group": PEOPLE.region, "oracle": "cosine"}
    text = saved(rj.audit(outputs, csr_array(FEATURES), **roles | options), tmp_path).text
    figures = [name for name in ("Peer-gap ratio", "NDCG@10", "No verdict") if name in text]
    assert min(figures, key=text.index) == first_figure
    assert not {"nan", "nan%", "inf", "None"} & set(text.split())


def test_a_subset_with_its_own_utility_and_section(tmp_path):
    people = read_dataset(FEATURES)
    predictions = Predictions(
        EMBEDDING, "embedding", utility=UtilityFigures("On test edges.", {"auc": 0.875})
    )
    section = Section(
        "Training", ["Stopped <early>."], b"<svg xmlns='http://www.w3.org/2000/svg'/>"
    )
    result = audit_people(
        people,
        build_similarity(people, OracleOptions("cosine")),
        predictions,
        among=np.arange(200, 300),
        page=PageOptions(sections=[section]),
    )
    whole = rj.audit(EMBEDDING, FEATURES, oracle="cosine").nodes
    assert result.summary["ndcg"] == pytest.approx(whole.ndcg[200:].mean())
    page = saved(result, tmp_path)
    for text in ("100 of the 300 people", "AUC is 87.5%", "Stopped <early>."):
        assert text in page.text
    assert any(link.startswith("data:image/svg+xml") for link in page.links)


@pytest.mark.parametrize(
    ("scores", "written"),
    [
        ([7000.1, 7000.2, 7000.4], "7,000.100"),
        ([1.25e-8, 2e-8, 9e-8], "1.25e-08"),
        ([640.0, 300.0, 850.0], "640"),
    ],
)
def test_scores_are_written_with_the_digits_that_matter(scores, written):
    summary = {"k": 10, "outputs": {"deviation": np.std(scores), "favourable": None}}
    assert Formatter(summary).score(scores[0]) == written


def test_the_page_names_its_date_settings_and_the_checksums_of_its_inputs(tmp_path):
    PEOPLE.to_csv(path := tmp_path / "people.csv", index=False)
    first, second = (
        Page(rj.audit(scores, path, threshold=0.25, **ROLES).html).text
        for scores in (SCORES, np.r_[0.5, SCORES[1:]])
    )
    assert f"nodes people.csv, SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()}" in first
    assert "threshold 0.25" in first and str(tmp_path) not in first
    assert re.search(rf"20\d\d-\d\d-\d\d, by redress-jax {rj.__version__}", first)
    assert (
        len(
            {
                re.search(r"outputs 300 in memory, with the checksum (\w+)", text)[1]
                for text in (first, second)
            }
        )
        == 2
    )


def test_the_report_and_the_summary_name_nobody_and_the_records_are_private(tmp_path):
    names = [f"Person{number}x" for number in range(SIZE)]
    people = PEOPLE.assign(person=names, street=[f"Lane{number % 100}x" for number in range(SIZE)])
    scores = dict(zip(names, SCORES, strict=True))
    rj.audit(scores, people, person=names[0], favourable="high", out=tmp_path, **ROLES)
    for path in tmp_path.iterdir():
        is_public = path.name in ("report.html", "summary.json")
        assert bool(re.search(r"(Person|Lane)\d+x", path.read_text("utf-8"))) != is_public
        assert is_public or os.name != "posix" or path.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_verdict_and_its_evidence_print_on_two_pages(tmp_path):
    people = PEOPLE.assign(sex=np.resize(["female", "male"], SIZE))
    docked = expit(LOGITS - 1.5 * (people.region == "west").to_numpy())
    options = ROLES | {"group": ["region", "sex"], "favourable": "high"}
    rj.audit(docked, people, before=SCORES, out=tmp_path, **options)
    in_chromium(tmp_path, f"--print-to-pdf={tmp_path / 'report.pdf'}", tmp_path / "profile")
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "report.pdf").read_bytes())) <= 2
