"""The race as an SVG: one panel of bars for each row that is measured in jobs a second."""

import math
from collections.abc import Iterator
from html import escape

from benchmarks.harness.output import number
from benchmarks.harness.roster import ROSTER, WURK
from benchmarks.race.standings import Results, Standing, standings

COLUMNS, PANEL_WIDTH, LINE, LABEL_WIDTH, BAR_WIDTH = 3, 320, 17, 85, 170


def as_svg(results: Results) -> str:
    panels = [
        each
        for each in standings(results)
        if each.goal.higher_is_better and each.goal.against == "python" and each.scores
    ]
    panel_height = LINE * (2.5 + max((len(each.scores) for each in panels), default=0))
    width = PANEL_WIDTH * min(COLUMNS, len(panels)) + 20
    height = panel_height * math.ceil(len(panels) / COLUMNS) + 30
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="sans-serif" font-size="12" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        '<text x="10" y="20">Jobs a second, one process. Longer is better.</text>',
    ]
    for place, standing in enumerate(panels):
        down, across = divmod(place, COLUMNS)
        shift = f"translate({10 + across * PANEL_WIDTH} {50 + down * panel_height})"
        parts += [f'<g transform="{shift}">', *_panel(standing), "</g>"]
    return "\n".join([*parts, "</svg>"])


def _panel(standing: Standing) -> Iterator[str]:
    yield f'<text font-weight="bold">{escape(standing.goal.title)}</text>'
    scores = {name: score for name, score in standing.scores.items() if name != "floor"}
    longest = max(score.median for score in scores.values())
    for line, (name, score) in enumerate(scores.items(), start=1):
        y, length = line * LINE + 2, BAR_WIDTH * score.median / longest
        colour = "#0b6bcb" if name == WURK.name else "#a9b1ba"
        yield (
            f'<text y="{y}">{escape(ROSTER[name].title)}</text>'
            f'<rect x="{LABEL_WIDTH}" y="{y - 10}" width="{length:.1f}" height="12"'
            f' fill="{colour}"/>'
            f'<text x="{LABEL_WIDTH + length + 4:.1f}" y="{y}">{number(score.median)}</text>'
        )
