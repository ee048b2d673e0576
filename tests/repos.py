"""Git repositories made for a test."""

import os
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

CHECKOUT = Path(__file__).parent.parent
START = datetime(2024, 1, 1, tzinfo=timezone.utc)


class Repo:
    """A repository on branch main. Without a date, each commit comes a minute after the one before."""

    def __init__(self, path, date=START):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self._date = _as_date(date)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def git(self, *arguments, stdin=None):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        for role in ("AUTHOR", "COMMITTER"):
            environment[f"GIT_{role}_NAME"] = "Test Author"
            environment[f"GIT_{role}_EMAIL"] = "test@example.com"
            environment[f"GIT_{role}_DATE"] = f"{int(self._date.timestamp())} +0000"
        command = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *map(str, arguments)]
        finished = subprocess.run(command, cwd=self.path, env=environment, input=stdin, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout.strip()

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def commit(self, subject, files=None, date=None):
        """Commit these files (text, bytes, or None to delete) with whatever else lies in the folder."""
        write_files(self.path, files or {})
        self._advance(date)
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.head

    def filler(self, count, file="filler.txt"):
        """Add commits that each rewrite one file, thousands in a second. Returns them oldest first."""
        branch = self.git("symbolic-ref", "HEAD")
        parent = self.git("for-each-ref", "--format=%(objectname)", branch)
        script = []
        for number in range(count):
            self._advance()
            seconds = int(self._date.timestamp())
            subject, content = f"Filler {number + 1}", f"# {parent} {seconds}\n"
            script += [f"commit {branch}", f"committer Test Author <test@example.com> {seconds} +0000"]
            script += [f"data {len(subject)}", subject, *([f"from {parent}"] if parent and number == 0 else [])]
            script += [f"M 100644 inline {file}", f"data {len(content)}", content]
        self.git("fast-import", "--quiet", stdin="".join(f"{line}\n" for line in script))
        self.git("reset", "--quiet", "--hard")
        return self.git("rev-list", "--first-parent", "--reverse", f"--max-count={count}", "HEAD").split()

    def branch(self, name, start="HEAD"):
        """Make a branch and switch to it."""
        self.git("switch", "--quiet", "--create", name, start)

    def switch(self, name):
        self.git("switch", "--quiet", name)

    def merge(self, branch, subject=None):
        """Merge a branch into the current one, always with a merge commit. In a conflict the branch wins."""
        self._advance()
        self.git("merge", "--quiet", "--no-ff", "-Xtheirs", "--message", subject or f"Merge {branch}", branch)
        return self.head

    def tag(self, name, revision="HEAD"):
        self.git("tag", "--annotate", "--message", name, name, revision)

    def _advance(self, date=None):
        self._date = _as_date(date) if date else self._date + timedelta(minutes=1)


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def _as_date(date):
    date = datetime.fromisoformat(date) if isinstance(date, str) else date
    return date if date.tzinfo else date.replace(tzinfo=timezone.utc)
