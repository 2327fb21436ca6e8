import contextlib

from greenroom._commands.report import write_report
from greenroom_core.base.timers import Timer, tree
from support.browser import Browser
from support.made_runs import HOSTILE, make_run, score, update

CHARTS = """[...document.querySelectorAll('svg.plot')].map(svg => {
    const lines = [...svg.querySelectorAll('path[clip-path]')].filter(it => /stroke: #/.test(it.outerHTML));
    const box = svg.getBoundingClientRect(), drawn = lines.map(line => line.getBoundingClientRect());
    const labels = [...svg.querySelectorAll('text')].map(text => text.getBoundingClientRect());
    return {
        width: box.width, height: box.height, lines: drawn.length,
        shortest: Math.min(...drawn.map(line => line.width)),
        smallest_text: Math.min(...labels.map(label => label.height)),
        clipped: labels.filter(label => label.left < box.left || label.right > box.right).length,
    };
})"""


def hostile_run(path, level):
    def figures(number):
        return {"info": {HOSTILE: level * number}, "sources": {HOSTILE: {"share": 0.5}, "_b": {"share": 0.5}}}

    lines = [update(number, train_return=-12_345 * level * number, **figures(number)) for number in (1, 2, 3)]
    lines += [score(number, level * number, eval_std=1) for number in (1, 3)]
    summary = {
        "status": "failed",
        "error": HOSTILE,
        "warnings": [HOSTILE],
        "verdict": dict.fromkeys(("bottleneck", "finding", "advice"), HOSTILE),
        "actors": [{"name": HOSTILE, "source": source, "steps_per_second": 9} for source in (HOSTILE, "_b")],
    }
    settings = {"env": HOSTILE, "env_args": {HOSTILE: f"{HOSTILE}{level}", "long": "x" * 300}}
    timers = {HOSTILE: tree([Timer(HOSTILE.replace("/", ""), 1, 1)])}
    return str(make_run(path, lines, settings, summary=summary, timers=timers))


def test_a_page_draws_its_charts_asks_for_nothing_and_keeps_hostile_text_as_text(tmp_path):
    names = ["_$x^$ <img src=x onerror=window.ran=1>", "plain"]
    runs = [hostile_run(tmp_path / name, level) for level, name in enumerate(names, 1)]
    path = write_report(runs, str(tmp_path / "page.html"))
    with contextlib.closing(Browser(tmp_path)) as browser:
        for width in (360, 1200):
            assert browser.open(path, width) == [path.as_uri()]
            assert browser.evaluate("document.documentElement.scrollWidth") <= width
            charts = browser.evaluate(CHARTS)
            assert len(charts) == 7
            for chart in charts:
                assert chart["width"] > 250 and chart["height"] > 150
                assert chart["lines"] == 2 and chart["shortest"] > 100
                assert chart["smallest_text"] >= 9 and not chart["clipped"]
            bars = "[...document.querySelectorAll('.track i')].map(bar => bar.offsetWidth * bar.offsetHeight)"
            assert min(browser.evaluate(bars)) > 100

        assert browser.evaluate("window.ran") is None
        assert browser.evaluate("document.querySelectorAll('script, img, [onerror]').length") == 0
        for part in ("header", "#differences", "#verdict", "#info", "#sources", "#time", "#actors"):
            assert HOSTILE in browser.evaluate(f"document.querySelector('{part}').innerText"), part
        assert browser.evaluate("document.querySelector('.legend').innerText").splitlines() == names

        # The same text, let loose, would have been noticed.
        path.write_text(f"<meta charset=utf-8>{HOSTILE}", "utf-8")
        assert (tmp_path / "missing.png").as_uri() in browser.open(path, 360)
        assert browser.evaluate("window.ran") == 1
