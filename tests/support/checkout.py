"""What a user would clone, if the working tree were committed."""

import shutil
import subprocess

from support.processes import ROOT


def git(*arguments, cwd):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    return subprocess.run(["git", *identity, *arguments], cwd=cwd, check=True, capture_output=True).stdout


def files(repository):
    listed = git("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=repository)
    return [name for name in listed.decode().split("\0") if (repository / name).is_file()]


def clone(folder, *, windows=False, without=()):
    """With `windows`, as Git for Windows does by default."""
    origin = folder.with_name(f"{folder.name}-origin")
    for name in set(files(ROOT)) - set(without):
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, origin / name)
    for step in (["init"], ["-c", "core.autocrlf=false", "add", "--force", "."], ["commit", "-m", "."]):
        git(*step, cwd=origin)
    git("clone", "--config", f"core.autocrlf={str(windows).lower()}", origin, folder, cwd=origin)
    return folder
