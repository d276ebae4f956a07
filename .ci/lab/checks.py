"""Checks that let the story go on, so that one run shows every wrong answer."""

import time


class Checks:
    def __init__(self) -> None:
        self.began = time.monotonic()
        self.scene = ""
        self.passed = 0
        self.failures: list[str] = []

    def begin(self, scene: str) -> None:
        self.scene = scene
        print(f"\n-- {scene} ({time.monotonic() - self.began:.0f} s)", flush=True)

    def expect(self, what: str, found: object, wanted: object, context: str = "") -> None:
        if found == wanted:
            self.passed += 1
            print(f"ok: {what}", flush=True)
            return
        self.fail(f"{what}\n  found:  {found}\n  wanted: {wanted}\n{context}")

    def fail(self, why: str) -> None:
        failure = f"FAILED: {self.scene}: {why.rstrip()}"
        self.failures.append(failure)
        print(failure, flush=True)

    def summarize(self) -> None:
        seconds = time.monotonic() - self.began
        print(f"\n{self.passed} checks passed and {len(self.failures)} failed in {seconds:.0f} s", flush=True)
        for failure in self.failures:
            print(failure, flush=True)
