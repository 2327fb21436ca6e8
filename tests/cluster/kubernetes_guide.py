"""The commands and the overlay in docs/guides/kubernetes.md."""

import re
import shutil

from support.processes import ROOT

MANIFESTS = ROOT / "deploy" / "kubernetes"
PAGE = (ROOT / "docs" / "guides" / "kubernetes.md").read_text()


def in_the_table(purpose):
    """With the namespace, as the table's heading says."""
    return re.search(rf"^\| {purpose} \| `kubectl (.*?)`", PAGE, re.MULTILINE).expand(
        r"kubectl -n greenroom \1"
    )


def documented(heading, language="sh"):
    return re.search(rf"## {heading}\n.*?```{language}\n(.*?) *```", PAGE, re.DOTALL)[1]


def overlay(shell, text):
    """In a copy of the manifests, where the page has it."""
    folder = shutil.copytree(MANIFESTS, shell.cwd / "deploy" / "kubernetes") / "mine"
    folder.mkdir()
    (folder / "kustomization.yaml").write_text(text)
    return folder
