"""What happens in the lab, and what a person who saw it would conclude."""

from dataclasses import dataclass

from fleet import ASAN, DEBUG, RELEASE
from repository import Edit
from stage import RETRY, SUCCESS, Stage
from watch import Build, Incident, Message, Verdict

OPENED = "incident.opened"
RESOLVED = "incident.resolved"
EVERY_BUILDER = (RELEASE, DEBUG, ASAN)
DOCS = "docs/usage.md"


@dataclass(frozen=True)
class Breakage:
    name: str
    edit: Edit
    kind: str
    # Part of the log line that says what went wrong.
    error: str
    # The files that innocent commits change, before and after the guilty one in the same push.
    before: tuple[str, ...]
    after: tuple[str, ...]
    builders: tuple[str, ...] = EVERY_BUILDER
    # The test that prints the error, whose name is as good a headline.
    test: str | None = None


COMPILE_ERROR = Breakage(
    name="A compile error",
    edit=Edit("Shorten a name", "src/sum.cpp", "long total = 0;", "long all = 0;"),
    kind="compile",
    error="was not declared in this scope",
    before=("src/median.cpp",),
    after=(DOCS,),
)
LINK_ERROR = Breakage(
    name="A link error",
    edit=Edit("Take an argument by value", "src/spread.cpp", "const Numbers &numbers", "Numbers numbers"),
    kind="link",
    error="undefined reference to",
    before=(DOCS,),
    after=("src/numbers.cpp",),
)
FAILING_TEST = Breakage(
    name="A failing test",
    edit=Edit("Round an index up", "src/median.cpp", "numbers.count / 2", "(numbers.count + 1) / 2"),
    kind="test",
    error="median.test",
    before=(),
    after=("src/spread.cpp", DOCS),
)
# The stray read changes no answer, so the builders without ASan stay green.
ASAN_REPORT = Breakage(
    name="An ASan report",
    edit=Edit(
        "Peek at the next value",
        "src/sum.cpp",
        "  return total;",
        "  [[maybe_unused]] volatile long next = numbers.values[numbers.count];\n  return total;",
    ),
    kind="sanitizer",
    error="heap-buffer-overflow",
    before=(DOCS,),
    after=("src/median.cpp",),
    builders=(ASAN,),
    test="sum.test",
)
LATER_COMPILE_ERROR = Breakage(
    name="A compile error after the restart",
    edit=Edit("Drop an include", "src/numbers.cpp", "#include <stdlib.h>\n", ""),
    kind="compile",
    error="was not declared in this scope",
    before=("src/spread.cpp", DOCS),
    after=(),
)


def tell(stage: Stage) -> None:
    all_is_well(stage)
    for breakage in (COMPILE_ERROR, LINK_ERROR, FAILING_TEST, ASAN_REPORT):
        break_and_revert(stage, breakage)
    flaky_test(stage)
    full_disk(stage)
    missing_tool(stage)
    hang(stage)
    killed_worker(stage)
    master_restart(stage)
    break_and_revert(stage, LATER_COMPILE_ERROR)
    stage.checks.begin("Nothing more is said")
    stage.expect()


def expect_opening(stage: Stage, builds: list[Build], verdict: Verdict) -> None:
    """These builds have failed for one reason, which is one incident and one message."""
    builders = {build.builder for build in builds}
    stage.expect(
        verdicts=dict.fromkeys(builds, verdict),
        incidents=[Incident(verdict, builders, is_open=True)],
        messages=[Message(OPENED, verdict)],
        states=dict.fromkeys(builders, "failing"),
    )


def expect_all_clear(stage: Stage, builds: list[Build], verdict: Verdict) -> None:
    builders = {build.builder for build in builds}
    stage.expect(incidents=[Incident(verdict, builders, is_open=False)], messages=[Message(RESOLVED, verdict)])


def all_is_well(stage: Stage) -> None:
    stage.checks.begin("Every builder passes")
    stage.repository.add_remark(DOCS)
    stage.build_all()
    stage.expect()


def break_and_revert(stage: Stage, breakage: Breakage) -> None:
    stage.checks.begin(breakage.name)
    for path in breakage.before:
        stage.repository.add_remark(path)
    culprit = stage.repository.apply(breakage.edit)
    for path in breakage.after:
        stage.repository.add_remark(path)
    failed = stage.build_all(failing=breakage.builders)
    verdict = Verdict("commit", breakage.kind, (culprit,))
    expect_opening(stage, failed, verdict)
    stage.expect_error(failed, breakage.error, breakage.test)
    for build in failed:
        url = f"{stage.master.url}/#/builders/{build.builder}/builds/{build.number}"
        stage.checks.expect(f"explain {build} by URL", stage.watch.explain(url), verdict)

    stage.checks.begin(f"{breakage.name} is reverted")
    revert = stage.repository.revert(culprit)
    stage.repository.add_remark(DOCS)
    stage.build_all()
    expect_all_clear(stage, failed, verdict)
    failures = stage.watch.failures()
    fixes = {build: failures.get(build, {}).get("fixed_by") for build in failed}
    stage.checks.expect("the fix", fixes, dict.fromkeys(failed, revert))


