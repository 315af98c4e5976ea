"""The race as JSON and as Markdown."""

from collections.abc import Iterator
from dataclasses import asdict
from statistics import median
from typing import Any

from benchmarks.harness.output import number, table, verdict
from benchmarks.harness.roster import ROSTER, WURK
from benchmarks.race.standings import Results, Standing, standings


def as_json(results: Results, versions: dict[str, str], setting: str) -> dict[str, Any]:
    return {
        "setting": setting,
        "contestants": {
            name: {"version": version, "crash": ROSTER[name].crash}
            for name, version in versions.items()
        },
        "standings": [
            {**asdict(each), "rival": each.rival, "ratio": each.ratio, "met": each.met}
            for each in standings(results)
        ],
        "rows": {
            row: {name: asdict(entry) for name, entry in entries.items()}
            for row, entries in results.items()
        },
    }


def goals(results: Results) -> str:
    header = ["work", "unit", WURK.title, "best rival", "times better", "goal", "verdict"]
    return table(header, (_goal_line(each) for each in standings(results) if each.rival))


def as_markdown(results: Results, versions: dict[str, str], setting: str) -> str:
    queues = [ROSTER[name] for name in versions if ROSTER[name].kind != "yardstick"]
    figures = (
        [each.goal.title, each.goal.unit, *(_cell(each, queue.name) for queue in queues)]
        for each in standings(results)
        if each.goal.against == "python"
    )
    crashes = ([queue.title, versions[queue.name], queue.crash] for queue in queues)
    return "\n\n".join(
        [
            f"{setting}. Medians, ± half the range.",
            "## Goals",
            goals(results),
            "## Every contestant",
            table(["work", "unit", *(queue.title for queue in queues)], figures),
            "\n".join([*_floors(results), *_notes(results)]),
            "## Running jobs when a worker is killed",
            table(["queue", "version", "with the settings raced"], crashes),
        ]
    )


def _goal_line(standing: Standing) -> list[str]:
    return [
        standing.goal.title,
        standing.goal.unit,
        _cell(standing, WURK.name),
        f"{_cell(standing, standing.rival)} ({ROSTER[standing.rival].title})",
        f"{standing.ratio:.2f}" if standing.ratio else "-",
        f"{standing.goal.times:.2g}",
        verdict(standing.met),
    ]


def _cell(standing: Standing, name: str) -> str:
    score = standing.scores.get(name)
    return f"{number(score.median)} ±{score.spread:.0%}" if score else "-"


def _floors(results: Results) -> Iterator[str]:
    for each in standings(results):
        if "floor" in each.scores and each.rival and each.goal.times < 1:
            times = each.scores["floor"].median / each.scores[each.rival].median
            yield (
                f"- {each.goal.title}, for {ROSTER['floor'].title}: {_cell(each, 'floor')} "
                f"{each.goal.unit}, {times:.2f} times that of {ROSTER[each.rival].title}."
            )


def _notes(results: Results) -> Iterator[str]:
    for row, entries in results.items():
        runs = [run for entry in entries.values() for run in entry.runs]
        if added := [run["added_ms"] for run in runs if "added_ms" in run]:
            yield f"- `{row}`: the proxy added {number(median(added))} ms to a lone PING."
        for name, entry in entries.items():
            who = f"- `{row}`, {ROSTER[name].title}"
            if entry.cannot:
                yield f"{who} sits out: {entry.cannot}."
            elif entry.error:
                yield f"{who} **failed**: {entry.error.splitlines()[0]}."
            elif any(run.get("unfinished") for run in entry.runs):
                done, left, start = (
                    median(run[figure] for run in entry.runs)
                    for figure in ("jobs", "unfinished", "start_ms")
                )
                yield (
                    f"{who} reached the time cap, and is timed on {done:,.0f} of "
                    f"{done + left:,.0f} jobs. Its first came after {start:,.0f} ms."
                )
