"""The evaluations: their charts, and the best and the latest in figures."""

from collections.abc import Iterator, Sequence

from greenroom._commands.report import legend
from greenroom._commands.report.figures import amount
from greenroom._commands.report.markup import Content, note, table, tag
from greenroom._commands.report.reading.run import Run
from greenroom._commands.report.reading.values import as_dict, as_number
from greenroom._commands.report.sections import charts


def section(runs: Sequence[Run]) -> Content:
    return [charts.evaluation(runs), tag("div.grid.fit", (_card(run, runs) for run in runs))]


def _card(run: Run, runs: Sequence[Run]) -> Content:
    body: list[Content]
    if columns := list(_columns(run)):
        headings, *rows = zip(["", "Score", "At step", "Episodes", "Mean length"], *columns, strict=True)
        body = [table(headings, rows)]
        if any(run.evals.column("capped")):
            body.append(note("Some episodes reached eval.max_steps, and were scored as they stood there."))
    elif as_dict(run.settings.get("eval")).get("actors") == 0:
        body = [note("Evaluation is off: eval.actors is 0.")]
    else:
        body = [note("Nothing has been scored.")]
    return tag("div.card", legend.heading(run, runs), body)


def _columns(run: Run) -> Iterator[list[str]]:
    scored = [line for line in run.evals.kept if as_number(line.get("eval_return")) is not None]
    # The run's own best, and not the highest: a resume can change what a score means.
    best = [line for line in scored if line["eval_return"] == run.figure("best_eval_return")]
    for name, lines in (("Latest", scored), ("Best", best)):
        for line in lines[-1:]:
            spread = as_number(line.get("eval_std"))
            score = amount(line["eval_return"]) + ("" if spread is None else f" ± {amount(spread)}")
            yield [name, score, *(amount(line.get(key)) for key in ("env_steps", "episodes", "eval_length"))]
