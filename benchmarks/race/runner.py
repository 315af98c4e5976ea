"""Runs the race: row by row, and within a row in rounds, so that noise falls on all alike."""

import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from benchmarks.harness import trials
from benchmarks.harness.output import number
from benchmarks.harness.roster import WURK, Contestant, RunError
from benchmarks.harness.stage import Stage
from benchmarks.race.rows import ROWS, Row


@dataclass
class Entry:
    """One contestant in one row."""

    runs: list[trials.Figures] = field(default_factory=list)
    cannot: str = ""
    error: str = ""


def install(contestants: Sequence[Contestant]) -> dict[str, str]:
    """Returns the version of each that is ready, and reports the rest."""
    # First, because the yardstick shares this environment.
    WURK.prepare()
    versions = {}
    with ThreadPoolExecutor(4) as pool:
        for contestant, version in [(each, pool.submit(each.prepare)) for each in contestants]:
            try:
                versions[contestant.name] = version.result()
            except RunError as error:
                print(f"{contestant.title} is left out: {error}", file=sys.stderr)
    return versions


def run_row(
    name: str, contestants: Sequence[Contestant], rounds: int, scale: float
) -> dict[str, Entry]:
    row = ROWS[name]
    admitted = [each for each in contestants if row.admits(each)]
    entries = {each.name: Entry(cannot=each.cannot.get(name, "")) for each in admitted}
    backlogs: dict[str, bytes] = {}
    for turn in range(rounds):
        first = turn * len(admitted) // rounds
        for contestant in admitted[first:] + admitted[:first]:
            entry = entries[contestant.name]
            if entry.cannot or entry.error:
                continue
            try:
                entry.runs.append(_run(row, contestant, scale, backlogs))
                outcome = f"{number(entry.runs[-1][row.goals[0].figure])} {row.goals[0].unit}"
            except RunError as error:
                entry.error, outcome = str(error), f"failed: {error}"
            print(f"{name} {turn + 1}/{rounds} {contestant.title}: {outcome}", file=sys.stderr)
    return entries


def _run(
    row: Row, contestant: Contestant, scale: float, backlogs: dict[str, bytes]
) -> trials.Figures:
    plan = row.plan_for(contestant, scale)
    if not row.trial and contestant.name not in backlogs:
        backlogs[contestant.name] = trials.backlog(contestant, plan)
    with Stage(contestant, plan, backlogs.get(contestant.name, b"")) as stage:
        link = {}
        if row.added_round_trip:
            link["added_ms"] = stage.slow_down(row.added_round_trip) * 1000
        figures = row.trial(stage) if row.trial else trials.drain(stage, row.cap(scale))
        if logged := stage.logged():
            print(f"{contestant.title} logged: {logged}", file=sys.stderr)
        return figures | link
