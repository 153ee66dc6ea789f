"""Bringing the model.json of an earlier format up to today's. The weights need no change.

Four things that only old models do stay where they are run: format 1's graph of nearest
neighbours (`models/trained.py`) and its reading of periods (`files/people/schema.py`), and format
2's layer of stored people (`models/peer_layer.py`) and coordinates for links
(`training/networks/peer.py`).
"""

from copy import deepcopy
from typing import Any

Manifest = dict[str, Any]


def migrate(manifest: Manifest) -> Manifest:
    manifest = deepcopy(manifest)
    for step in (_from_format_1, _from_format_2, _from_format_3)[manifest["format_version"] - 1 :]:
        manifest = step(manifest)
    return manifest


def _from_format_1(manifest: Manifest) -> Manifest:
    """Format 1 held only networks, with no calibration and no threshold."""
    return manifest | {"calibration": {"factor": 1.0, "offset": 0.0}, "decision": None}


def _from_format_2(manifest: Manifest) -> Manifest:
    """Format 2 had one layout for networks and another for tables. Format 3 joins them."""
    task, kind = {
        "node": ("classification", "probabilities"),
        "regression": ("regression", "score"),
        "link": ("links", "embedding"),
    }[manifest["task"]]
    absent: Manifest = {
        "calibration": None,
        "given": [],
        "takes_probabilities": False,
        "scorecard": None,
    }
    if task == "links" and (backbone := manifest["backbone"])["name"] == "peer":
        manifest = manifest | {"backbone": backbone | {"fields": backbone["fields"] | {"peers": 0}}}
    for holder in (manifest["inputs"], (manifest.get("layer") or {}).get("likeness", {})):
        for column in (holder.get("encoder") or {"columns": []})["columns"]:
            order = {True: "day-first", False: "month-first"}.get(column.pop("day_first", ""))
            column.update(convention=order, missing=[], usual=[])
    return absent | manifest | {"task": task, "kind": kind, "peer_layer": manifest.get("layer")}


def _from_format_3(manifest: Manifest) -> Manifest:
    """Format 3 had a scorecard only as a layer, with no cap."""
    old = manifest.pop("scorecard")
    return manifest | {"card": None, "fair_layer": old and _uncapped_layer(old)}


def _uncapped_layer(old: Manifest) -> Manifest:
    columns = old["columns"]
    # The given score's curve had a column for each class. They differed only by a constant.
    first_row = old["score"]["y"][0]
    score = {"x": old["score"]["x"], "y": [row[0] for row in old["score"]["y"]]}
    result = old["result"] and {
        "x": old["result"]["x"],
        "y": [row[0] for row in old["result"]["y"]],
    }
    card = {
        "columns": [
            {key: each[key] for key in ("name", "knots", "categories")} for each in columns
        ],
        "points": [each["points"] for each in columns],
        "base": [points - first_row[0] for points in first_row],
        "result": result,
    }
    usual = {
        "profile": old["profile"],
        "expected": [each["expected"] for each in columns],
        "trends": [each["trend"] for each in columns],
        "thresholds": [],
        "shares": [],
    }
    return {
        "card": card,
        "score": score,
        "cap": None,
        "usual": usual,
        "score_column": old["score_column"],
    }
