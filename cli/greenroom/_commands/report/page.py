"""The page: its sections, in order, and the document around them."""

import time
from collections.abc import Sequence
from importlib import resources

from greenroom._commands.report.destination import SIGNATURE
from greenroom._commands.report.markup import Content, Html, tag
from greenroom._commands.report.reading.run import Run
from greenroom._commands.report.sections import actors, charts, outcome, scores, settings, sources, time_use

_HEAD = Html(
    f'<meta charset="utf-8">{SIGNATURE}'
    '<meta name="viewport" content="width=device-width, initial-scale=1">'
    # If the escaping has a flaw, the browser itself refuses to run or fetch anything.
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def render(runs: Sequence[Run]) -> str:
    alone = len(runs) == 1
    title = runs[0].label if alone else f"{len(runs)} runs compared"
    every: list[tuple[str, str, Content]] = [
        ("differences", "Settings that differ", settings.differences(runs)),
        ("verdict", "Verdict", outcome.findings(runs)),
        ("learning", "Learning", charts.learning(runs)),
        ("evaluation", "Evaluation", scores.section(runs)),
        ("info", "The env's info", charts.info(runs)),
        ("sources", "Sources", sources.section(runs)),
        ("time", "Where the time went", time_use.section(runs)),
        ("speed", "Speed and lag", charts.speed(runs)),
        ("actors", "Actors", actors.section(runs)),
        ("updates", "Inside the updates", charts.updates(runs)),
        ("settings", "Settings" if alone else "Shared settings", settings.shared(runs)),
    ]
    sections = [(anchor, heading, body) for anchor, heading, body in every if body]
    header = tag(
        "header",
        tag("p.brand", "Greenroom report"),
        tag("div.title", tag("h1", title), outcome.badge(runs[0]) if alone else None),
        tag("p.note", ", ".join(dict.fromkeys(env for run in runs for env in run.envs))),
        outcome.headline(runs),
        tag("nav", (tag("a", heading, href=f"#{anchor}") for anchor, heading, _ in sections)),
    )
    main = tag("main", (tag("section", tag("h2", name), body, id=anchor) for anchor, name, body in sections))
    footer = tag("footer.note", time.strftime("Written on %Y-%m-%d at %H:%M UTC.", time.gmtime()))
    style = Html(resources.files("greenroom._commands.report").joinpath("style.css").read_text("utf-8"))
    head = tag("head", _HEAD, tag("title", f"{title} · Greenroom"), tag("style", style))
    return f"<!doctype html>\n{tag('html', head, tag('body', header, main, footer), lang='en').markup}\n"
