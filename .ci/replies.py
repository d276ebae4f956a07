"""Holds each statement in "was it me?" replies against the master's database and the planted faults."""

import random
import re
import shlex
from collections import Counter
from collections.abc import Callable

from harness import fetch_json
from master import Change, Result, log_of
from truth import Truth

HASH = "([0-9a-f]{10})"
# The start of each command that runs one test alone, up to the word that names the test.
RERUN = r"(?:LIT_FILTER=|GTEST_FILTER=|pytest |python -m test -v |prove -v |cargo test |ctest .*-R |go test .*-run )"
# These give fleetwatch's own weighing, which the planted faults can neither bear out nor contradict.
OPINIONS = ("A commit in range", "No commit", "What is known", "It also flakes", "Errors of this kind", "Time or memory",
            "The log", "A test failed", "A change to the code cannot", "The error is", "Many tests", "It ended at a change", "It failed once", "It failed twice", "Other tests have", "Other new", "It came and went again", "Passes on", "It has happened", "It lasted", "It also shows", "Fixed by", "Build ", "Step ",
            "Still red after", "It ended with no related", "This failure is new")


class Reply:
    def __init__(self, truth: Truth, revision: str, markdown: str) -> None:
        self.truth = truth
        self.commit = truth.change(revision)
        self.fault = truth.guilty.get(revision)
        self.blocks = re.findall(r"^```+\n(.*?)\n```+$", markdown, re.S | re.M)
        self.text = re.sub(r"\\(.)", r"\1", re.sub(r"^```+\n.*?\n```+$", "", markdown, flags=re.S | re.M))
        about = re.search(r"The failure of build (\d+) on (\S+)", self.text)
        self.builder = about[2] if about else ""
        self.build = truth.builds[about[2], int(about[1])] if about else None
        self.faults = truth.faults_in.get(self.build.id, []) if self.build else []

    def statements(self) -> list[tuple[str, str, Callable[..., object]]]:
        """Whether each is a fact or a verdict, its pattern, and a test of what the pattern captures."""
        return [
            ("verdict", r"\? Yes: this commit broke", lambda: self.fault),
            ("verdict", r"\? Probably: this commit is the likeliest", lambda: self.fault),
            ("verdict", r"\? No: no failure points", lambda: not self.fault),
            ("verdict", r"(?:broke|failure on) (\d+) builders? \(", lambda size: int(size) == len(self.broken_builders())),
            ("verdict", rf"has since been fixed by {HASH}", lambda fix: self.fault in self.ended_by(fix)),
            ("verdict", r"that is not fixed yet", self.is_still_broken),
            ("verdict", r"that has since cleared", lambda: not self.is_still_broken()),
            ("verdict", r"on \S+ points at this commit", lambda: self.fault in self.faults),
            ("verdict", r"Also fails on (\d+) other workers?", lambda others: int(others) + 1 in self.sizes(lambda one: one.worker)),
            ("verdict", r"(\d+) builders fail this way, all on (\S+)\.", lambda _, worker: self.workers() == {worker}),
            ("verdict", r"(?:only one worker,|only ever on) (\S+?)[,.](?: |$)", lambda worker: self.workers() == {worker}),
            ("verdict", r"It still fails after the revert", lambda: any(fault.cause == "infra" for fault in self.faults)),
            ("verdict", r"has since built an older commit", lambda: any(fault.cause != "infra" for fault in self.faults)),
            ("verdict", r"The last good commit was built again", lambda: any(fault.cause == "infra" for fault in self.faults)),
            ("verdict", r"Flaky since|began to flake when it was changed", lambda: any(fault.cause == "flaky" for fault in self.faults)),
            ("verdict", r"(\d+) workers failed this way at the same time", lambda size: int(size) <= len(self.workers())),
            ("verdict", r"It was already failing in the oldest build", lambda: bool(self.build) and self.truth.results[self.builder][0].failed),
            ("fact", r"Build (\d+) of the same revision", lambda number: any(key[1] == int(number) for key in self.truth.builds)),
            ("verdict", r"Fails on (\d+) of this builder's workers", lambda size: int(size) in self.sizes(lambda one: one.worker)),
            ("verdict", r"failed the same way in (\d+) builds", lambda size: int(size) in self.sizes(lambda one: one.id)),
            ("verdict", r"same way in (\d+) or more builds", lambda size: int(size) <= max(self.sizes(lambda one: one.id), default=0)),
            ("verdict", r"It came and went \d+ time", lambda: any(fault.cause == "flaky" for fault in self.faults)),
            ("verdict", rf"{HASH} is the only commit between", lambda only: any(self.culprit_is(fault.culprit, only) for fault in self.faults)),
            ("verdict", r"It began (?:within \d+ commits|at one commit)", lambda: any(fault.culprit for fault in self.faults)),
            ("verdict", r"It ended where a commit in range was reverted or fixed", lambda: any(fault.culprit for fault in self.faults)),
            ("verdict", rf"Still red after {HASH} reverted {HASH}", lambda _, old: not any(self.culprit_is(fault.culprit, old) for fault in self.faults)),
            ("verdict", rf"{HASH}, where the failure ends", lambda end: any(fault in self.ended_by(end) for fault in self.faults)),
            ("fact", rf"has since been reverted by {HASH}", lambda revert: self.reverts(revert, self.commit.revision)),
            ("fact", rf"{HASH} was reverted by {HASH}", lambda old, revert: self.reverts(revert, old)),
            ("fact", rf"Still red after {HASH} reverted {HASH}", self.reverts),
            ("fact", rf"{HASH} changes (\S+),", lambda commit, path: path in self.truth.change(commit).files),
            ("fact", rf"{HASH} changes both code and tests", lambda commit: {"test" in path.lower() for path in self.files(commit)} == {True, False}),
            ("fact", rf"{HASH} changes code that the other projects", lambda commit: any(path.startswith("llvm/") for path in self.files(commit))),
            ("fact", rf"{HASH} changes a header", lambda commit: any(path.endswith((".h", ".td", ".def", ".inc")) for path in self.files(commit))),
            ("fact", rf"{HASH} changes (\d+) files", lambda commit, size: int(size) <= len(self.files(commit))),
            ("fact", rf"{HASH} shares files with {HASH}", lambda a, b: set(self.truth.change(a).files) & set(self.truth.change(b).files)),
            ("fact", rf'{HASH} has "(.*)" in its title', lambda commit, word: word in self.truth.change(commit).message.lower()),
            ("fact", rf'{HASH} has "(.*)" in its paths', lambda commit, word: word in " ".join(self.truth.change(commit).files).lower()),
            ("fact", rf'{HASH} is about "(.*)"', self.is_about),
            ("fact", r"(\d+) builders? built it or a later commit", self.have_built_it),
            ("fact", r"(\d+) more are still to report", lambda size: int(size) <= len(self.truth.results) - len(self.builders_with_it())),
            ("fact", r"in the range where a failure began|may or may not come from this commit", self.is_in_a_range),
            ("fact", r"/#/builders/(\d+)/builds/(\d+)", self.is_the_build),
            ("fact", r"^- .* in step (.*), by rule", lambda step: self.has_step(step) and all(map(self.is_in_the_log, self.blocks))),
        ]

    def check(self, tally: Counter[str]) -> list[tuple[str, str]]:
        """The lines with a false statement, each with its sort."""
        false = []
        for line in filter(None, self.text.splitlines()):
            found = [(sort, test, match) for sort, pattern, test in self.statements() if (match := re.search(pattern, line))]
            for sort, test, match in found:
                tally[f"{sort}s"] += 1
                if not test(*match.groups()):
                    false.append((sort, f"{self.commit.revision[:10]}: {match[0]}"))
            if not found and not line.removeprefix("- ").startswith((*OPINIONS, "Evidence: ", "To reproduce it")):
                false.append(("unchecked", line))
        return false

    @staticmethod
    def culprit_is(culprit: str | None, start: str) -> bool:
        return bool(culprit and culprit.startswith(start))

    def reverts(self, revert: str, old: str) -> bool:
        return f"This reverts commit {old}" in self.truth.change(revert).message

    def files(self, commit: str) -> list[str]:
        return list(self.truth.change(commit).files)

    def is_about(self, commit: str, word: str) -> bool:
        change = self.truth.change(commit)
        return word in " ".join([change.message, *change.files]).lower()

    def broken_builders(self) -> set[str]:
        return {name for name, _ in self.fault.builds} if self.fault else set()

    def workers(self) -> set[str]:
        return {result.worker for fault in self.faults for _, result in fault.builds}

    def sizes(self, key: Callable[[Result], object]) -> list[int]:
        return [len({key(result) for _, result in fault.builds}) for fault in self.faults]

    def is_still_broken(self) -> bool:
        last = {name: result.id for name, result in self.fault.builds} if self.fault else {}
        return any(all(one.failed for one in self.truth.results[name] if one.id > id) for name, id in last.items())

    def ended_by(self, fix: str) -> list[object]:
        """The commits' faults that no build of `fix` or later shows, and that no earlier build was rid of."""
        place = self.truth.place[self.truth.change(fix).revision]

        def ends_there(culprit: str, builds: list[tuple[str, Result]]) -> bool:
            between = range(self.truth.place[culprit], place)
            passes = (one for name, _ in builds for one in self.truth.results[name] if not one.failed)
            return all(self.truth.place[one.revision] in between for _, one in builds) and not any(self.truth.place[one.revision] in between for one in passes)

        return [fault for fault in [*self.faults, self.fault] if fault and fault.culprit and ends_there(fault.culprit, fault.builds)]

    def builders_with_it(self, counts: Callable[[Result], bool] = lambda _: True) -> list[str]:
        place = self.truth.place[self.commit.revision]
        return [name for name, results in self.truth.results.items()
                if any(self.truth.place[one.revision] >= place and counts(one) for one in results)]

    def have_built_it(self, size: str) -> bool:
        """A build that a machine broke does not count, and which those are is a verdict."""
        return len(self.builders_with_it(lambda one: not one.failed)) <= int(size) <= len(self.builders_with_it())

    def is_in_a_range(self) -> bool:
        place = self.truth.place[self.commit.revision]
        if not self.build:
            return any(self.truth.place[one.revision] >= place and one.failed for one in self.truth.builds.values())
        results = self.truth.results[self.builder]
        passes = [self.truth.place[one.revision] for one in results if one.id < self.build.id and not one.failed]
        return max(passes, default=-1) < place <= self.truth.place[self.build.revision]

    def is_the_build(self, builder: str, number: str) -> bool:
        row = self.truth.master.execute("select id from builds where builderid = ? and number = ?", [builder, number]).fetchone()
        return bool(self.build and row == (self.build.id,))

    def has_step(self, step: str) -> bool:
        assert self.build
        names = [name for name, in self.truth.master.execute("select name from steps where buildid = ?", [self.build.id])]
        return step in names or f"@@@BUILD_STEP {step}@@@" in log_of(self.truth.master, self.build)

    def is_in_the_log(self, block: str) -> bool:
        assert self.build
        log = "".join(log_of(self.truth.master, self.build).split())
        quotes = [quote for line in block.splitlines() for quote in quoted_from_the_log(line)]
        return all("".join(part.split()) in log for quote in quotes for part in re.split(r"…|\*\*\*", quote))


