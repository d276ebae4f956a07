"""What the story is told with: running builds, and holding fleetwatch to what a scene should bring."""

from collections.abc import Mapping, Sequence

from checks import Checks
from fleet import WORKER_OF, Master, Worker
from repository import Repository
from watch import Build, Incident, Message, News, Verdict, Watch

SUCCESS = 0
FAILURE = 2
RETRY = 5


class Stage:
    def __init__(
        self, repository: Repository, master: Master, workers: dict[str, Worker], watch: Watch, checks: Checks
    ) -> None:
        self.repository = repository
        self.master = master
        self.workers = workers
        self.watch = watch
        self.checks = checks
        self.numbers = dict.fromkeys(WORKER_OF, 0)

    def next_build(self, builder: str) -> Build:
        self.numbers[builder] += 1
        return Build(builder, self.numbers[builder])

    def push(self) -> dict[str, Build]:
        """Pushes, and returns the build that each builder will run for it."""
        self.repository.push()
        return {builder: self.next_build(builder) for builder in WORKER_OF}

    def finish(self, build: Build, wanted: int) -> None:
        """Any other result is the lab's own fault, and the rest of the story would prove nothing."""
        result = self.master.wait_for_result(*build)
        if result != wanted:
            raise SystemExit(f"{build} ended with result {result}, not {wanted}:\n{self.master.output(*build)}")

    def finish_all(self, builds: dict[str, Build], failing: Sequence[str] = ()) -> list[Build]:
        """Returns those that failed."""
        for builder, build in builds.items():
            self.finish(build, FAILURE if builder in failing else SUCCESS)
        return [builds[builder] for builder in failing]

    def build_all(self, failing: Sequence[str] = ()) -> list[Build]:
        return self.finish_all(self.push(), failing)

    def rebuild(self, build: Build) -> None:
        self.master.rebuild(*build)
        self.finish(self.next_build(build.builder), SUCCESS)

    def news(self, messages: int) -> News:
        # One poll may have begun too early, the next sees everything, and the third gives alerts time to be queued.
        self.watch.wait_for_polls(3)
        self.watch.wait_for_messages(messages)
        return self.watch.news()

    def expect(
        self,
        verdicts: Mapping[Build, Verdict] = {},
        incidents: Sequence[Incident] = (),
        messages: Sequence[Message] = (),
        states: Mapping[str, str] = {},
    ) -> None:
        """Exactly this has changed since the last scene, and every builder that `states` leaves out is passing."""
        news = self.news(len(messages))
        reasons = self.reasons(news)
        self.checks.expect("verdicts", news.verdicts, verdicts, reasons)
        self.checks.expect("incidents", list(news.incidents.values()), list(incidents))
        self.checks.expect("messages", [message for message, _ in news.messages], list(messages))
        strays = [message for message, incident in news.messages if incident not in [None, *news.incidents]]
        self.checks.expect("no message is about another incident", strays, [])
        self.checks.expect("states", self.watch.states(), {**dict.fromkeys(WORKER_OF, "passing"), **states})

    def expect_error(self, builds: Sequence[Build], text: str, test: str | None = None) -> None:
        """Each build's page shows `text`. The line that fleetwatch picks from the log holds it, or names `test`."""
        failures = self.watch.failures()
        for build in builds:
            error = failures.get(build, {}).get("error") or ""
            is_telling = text in error or (test is not None and test in error)
            self.checks.expect(f"the error of {build} shows {text!r}", is_telling, True, f"  it is {error!r}")
            self.checks.expect(f"the error on the page of {build}", text in self.watch.page(build), True)

    def reasons(self, news: News) -> str:
        rows = self.watch.failures().items()
        lines = [f"  {build}: {row['error']!r} {row['evidence']}" for build, row in rows if build in news.verdicts]
        return "\n".join(lines)
