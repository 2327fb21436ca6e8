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
        "These are refused with the line to write instead, because several mean different things in "
        "different places.",
        "",
        "| Theirs | Library | Ours | Note |",
        "| --- | --- | --- | --- |",
    ]
    lines += [f"| `{other.name}` | {other.library} | `{other.ours}` | {other.trap} |" for other in FOREIGN]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
