"""The Git repository that the lab builds, and the commits that land in it."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).parent / "project"


@dataclass(frozen=True)
class Edit:
    """A commit that replaces `old` with `new` in one file."""

    subject: str
    path: str
    old: str
    new: str


class Repository:
    """Commits are made in a clone, so that the master sees a whole push at once."""

    def __init__(self, folder: Path) -> None:
        self.origin = folder / "tally.git"
        self.clone = folder / "tally"
        self.remarks = 0
        shutil.copytree(PROJECT, self.clone)
        self.git("init", "--bare", "--initial-branch=main", str(self.origin))
        self.git("init", "--initial-branch=main")
        self.commit("Add tally")
        self.push()

    def git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        # The user's own settings could sign commits or run hooks.
        environment = {"PATH": os.environ["PATH"]}
        output = subprocess.check_output(["git", *identity, *arguments], cwd=self.clone, env=environment, text=True)
        return output.strip()

    def commit(self, subject: str) -> str:
        self.git("add", ".")
        self.git("commit", "--message", subject)
        return self.report_head()

    def apply(self, edit: Edit) -> str:
        file = self.clone / edit.path
        text = file.read_text()
        if text.count(edit.old) != 1:
            raise SystemExit(f"{edit.path} must hold {edit.old!r} exactly once")
        file.write_text(text.replace(edit.old, edit.new))
        return self.commit(edit.subject)

    def add_remark(self, path: str) -> str:
        """An innocent commit."""
        self.remarks += 1
        prefix = "" if path.endswith(".md") else "// "
        with (self.clone / path).open("a") as file:
            file.write(f"\n{prefix}Remark {self.remarks}.\n")
        return self.commit(f"Add remark {self.remarks}")

    def revert(self, revision: str) -> str:
        self.git("revert", "--no-edit", revision)
        return self.report_head()

    def push(self) -> None:
        self.git("push", "--quiet", str(self.origin), "main")

    def report_head(self) -> str:
        """Prints the newest commit, which makes the revisions in a failed check readable, and returns its revision."""
        print(self.git("log", "-1", "--format=commit %h: %s"), flush=True)
        return self.git("rev-parse", "HEAD")
