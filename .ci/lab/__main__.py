#!/usr/bin/env python3
"""Watches a real Buildbot 4 master, whose worker runs real builds of a small Git repository."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from harness import expect, fetch, fetch_json, free_port, running, serving, wait_for

PACKAGES = ["buildbot==4.3.0", "buildbot-www==4.3.0", "buildbot-worker==4.3.0"]
MASTER = """
from buildbot.plugins import changes, schedulers, steps, util, worker

def builder(name, command, **more):
    factory = util.BuildFactory([steps.Git(repourl=REPOSITORY, mode="incremental"),
                                 steps.ShellCommand(name="build", command=command, **more)])
    return util.BuilderConfig(name=name, workernames=["local"], factory=factory)

builders = [builder("c++", "cc -c main.c"),
            builder("full-disk", "cp main.c /dev/full"),
            builder("hangs", "sleep 30", timeout=1),
            builder("passes", "true")]
BuildmasterConfig = {
    "buildbotURL": f"http://127.0.0.1:{PORT}/", "buildbotNetUsageData": None, "protocols": {"null": {}},
    "www": {"port": f"tcp:{PORT}:interface=127.0.0.1", "avatar_methods": []},
    "workers": [worker.LocalWorker("local")], "builders": builders,
    "change_source": changes.GitPoller(REPOSITORY, branch="main", pollInterval=1, pollAtLaunch=True),
    "schedulers": [schedulers.AnyBranchScheduler(name="all", builderNames=[b.name for b in builders])],
}
"""


def install_buildbot() -> str:
    venv = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "fleetwatch-buildbot4"
    if not (venv / "bin/buildbot-worker").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *PACKAGES], check=True)
    return str(venv / "bin/buildbot")


def git(repository: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=repository, text=True).strip()


def commit(repository: Path, value: str) -> str:
    (repository / "main.c").write_text(f"int main(void) {{ return {value}; }}\n")
    git(repository, "add", ".")
    git(repository, "commit", "-qm", f"Return {value}")
    return git(repository, "rev-parse", "HEAD")


def check(binary: str, repository: Path, master: str, folder: Path) -> None:
    def wait_for_builds(count: int) -> None:
        builds = f"{master}/api/v2/builds?complete=true"
        wait_for(f"{count} builds", lambda: len(fetch_json(builds)["builds"]) >= count)

    # The poller takes the first commit that it sees as already known.
    wait_for("the first poll", lambda: list((folder / "master").glob("gitpoller-work/refs/buildbot/*/*")))
    commit(repository, "1")
    wait_for_builds(4)
    with serving([binary, "--source", f"four={master}/#/builders", "--poll-every", "200ms", "--request-rate", "100"], folder) as url:
        def failures() -> dict[tuple[str, int], Any]:
            return {(row["builder"], row["number"]): row for row in fetch_json(f"{url}/api/v1/failures")["failures"]}

        culprit = commit(repository, "missing")
        wait_for_builds(8)
        wait_for("five failures", lambda: len(failures()) == 5)
        verdicts = {name: (row["cause"], row["kind"]) for (name, _), row in failures().items()}
        expect("verdicts", verdicts, {"c++": ("commit", "compile"), "full-disk": ("infra", "disk"), "hangs": ("infra", "timeout")})
        expect("the culprit", failures()["c++", 2]["suspects"], [culprit])
        expect("the error on its page", "undeclared" in fetch(f"{url}/builders/four/c%2B%2B/2"), True)
        explained = subprocess.check_output([binary, "explain", "--json", f"{master}/#/builders/c++/builds/2"])
        expect("explain by URL", json.loads(explained)["suspects"], [culprit])

        git(repository, "revert", "--no-edit", culprit)
        wait_for("the all-clear", lambda: fetch_json(f"{url}/api/v1/incidents?cause=commit")["incidents"][0]["resolved_at"])
        states = {row["name"]: row["state"] for row in fetch_json(f"{url}/api/v1/builders")["builders"]}
        expect("states", states, {"c++": "passing", "full-disk": "failing", "hangs": "failing", "passes": "passing"})


def main() -> None:
    binary, buildbot, port = str(Path(sys.argv[1]).resolve()), install_buildbot(), free_port()
    with TemporaryDirectory() as name:
        folder = Path(name)
        git(folder, "init", "-qb", "main", "repository")
        commit(folder / "repository", "0")
        subprocess.run([buildbot, "create-master", "--quiet", folder / "master"], check=True)
        (folder / "master/master.cfg").write_text(f"PORT, REPOSITORY = {port}, {str(folder / 'repository')!r}\n{MASTER}")
        with running([buildbot, "start", "--nodaemon", "master"], folder):
            check(binary, folder / "repository", f"http://127.0.0.1:{port}", folder)


main()