def quoted_from_the_log(line: str) -> list[str]:
    """A command that runs one test is made up by fleetwatch, but the test must be one that the log names."""
    rerun = re.match(RERUN, line)
    if not rerun:
        return [line]
    name, *others = shlex.split(line[rerun.end() :])
    names = [name, *(word.removeprefix("LIT_FILTER=") for word in others if word.startswith("LIT_FILTER="))]
    return [re.sub(r"\\(.)", r"\1", name.removeprefix("^").removesuffix("$")) for name in names]


def check_replies(url: str, truth: Truth, seed: int) -> tuple[Counter[str], list[tuple[str, str]]]:
    """For every guilty commit and 100 innocent ones: what was checked and answered, and what was false."""
    innocent: list[Change] = [change for change in truth.changes if change.revision not in truth.guilty]
    chosen = random.Random(seed).sample(innocent, min(100, len(innocent)))
    tally: Counter[str] = Counter()
    false = []
    for revision in [*truth.guilty, *(change.revision for change in chosen)]:
        answer = fetch_json(f"{url}/api/v1/commits/{revision}")
        tally[f"{'guilty' if revision in truth.guilty else 'innocent'} {answer['answer']}"] += 1
        false += Reply(truth, revision, answer["reply"]).check(tally)
    return tally, false
