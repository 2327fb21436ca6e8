"""The comparison's outcomes, as Markdown."""

import math
from statistics import median

from contenders import Outcome
from workloads import Row

Outcomes = dict[str, list[Outcome]]  # By contender, with Greenroom first, and then by seed.


def header(titles: list[str]) -> str:
    columns = ["Workload", *titles, "Greenroom's lead over the fastest peer"]
    return f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}"


def line(name: str, row: Row, outcomes: Outcomes, cap: float) -> str:
    cells = [_cell(row, each, cap) for each in outcomes.values()]
    return f"| `{name}`: {row.title} | {' | '.join(cells)} | {_lead(row, outcomes, cap)} |"


def _figures(outcomes: list[Outcome]) -> list[float]:
    return [each for each in outcomes if not isinstance(each, str)]


def _cell(row: Row, outcomes: list[Outcome], cap: float) -> str:
    def text(value: float) -> str:
        return f"over {cap:g} s" if math.isinf(value) else f"{value:{',.0f' if row.is_rate else '.2f'}}"

    parts = []
    if figures := _figures(outcomes):
        low, high = min(figures), max(figures)
        parts.append(text(median(figures)) + (f" ({text(low)} to {text(high)})" if low < high else ""))
    for word in sorted({each for each in outcomes if isinstance(each, str)}):
        parts.append(f"{word} in {outcomes.count(word)} of {len(outcomes)}" if figures else word)
    return "; ".join(parts)


def _lead(row: Row, outcomes: Outcomes, cap: float) -> str:
    """The ratio of the medians, and the range of the ratios seed by seed. Above 1, Greenroom is faster."""

    def ratio(ours: float, theirs: float) -> tuple[float, str]:
        if row.is_rate:
            return ours / theirs, ""
        if math.isinf(ours):
            return (math.nan, "") if math.isinf(theirs) else (theirs / cap, "under ")
        return min(theirs, cap) / ours, "over " if math.isinf(theirs) else ""

    def text(value: float, bound: str) -> str:
        return "unknown" if math.isnan(value) else f"{bound}{value:.2f}x"

    (_, ours), *peers = outcomes.items()
    medians = {title: median(_figures(each)) for title, each in peers if _figures(each)}
    if not medians or not _figures(ours):
        return ""
    fastest = (max if row.is_rate else min)(medians, key=medians.__getitem__)
    pairs = [_figures(list(pair)) for pair in zip(ours, outcomes[fastest], strict=True)]
    ratios = [ratio(*pair) for pair in pairs if len(pair) == 2]
    by_seed = sorted(each for each in ratios if not math.isnan(each[0]))
    spread = f" ({text(*by_seed[0])} to {text(*by_seed[-1])})" if len(by_seed) > 1 else ""
    return f"{text(*ratio(median(_figures(ours)), medians[fastest]))}{spread}, {fastest}"
