"""A second lab, in which fleetwatch may start builds, and must find each planted cause with them."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import Request

from checks import Checks
from fleet import Daemon, Master, Worker, running_fleet
from harness import fetch_json, free_port, wait_for
from repository import Edit, Repository
from stage import FAILURE, SUCCESS

BUILDER = "smoke"
TOKEN = "the-write-token"
SOURCES = ("src/sum.cpp", "src/spread.cpp", "src/numbers.cpp", "src/median.cpp")
WRONG_MEDIAN = Edit("Round an index up", "src/median.cpp", "numbers.count / 2", "(numbers.count + 1) / 2")
UNSORTED_MEDIAN = Edit("Take the first value", "src/median.cpp", "numbers.count / 2", "0")
COMPILE_ERROR = Edit("Shorten a name", "src/sum.cpp", "long total = 0;", "long all = 0;")
COMPILE_FIX = Edit("Restore a name", "src/sum.cpp", "long all = 0;", "long total = 0;")
# No build has been asked for in so many polls, so none will be.
QUIET_POLLS = 8


class Fleetwatch(Daemon):
    def __init__(self, binary: Path, folder: Path, master: Master) -> None:
        super().__init__(binary, folder, {})
        self.address = f"127.0.0.1:{free_port()}"
        url = master.url.replace("//", f"//fleetwatch:{master.password}@")
        settings = f'write_token = "{TOKEN}"\npoll_every = "200ms"\nrequest_rate = 100\nlisten = "{self.address}"\n'
        source = f'[[source]]\nname = "lab"\nurl = "{url}"\nrebuilds = "automatic"\nrebuilds_a_day = 50\n'
        (folder / "fleetwatch.toml").write_text(settings + source)
        self.command = [str(binary), "--config", "fleetwatch.toml"]

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_for("fleetwatch to poll", self.polls)

    def get(self, path: str) -> Any:
        return fetch_json(Request(f"http://{self.address}/api/v1/{path}", headers={"Authorization": f"Bearer {TOKEN}"}))

    def polls(self) -> int:
        return int(self.get("status")["sources"][0]["polls"])

    def wait_for_polls(self, count: int) -> None:
        wanted = self.polls() + count
        wait_for("fleetwatch to poll", lambda: self.polls() >= wanted)


class Scenes:
    def __init__(self, repository: Repository, master: Master, worker: Worker, watch: Fleetwatch, checks: Checks) -> None:
        self.repository = repository
        self.master = master
        self.worker = worker
        self.watch = watch
        self.checks = checks
        self.first_buildset = 0

    def begin(self, name: str, message: str) -> None:
        """Each scene's failure has words of its own, so that it is not judged by the last."""
        self.checks.begin(name)
        (self.worker.folder / "message").write_text(f"{message}\n")
        self.first_buildset = len(self.master.get("buildsets"))

    def land(self, count: int, edits: dict[int, Edit] = {}) -> list[str]:
        """Lands `count` commits. Those that `edits` does not place change only comments."""
        return [
            self.repository.apply(edits[place]) if place in edits else self.repository.add_remark(SOURCES[place % 4])
            for place in range(count)
        ]

    def push(self, wanted: int) -> int:
        """Returns the number of the build."""
        number = len(self.master.get("builds")) + 1
        self.repository.push()
        if self.master.wait_for_result(BUILDER, number) != wanted:
            raise SystemExit(f"build {number} has the wrong result:\n{self.master.output(BUILDER, number)}")
        return number

    def forced(self) -> list[str]:
        """The revisions that the master has been asked for in this scene."""
        buildsets = self.master.get("buildsets", "order=bsid")[self.first_buildset :]
        return [row["sourcestamps"][0]["revision"] for row in buildsets if "forced" in row["reason"]]

    def verdict_when_quiet(self, number: int) -> Any:
        def is_quiet() -> bool:
            before = self.master.get("buildrequests")
            self.watch.wait_for_polls(QUIET_POLLS)
            return before == self.master.get("buildrequests") and all(row["complete"] for row in before)

        wait_for("the rebuilds to end", is_quiet, seconds=300)
        print(f"rebuilt: {' '.join(revision[:7] for revision in self.forced())}", flush=True)
        return next(row for row in self.watch.get("failures")["failures"] if row["number"] == number)

    def expect_culprit(self, number: int, culprit: str, most_builds: int) -> None:
        verdict = self.verdict_when_quiet(number)
        forced = self.forced()
        found = (verdict["cause"], verdict["suspects"][:1])
        self.checks.expect("the culprit is named", found, ("commit", [culprit]), str(verdict["evidence"]))
        self.checks.expect(f"{len(forced)} builds are at most {most_builds}", len(forced) <= most_builds, True)
        self.checks.expect("no commit is built twice", len(set(forced)), len(forced))
        self.repository.revert(culprit)
        self.push(SUCCESS)

    def hidden_culprit(self) -> None:
        self.begin("A culprit among 32 commits, with a kill in the middle", "The smoke test gave up")
        commits = self.land(32, {21: WRONG_MEDIAN})
        number = self.push(FAILURE)
        wait_for("a second rebuild", lambda: len(self.forced()) >= 2)
        with self.worker.holding("smoke.lock"):
            self.watch.kill()
            self.watch.start()
            self.watch.wait_for_polls(QUIET_POLLS)
        self.expect_culprit(number, commits[21], most_builds=6)

    def broken_machine(self) -> None:
        self.begin("A broken machine", "The job did not finish")
        self.land(8)
        (self.worker.folder / "broken").touch()
        verdict = self.verdict_when_quiet(self.push(FAILURE))
        found = (verdict["cause"], verdict["suspects"], len(self.forced()))
        self.checks.expect("one build shows that it is infra", found, ("infra", [], 1), str(verdict["evidence"]))
        (self.worker.folder / "broken").unlink()
        self.land(1)
        self.push(SUCCESS)

    def flake(self) -> None:
        self.begin("A flake", "Something unexpected happened")
        self.land(4)
        (self.worker.folder / "flake").touch()
        verdict = self.verdict_when_quiet(self.push(FAILURE))
        found = (verdict["cause"], verdict["suspects"])
        self.checks.expect("it is called flaky", found, ("flaky", []), str(verdict["evidence"]))
        self.land(1)
        self.push(SUCCESS)

    def second_breakage(self) -> None:
        self.begin("A second breakage inside the range", "Verification was unsuccessful")
        commits = self.land(24, {8: COMPILE_ERROR, 14: COMPILE_FIX, 18: UNSORTED_MEDIAN})
        self.expect_culprit(self.push(FAILURE), commits[18], most_builds=10)


@contextmanager
def started(daemon: Daemon) -> Iterator[None]:
    try:
        daemon.start()
        yield
    finally:
        daemon.stop()


def check_rebuilds(binary: Path, folder: Path, checks: Checks) -> None:
    folder.mkdir()
    repository = Repository(folder)
    with running_fleet(folder, repository.origin, "rebuilds.cfg", {BUILDER: "worker-1"}) as (master, workers):
        watch = Fleetwatch(binary, folder, master)
        scenes = Scenes(repository, master, workers[BUILDER], watch, checks)
        checks.begin("Rebuilds")
        report = subprocess.check_output([*watch.command, "check"], cwd=folder, text=True)
        checks.expect("check says that they will work", "can rebuild on 1 builder" in report, True, report)
        with started(watch):
            for _ in range(3):
                scenes.land(1)
                scenes.push(SUCCESS)
            scenes.hidden_culprit()
            scenes.broken_machine()
            scenes.flake()
            scenes.second_breakage()
