"""The master's side of an annotated script: one step with the whole log, and then a step for each section."""

import re
from typing import Any

from buildbot.plugins import steps, util
from buildbot.process.buildstep import BuildStep
from buildbot.process.logobserver import BufferLogObserver

SECTION_MARKER = re.compile(r"^@@@BUILD_STEP (.+)@@@\n", re.MULTILINE)
FAILURE_MARKER = "@@@STEP_FAILURE@@@\n"


class Section(BuildStep):
    """Repeats one section's part of the log, with its result."""

    def __init__(self, output: str, **options: Any) -> None:
        super().__init__(**options)
        self.output = output

    async def run(self) -> int:
        log = await self.addLog("stdio")
        await log.addStdout(self.output.replace(FAILURE_MARKER, ""))
        return util.FAILURE if FAILURE_MARKER in self.output else util.SUCCESS


class Annotate(steps.ShellCommand):
    """Fails at a failure marker, whatever the script's exit code."""

    name = "annotate"

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.observer = BufferLogObserver()
        self.addLogObserver("stdio", self.observer)

    async def run(self) -> int:
        result = await super().run()
        output = self.observer.getStdout()
        pieces = SECTION_MARKER.split(output)
        sections = zip(pieces[1::2], pieces[2::2])
        self.build.addStepsAfterCurrentStep([Section(text, name=name, descriptionDone=name) for name, text in sections])
        if result == util.SUCCESS and FAILURE_MARKER in output:
            return util.FAILURE
        return result
