//! The ways that a simulated build goes wrong, and the log that each leaves.

use std::sync::Arc;

use fleetwatch_triage::Outcome;

pub const STEPS: [&str; 5] = ["worker_preparation", "checkout", "cmake-configure", "build", "test"];
pub const CHECKOUT: usize = 1;
pub const CONFIGURE: usize = 2;
const BUILD: usize = 3;
const TEST: usize = 4;
/// Stands for a failed test's number until its place in the log is known.
const SOME_COUNT: &str = "(1 of 1)";

#[derive(Clone, Debug)]
pub struct Trouble {
    pub outcome: Outcome,
    /// The place in [`STEPS`] where the build stopped.
    pub step: usize,
    pub lines: Vec<String>,
    /// How many lines of ordinary progress come before and after `lines`.
    pub before: u64,
    pub after: u64,
    /// The failed tests that lit lists at the very end.
    pub summary: Vec<String>,
    pub pruned: bool,
    /// Whether the step has a second log with `lines` alone, as lit steps have for a failed test.
    pub has_test_log: bool,
}

impl Trouble {
    /// A build step that fails after printing `log`.
    pub fn printing(log: &str) -> Self {
        Self {
            outcome: Outcome::Failure,
            step: BUILD,
            lines: log.lines().map(str::to_owned).collect(),
            before: 60,
            after: 3,
            summary: Vec::new(),
            pruned: false,
            has_test_log: false,
        }
    }

    pub fn compile(file: &str, symbol: &str) -> Self {
        Self::printing(&format!(
            "FAILED: {file}.o\n/usr/bin/c++ -O2 -Wall -o {file}.o -c /b/llvm-project/{file}\n\
             /b/llvm-project/{file}:214:12: error: use of undeclared identifier '{symbol}'\n  \
             214 |     return {symbol}(Node);\n      |            ^\n1 error generated."
        ))
    }

    pub fn link(symbol: &str) -> Self {
        Self::printing(&format!(
            "FAILED: bin/opt\n/usr/bin/c++ -o bin/opt\nld.lld: error: undefined symbol: llvm::{symbol}()"
        ))
    }

    /// lit's report of failed tests, each named as `Suite :: path`.
    pub fn tests(names: &[&str]) -> Self {
        let stars = "*".repeat(20);
        let report = |name: &&str| {
            let path = name.rsplit(" :: ").next().unwrap_or_default();
            format!(
                "FAIL: {name} {SOME_COUNT}\n{stars} TEST '{name}' FAILED {stars}\nExit Code: 1\n\nCommand Output (stderr):\n--\n\
                 RUN: at line 1: opt -S test/{path} | FileCheck test/{path}\n\
                 test/{path}:18:10: error: CHECK: expected string not found in input\n--\n{stars}\n"
            )
        };
        let summary = names.iter().map(|name| format!("  {name}")).collect();
        Self { step: TEST, summary, ..Self::printing(&names.iter().map(report).collect::<String>()) }
    }

    /// A failure that names no file and no test.
    pub fn wrong_result() -> Self {
        Self { step: TEST, ..Self::printing("error: the smoke test's output differs from the reference") }
    }

    pub fn disk_full() -> Self {
        Self::printing("FAILED: lib/libLLVMCore.a\nLLVM ERROR: IO failure on output stream: No space left on device")
    }

    pub fn out_of_memory() -> Self {
        Self::printing("FAILED: bin/clang\ncollect2: fatal error: ld terminated with signal 9 [Killed]")
    }

    pub fn no_gpu() -> Self {
        Self { step: TEST, ..Self::printing("Unable to open /dev/kfd read-write: No such file or directory") }
    }

    pub fn no_network() -> Self {
        let log = "fatal: unable to access 'https://git.example.org/llvm-project.git/': Could not resolve host: git.example.org";
        Self { step: CHECKOUT, before: 0, after: 0, ..Self::printing(log) }
    }

    pub fn lost_worker() -> Self {
        Self { outcome: Outcome::Retry, ..Self::printing("") }
    }

    /// A script that warns about its checkout and exits 0.
    pub fn untested() -> Self {
        Self { outcome: Outcome::Success, ..Self::no_network() }
    }

    pub fn shared(self) -> Option<Arc<Self>> {
        Some(Arc::new(self))
    }

    pub fn is_in_the_build(&self) -> bool {
        self.step == BUILD
    }

    pub fn is_in_tests(&self) -> bool {
        self.step == TEST
    }

    /// The log's length, with Buildbot's two opening lines and its closing one.
    pub fn line_count(&self) -> u64 {
        self.before + self.lines.len() as u64 + self.after + self.summary_length() + 3
    }

    fn summary_length(&self) -> u64 {
        if self.summary.is_empty() { 0 } else { self.summary.len() as u64 + 1 }
    }

    /// lit's number for the test that line `index` reports. Each failed test has as many lines as the others.
    fn count_at(&self, index: u64) -> String {
        let failed = self.summary.len() as u64;
        let own_lines = self.lines.len() as u64;
        let earlier_lines = index - 2;
        let earlier_own_lines = earlier_lines.saturating_sub(self.before).min(own_lines);
        let earlier_tests = earlier_lines - earlier_own_lines + earlier_own_lines * failed / own_lines.max(1);
        format!("({} of {})", earlier_tests + 1, self.before + failed + self.after)
    }

    /// A line as Buildbot stores it, after the letter of its stream.
    pub fn line(&self, index: u64) -> String {
        let own = index.checked_sub(2 + self.before).and_then(|index| self.lines.get(index as usize));
        let in_summary = index.checked_sub(self.line_count() - 1 - self.summary_length()).map(|place| place as usize);
        match (index, own, self.step) {
            (0, _, CHECKOUT) => "hgit fetch origin main".to_owned(),
            (0, _, step) => format!("hninja{}", if step == TEST { " check-all" } else { "" }),
            (1, ..) => "h  WORKER_PASSWORD=environment-secret".to_owned(),
            _ if index + 1 == self.line_count() => "hprogram finished with exit code 1".to_owned(),
            _ if in_summary == Some(0) => format!("oFailed Tests ({}):", self.summary.len()),
            _ if let Some(place) = in_summary => format!("o{}", self.summary[place - 1]),
            (_, Some(line), _) => match line.strip_suffix(SOME_COUNT) {
                Some(result) => format!("o{result}{}", self.count_at(index)),
                None => format!("o{line}"),
            },
            (_, None, TEST) => format!("oPASS: LLVM :: CodeGen/Generic/case-{index}.ll {}", self.count_at(index)),
            (_, None, _) => {
                let done = if index < 2 + self.before { index } else { index - self.lines.len() as u64 };
                let total = 4096.max(2 + self.before + self.after);
                format!("o[{done}/{total}] Building CXX object lib/Support/CMakeFiles/Support.dir/Part{index}.cpp.o")
            }
        }
    }
}
