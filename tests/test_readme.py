import re
from pathlib import Path

import redress_jax as rj

ROOT = Path(__file__).parent.parent


def test_the_flax_example_runs_and_makes_the_model_fairer():
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[
        1
    ]
    names = {}
    exec(example, names)
    model, features, oracle = names["model"], names["features"], names["oracle"]
    plain = {}
    exec(example.replace("rj.fairness_loss", "0 * rj.fairness_loss"), plain)
    fair, unfair = (
        rj.ndcg(model.apply(run["params"], features), oracle).mean() for run in (names, plain)
    )
    assert fair > unfair + 0.01


def test_links_between_docs_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