def flaky_test(stage: Stage) -> None:
    stage.checks.begin("A test fails on one builder, with no commit near it")
    stage.repository.add_remark(DOCS)
    with stage.workers[DEBUG].holding("turns.lock"):
        [build] = stage.build_all(failing=[DEBUG])
    unknown = Verdict("unknown", "test")
    stage.expect(
        verdicts={build: unknown},
        incidents=[Incident(unknown, {DEBUG}, is_open=True)],
        states={DEBUG: "failing"},
    )
    stage.expect_error([build], "turns.test")

    stage.checks.begin("It passes at the same revision, so it is flaky")
    stage.rebuild(build)
    flaky = Verdict("flaky", "test")
    stage.expect(verdicts={build: flaky}, incidents=[Incident(flaky, {DEBUG}, is_open=False)])


def full_disk(stage: Stage) -> None:
    stage.checks.begin("A write fails for space")
    stage.repository.add_remark("src/main.cpp")
    with stage.workers[RELEASE].full_store():
        failed = stage.build_all(failing=[RELEASE])
    verdict = Verdict("infra", "disk")
    expect_opening(stage, failed, verdict)
    stage.expect_error(failed, "No space left on device")

    stage.checks.begin("Space is freed")
    stage.rebuild(failed[0])
    expect_all_clear(stage, failed, verdict)


def missing_tool(stage: Stage) -> None:
    """On the annotated builder, where it is the first failed section that shows machine trouble."""
    stage.checks.begin("A tool is missing")
    stage.repository.add_remark("src/median.cpp")
    with stage.workers[ASAN].without("cmake"):
        failed = stage.build_all(failing=[ASAN])
    verdict = Verdict("infra", "environment")
    expect_opening(stage, failed, verdict)
    stage.expect_error(failed, "cmake: command not found")

    stage.checks.begin("The tool is back")
    stage.rebuild(failed[0])
    expect_all_clear(stage, failed, verdict)


def hang(stage: Stage) -> None:
    stage.checks.begin("A step hangs and times out")
    stage.repository.add_remark("src/spread.cpp")
    with stage.workers[DEBUG].holding("store.lock"):
        failed = stage.build_all(failing=[DEBUG])
    verdict = Verdict("infra", "timeout")
    expect_opening(stage, failed, verdict)
    stage.expect_error(failed, "command timed out")

    stage.checks.begin("The next build does not hang")
    stage.repository.add_remark(DOCS)
    stage.build_all()
    expect_all_clear(stage, failed, verdict)


def killed_worker(stage: Stage) -> None:
    stage.checks.begin("A worker is killed in the middle of a build")
    stage.repository.add_remark("src/sum.cpp")
    worker = stage.workers[RELEASE]
    # The lock keeps the build from ending first. Letting go of it ends the command that the worker leaves behind.
    with worker.holding("store.lock"):
        builds = stage.push()
        lost = builds.pop(RELEASE)
        stage.master.wait_for_step(*lost, "publish")
        worker.kill()
    stage.finish(lost, RETRY)
    stage.finish_all(builds)
    # One lost build is no incident, but a worker that stays away is.
    offline = Verdict("infra", "offline")
    stage.expect(
        verdicts={lost: Verdict("infra", "worker-lost")},
        incidents=[Incident(offline, {RELEASE}, is_open=True)],
        messages=[Message(OPENED, offline)],
        states={RELEASE: "offline"},
    )

    stage.checks.begin("The worker is back, and Buildbot tries the build again")
    worker.start()
    stage.finish(stage.next_build(RELEASE), SUCCESS)
    expect_all_clear(stage, [lost], offline)


def master_restart(stage: Stage) -> None:
    stage.checks.begin("The master is stopped and started")
    stage.checks.expect("SIGTERM stops the master", stage.master.stop(), True)
    stage.watch.wait_for_message("source.unreachable")
    stage.repository.add_remark(DOCS)
    builds = stage.push()
    stage.master.start()
    stage.master.wait_for_workers()
    stage.finish_all(builds)
    messages = [Message("source.unreachable"), Message("source.recovered")]
    stage.expect(messages=messages)
    stage.checks.expect("polling works again", stage.watch.source()["error"], None)
