"""Lays out what `evaluate` found, for a terminal or a spreadsheet."""

from collections.abc import Iterator
from typing import Any

from serving.common.csv_output import print_row
from serving.common.errors import printable
from serving.evaluation import GROUPINGS, wilson_interval

_COLUMNS = ("model", "supervision", "by", "group", "count", "accuracy", "low", "high", "p_value")


def as_text(report: dict[str, Any]) -> str:
    lines = [headline(report)]
    if learned := report.get("trained_on"):
        lines.append(
            f"left out: {learned['count']} puzzles that were trained on, "
            f"with accuracy {learned['accuracy']:.1%}"
        )
    if report["warned"]:
        lines.append(f"{report['warned']} got a warning; the score command shows which")
    if report.get("failed"):
        lines.append(f"errors: {report['failed']}; the puzzles that they name are not counted")
    if other := report.get("against"):
        lines += [f"against {other['model']}: {headline(other)}", *_paired_lines(report)]
    for title in GROUPINGS:
        if report[f"by_{title}"]:
            lines += ["", *_table(report, title)]
    return "\n".join(map(printable, lines))


def headline(report: dict[str, Any]) -> str:
    low, high = report["interval"]
    return (
        f"accuracy {report['accuracy']:.1%} on {report['count']} puzzles (95% interval {low:.1%} "
        f"to {high:.1%}); supervision: {report['supervision'] or 'not recorded'}"
    )


def print_csv(report: dict[str, Any]) -> None:
    """Prints a row for each model and group, and one for the difference of two models."""
    print_row(_COLUMNS)
    for own in filter(None, [report, report.get("against")]):
        groups = [("all", "all", own)]
        groups += [(by, name, x) for by in GROUPINGS for name, x in own[f"by_{by}"].items()]
        if own.get("trained_on"):
            groups.append(("left out", "trained on", own["trained_on"]))
        for by, name, group in groups:
            figures = (group["accuracy"], *wilson_interval(group["accuracy"], group["count"]))
            rounded = [round(figure, 6) for figure in figures]
            print_row([own["model"], own["supervision"], by, name, group["count"], *rounded, None])
    if paired := report.get("paired"):
        rounded = [round(figure, 6) for figure in (paired["difference"], *paired["interval"])]
        print_row(["difference", None, "all", "all", report["count"], *rounded, paired["p_value"]])


def _paired_lines(report: dict[str, Any]) -> list[str]:
    paired = report["paired"]
    difference, low, high = (100 * x for x in (paired["difference"], *paired["interval"]))
    return [
        f"only {report['model']} is right on {paired['only_first']}, and only "
        f"{report['against']['model']} on {paired['only_second']}",
        f"difference {difference:+.1f} points (95% interval {low:+.1f} to {high:+.1f}); "
        f"p = {paired['p_value']:.2g} by McNemar's exact test",
    ]


def _table(report: dict[str, Any], title: str) -> Iterator[str]:
    groups, other = report[f"by_{title}"], report.get("against")
    width = max(map(len, [title, *groups]))
    yield f"{title:<{width}}  accuracy  puzzles" + ("  against" if other else "")
    for name, group in groups.items():
        line = f"{name:<{width}}  {group['accuracy']:>8.1%}  {group['count']:>7}"
        yield f"{line}  {other[f'by_{title}'][name]['accuracy']:>7.1%}" if other else line
