"""Rewrites the tables in settings.md from the schema."""

from pathlib import Path

from greenroom_core.settings.explain import entries
from greenroom_core.settings.foreign import FOREIGN

PAGE = Path(__file__).parent / "reference" / "settings.md"


def page() -> str:
    lines = [
        PAGE.read_text().partition("-->")[0] + "-->",
        "",
        "| Setting | Default | Meaning |",
        "| --- | --- | --- |",
    ]
    lines += [f"| `{e.key}` | {f'`{e.default}`' if e.default else ''} | {e.description} |" for e in entries()]
    lines += [
        "",
        "## Other libraries' names",
        "",
        "Greenroom does not accept these names, because several mean different things in different "
        "libraries. If you use one, the error tells you what to write instead.",
        "",
        "| Theirs | Library | Ours | Note |",
        "| --- | --- | --- | --- |",
    ]
    lines += [f"| `{other.name}` | {other.library} | `{other.ours}` | {other.trap} |" for other in FOREIGN]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
