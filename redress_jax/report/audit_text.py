"""An audit's answers, in the order in which the page's first screen and the terminal give them."""

from typing import NamedTuple

from redress_jax.analysis.findings import Findings
from redress_jax.report import headline, verdict
from redress_jax.report.cautions import audit_warnings
from redress_jax.report.roster import Roster
from redress_jax.report.verdict import Statement


class Answer(NamedTuple):
    topic: str
    statements: list[Statement]
    is_alarm: bool = False


def answers(findings: Findings, before_name: str) -> list[Answer]:
    after, alarms = findings.after, headline.alarms(findings)
    found = [Answer(topic, [statement], True) for topic, statement in alarms.items()]
    consistency = verdict.consistency_statement(after)
    certainty = verdict.robustness_statement(findings)
    found.append(Answer("Similar people", [consistency._replace(certainty=certainty)]))
    if change := verdict.change_statement(findings, before_name):
        found.append(Answer("Change", [change]))
    columns = [group for group in after.groups if not group.is_intersection]
    if "Groups apart" in alarms:
        columns = [group for group in columns if group.obstacle != "no_overlap"]
    on_groups = [headline.no_disadvantage(findings), *headline.obstacles(findings, columns)]
    if statements := [statement for statement in on_groups if statement]:
        found.append(
            Answer(
                "Other groups" if {"Groups", "Groups apart"} & set(alarms) else "Groups", statements
            )
        )
    if "Usefulness" not in alarms:
        found.append(Answer("Usefulness", [Statement("", [verdict.usefulness(after)])]))
    return found


def in_words(findings: Findings, roster: Roster, before_name: str) -> str:
    """What printing a result gives."""
    lines: list[str] = []
    for answer in answers(findings, before_name):
        lines += map(str, answer.statements)
        lines += verdict.flip_statements(findings) if answer.topic == "Change" else []
    pool = verdict.pool_statement(findings.peers)
    lines += [
        f"{pool} Similarity is by {roster.similarity.description}.",
        verdict.decision_statement(findings.after) or "",
        *(f"Warning: {text}" for text in audit_warnings(findings, roster)),
    ]
    return "\n".join(filter(None, lines))
