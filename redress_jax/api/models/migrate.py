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
    manifest = deepcopy(manifest)  # The steps change it in place.
    stored_format = manifest["format_version"]
    if stored_format <= 1:
        manifest = _from_format_1(manifest)
    if stored_format <= 2:
        manifest = _from_format_2(manifest)
    if stored_format <= 3:
        manifest = _from_format_3(manifest)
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
    if task == "links" and manifest["backbone"]["name"] == "peer":
        manifest["backbone"]["fields"]["peers"] = 0
    _update_encoder(manifest["inputs"].get("encoder"))
    layer = manifest.get("layer")
    if layer:
        _update_encoder(layer.get("likeness", {}).get("encoder"))
    return absent | manifest | {"task": task, "kind": kind, "peer_layer": layer}


def _update_encoder(encoder: Manifest | None) -> None:
    """Of a column's conventions, format 2 knew only whether its dates had the day first."""
    if not encoder:
        return
    orders = {True: "day-first", False: "month-first"}
    for column in encoder["columns"]:
        is_day_first = column.pop("day_first", None)
        column.update(convention=orders.get(is_day_first), missing=[], usual=[])


def _from_format_3(manifest: Manifest) -> Manifest:
    """Format 3 had a scorecard only as a layer, with no cap."""
    old = manifest.pop("scorecard")
    return manifest | {"card": None, "fair_layer": old and _uncapped_layer(old)}


def _uncapped_layer(old: Manifest) -> Manifest:
    columns = old["columns"]
    # The given score's curve had a column for each class. They differed only by a constant.
    first_row = old["score"]["y"][0]
    score = _first_curve(old["score"])
    result = old["result"] and _first_curve(old["result"])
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


def _first_curve(curves: Manifest) -> Manifest:
    return {"x": curves["x"], "y": [row[0] for row in curves["y"]]}
