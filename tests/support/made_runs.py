"""Run folders that are written by hand, and a reader for the reports about them."""

import json
from html.parser import HTMLParser

import tomli_w

HOSTILE = (
    """_$\\frac{$ 日本</title></style></svg>"'><script>window.ran=1</script>"""
    "<img src=missing.png onerror=window.ran=1>&amp;"
)


def update(number, **figures):
    at = {"seconds": 2.0 * number, "env_steps": 100 * number, "update": number}
    return {"kind": "update", **at, **figures}


def score(number, value, **figures):
    return update(number, eval_return=value, episodes=5, **figures) | {"kind": "eval"}


def make_run(path, lines=(), settings=None, starts=1, **files):
    """Each further argument is a JSON file."""
    path.mkdir(parents=True)
    (path / "config.toml").write_text(tomli_w.dumps({"env": "Toy-v0", "steps": 5000} | (settings or {})))
    for name, content in ({"run": {"format": 2, "starts": starts}} | files).items():
        (path / f"{name}.json").write_text(json.dumps(content))
    if lines:
        (path / "metrics.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


class Page(HTMLParser):
    """`page["time"]` is a section's text, with a bar between two elements."""

    def __init__(self, path):
        super().__init__()
        self.html, self._texts, self._section = path.read_text("utf-8"), {}, None
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        if tag in ("header", "section", "footer"):
            self._section = self._texts.setdefault(dict(attrs).get("id", tag), [])

    def handle_data(self, data):
        if self._section is not None and data.strip():
            self._section.append(data.strip())

    def __getitem__(self, section):
        return "|".join(self._texts[section])

    @property
    def sections(self):
        return list(self._texts)[1:-1]
