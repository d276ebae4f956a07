//! Small logs, each with what ended it. Every kind stands beside its opposite.

use itertools::Itertools;

use super::*;

const OOPS: &str = "src/a.c:1:2: error: use of undeclared identifier 'x'";
const REFUSED: &str = "rsync: failed to connect to cache.example.org: Connection refused (111)";
const FULL: &str = "ld: error: cannot write a.out: No space left on device";
const EXIT: &str = "program finished with exit code 1";

fn read_with(rules: &RuleSet, setting: Setting, log: &str) -> Reading {
    let mut reader = LogReader::new(rules, setting);
    reader.feed(log.as_bytes());
    reader.finish()
}

/// The first finding's kind, what it names, and a `?` if it is in doubt.
fn gist(reading: &Reading) -> String {
    let Some(first) = reading.findings.first() else { return "nothing".to_owned() };
    let subject = first.test.as_ref().or(first.file.as_ref()).filter(|_| !first.kind.is_machine());
    let subject = subject.or((first.rule == LAST_LINES).then_some(&first.text));
    let doubt = if first.doubt.is_some() { "?" } else { "" };
    format!("{}{doubt} {}", first.kind, subject.map_or("", String::as_str)).trim_end().to_owned()
}

/// Each log must also read the same from its excerpt, and under any prefix.
fn check(table: &[(&[&str], &str)]) {
    let rules = RuleSet::default();
    let mut faults = Vec::new();
    for (lines, expected) in table {
        let log = lines.join("\n");
        for prefix in ["", "Jan  2 03:04:05 host job[71]: ", "[llvm build] ", "2027-01-02T03:04:05Z ", "out 7 >> "] {
            if prefix.starts_with("out") && log.lines().count() < 3 {
                continue;
            }
            let dressed = log.lines().map(|line| format!("{prefix}{line}")).join("\n");
            let reading = read_with(&rules, Setting::default(), &dressed);
            let again = LogReader::reread(&rules, Setting::default(), &reading.excerpt);
            // A few lines that no rule fits are too little to learn a prefix from.
            if [&reading, &again].iter().any(|one| gist(one).replace("out 7 >> ", "") != *expected) {
                faults.push(format!(
                    "{expected} is read as {}, then {}:\n{dressed:.600}",
                    gist(&reading),
                    gist(&again)
                ));
                break;
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

fn chatter(lines: usize) -> String {
    (0..lines).map(|number| format!("{} part {number}", ["Copying", "Unpacking"][number % 2])).join("\n")
}

fn lit(test: &str, output: &str) -> String {
    let stars = "*".repeat(20);
    format!("FAIL: {test} (1 of 9)\n{stars} TEST '{test}' FAILED {stars}\n{output}\n{stars}")
}

#[test]
fn trouble_counts_only_if_the_job_stopped_for_it() {
    let download = "curl: (28) Connection timed out after 30001 milliseconds";
    check(&[
        (&[FULL, EXIT], "disk"),
        (&[download, EXIT], "network?"),
        (&[download, &chatter(40), "The bundle lacks a header", EXIT], "other The bundle lacks a header"),
        (&[download, "Retrying in 5 seconds", "The bundle lacks a header"], "other The bundle lacks a header"),
        (&[download, "Retrying in 5 seconds", download, EXIT], "network?"),
        (&[download, OOPS], "compile src/a.c"),
        (
            &["W: Failed to fetch http://example.org/InRelease", "The bundle lacks a header"],
            "other The bundle lacks a header",
        ),
        (&["E: Failed to fetch http://example.org/a.deb", EXIT], "network"),
        (&["tail: build.log: file truncated", "Gave up"], "other Gave up"),
        (&["ld: lib/a.o: file truncated", "make: *** [a] Error 1"], "stale-build?"),
        (&[REFUSED, &chatter(99), FULL, EXIT], "disk"),
        (
            &["rm: cannot remove 'x': Permission denied", &chatter(99), "fatal: Could not resolve host: example.org"],
            "network",
        ),
    ]);
}

#[test]
fn names_echoes_and_probes_are_not_trouble() {
    check(&[
        (&["Running testAccessDeniedIsReported", "Gave up"], "other Gave up"),
        (&["Generating nsISSLErrorListener.h", "Gave up"], "other Gave up"),
        (&["Reading tests/ENOSPC/write.c", "Gave up"], "other Gave up"),
        (&["Error: ENOSPC: write"], "disk"),
        (&["+ echo 'No space left on device'", "Gave up"], "other Gave up"),
        (&["##[group]Run ./check.sh", "fail 'error: disk full'", "##[endgroup]", "Gave up"], "other Gave up"),
        (&["##[group]Run ./check.sh", "./check.sh", "##[endgroup]", FULL], "disk"),
        (&["checking for bison... ./configure: line 9: bison: command not found", "Gave up"], "other Gave up"),
        (&["conftest.c:9:1: error: unknown type name 'u8'", FULL], "disk"),
        (&["/bin/sh: 1: ninja: not found", EXIT], "environment?"),
        (&["/bin/sh: 1: bin/tblgen: not found", EXIT], "other /bin/sh: 1: bin/tblgen: not found"),
    ]);
}

#[test]
fn the_first_section_that_failed_holds_the_cause() {
    let one = "@@@BUILD_STEP one@@@";
    let two = "@@@BUILD_STEP two@@@";
    let failed = "@@@STEP_FAILURE@@@";
    let no_ninja_file = "ninja: error: loading 'build.ninja': No such file or directory";
    let actions_failed = "##[error]Process completed with exit code 1.";
    check(&[
        (&[one, OOPS, failed, two, no_ninja_file, failed], "compile src/a.c"),
        (&[one, FULL, failed, two, OOPS, failed], "disk"),
        (&[one, "Gave up", failed, two, no_ninja_file, failed], "other Gave up"),
        (&[one, FULL, two, OOPS, failed], "compile src/a.c"),
        (&[one, OOPS, two, FULL, EXIT], "disk"),
        (&[one, failed, OOPS, two, no_ninja_file, failed], "compile src/a.c"),
        (&[one, OOPS, failed, two, "command timed out: 1200 seconds without output"], "compile src/a.c"),
        (&["Gave up", actions_failed, "##[group]Run upload", "##[endgroup]", FULL, actions_failed], "other Gave up"),
        (&[FULL, "The command \"a\" exited with 0.", "Gave up", "The command \"b\" exited with 1."], "other Gave up"),
        (
            &[
                "Step 4 (clean) failure: clean",
                "rm: cannot remove 'a': Directory not empty",
                "Step 6 (build) failure: build",
                OOPS,
            ],
            "compile src/a.c",
        ),
    ]);
}

#[test]
fn an_error_in_code_yields_only_to_trouble_that_caused_it() {
    let cmake = "CMake Error at CMakeLists.txt:3 (project):";
    let no_compiler = "  No CMAKE_C_COMPILER could be found.";
    check(&[
        (&["FAILED: a.o", "cc -c a.c", OOPS, "FAILED: b.o", "cc -c b.c", FULL], "compile src/a.c"),
        (&["FAILED: b.o", "cc -c b.c", FULL, "FAILED: a.o", "cc -c a.c", OOPS], "disk"),
        (&["FAILED: a.o", "cc -c a.c", OOPS, FULL, "ninja: build stopped: subcommand failed."], "disk"),
        (&[OOPS, "make: *** [a.o] Error 1", "rm: error: Permission denied"], "compile src/a.c"),
        (&[cmake, no_compiler, "-- Configuring incomplete, errors occurred!"], "environment?"),
        (&[cmake, "  Could NOT find Gizmo (missing: GIZMO_DIR)"], "configure CMakeLists.txt"),
        (&[OOPS, &chatter(300), FULL, EXIT], "disk"),
        (&["FAILED: b.o", "cc -c b.c", FULL, "[2/9] Building C object c.o", &chatter(300), EXIT], "disk"),
    ]);
}

#[test]
fn a_test_is_believed_only_about_what_tests_do_not_make_up() {
    let printing = |output| lit("O :: a.c", output);
    let hang = "HW Exception by GPU node-2 (Agent handle: 0x1) reason :GPU Hang";
    let mismatch = |test| lit(test, "a.c:1:1: error: CHECK: expected string not found in input");
    check(&[
        (&[&printing(hang)], "device?"),
        (&[&printing("Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x0.")], "crash O :: a.c"),
        (&[&printing("CUDA error: an illegal memory access was encountered")], "crash O :: a.c"),
        (&[&printing("cudaMalloc: all CUDA-capable devices are busy or unavailable")], "device?"),
        (&[&printing("hipErrorNoBinaryForGpu: Unable to find code object")], "test O :: a.c"),
        (&[&printing("Native API returns: 20 (UR_RESULT_ERROR_DEVICE_LOST)")], "device?"),
        (&[&printing("// CHECK: hipErrorNoDevice")], "test O :: a.c"),
        (&[&printing("FATAL: ThreadSanitizer: unexpected memory mapping 0x1-0x2")], "environment?"),
        (&[&printing("==1==ERROR: AddressSanitizer: heap-use-after-free")], "sanitizer O :: a.c"),
        (&[&printing("==1==HINT: LeakSanitizer does not work under ptrace (strace, gdb, etc)")], "environment?"),
        (&[&printing("adb: error: failed to get feature set: device offline")], "device?"),
        (
            &[&printing("error: Cannot read module file for module 'm': File has invalid checksum: m.mod")],
            "stale-build?",
        ),
        (&[&printing(FULL)], "test O :: a.c"),
        (&[&printing(FULL), &lit("O :: b.c", FULL), &lit("O :: c.c", FULL)], "disk"),
        (&[&mismatch("O :: b.c"), &mismatch("O :: c.c"), &printing(hang)], "test O :: b.c"),
        (&["[ RUN      ] A.Good", hang, "[       OK ] A.Good (1 ms)", "[  FAILED  ] A.Bad (1 ms)"], "test A.Bad"),
        (&["[ RUN      ] A.Last", hang, EXIT], "device?"),
        (&["[ RUN      ] A.Last", "command timed out: 1200 seconds without output"], "test A.Last"),
        (
            &["IOException: Connection refused", "Tests run: 9, Failures: 1, Errors: 0"],
            "other Tests run: 9, Failures: 1, Errors: 0",
        ),
    ]);
}

#[test]
fn each_runner_and_toolchain_names_what_failed() {
    let rule = "-".repeat(79);
    check(&[
        (&["2/3 Test #2: parser ......***Failed    0.01 sec", REFUSED, "Errors while running CTest"], "test parser"),
        (&["The following tests FAILED:", "\t  2 - reads a file (SEGFAULT)"], "test reads a file"),
        (
            &[&rule, "Reads a file", &rule, "io.cpp:9", ".....", "", "io.cpp:12: FAILED:", "  REQUIRE( a )"],
            "test Reads a file",
        ),
        (
            &["____ Io.test_read ____", "E   OSError: Permission denied", "FAILED t/io.py::Io::test_read - OSError"],
            "test t/io.py::Io::test_read",
        ),
        (&["0:00:09 load avg: 1.0 [ 3/9/1] test_ssl failed (1 error)", REFUSED], "test test_ssl"),
        (&["2 tests failed:", "    test_io test_ssl"], "test test_io"),
        (&["ok 1 - opens", "not ok 2 - rounds # TODO", "not ok 3 - reads", "# Permission denied"], "test reads"),
        (&["t/io.t (Wstat: 256 Tests: 4 Failed: 1)", "Result: FAIL"], "test t/io.t"),
        (&["PASS: a.sh", "FAIL: b.sh", "# FAIL:  1"], "test b.sh"),
        (&["test io::reads ... FAILED", "---- io::reads stdout ----", "Error: Connection refused"], "test io::reads"),
        (&["--- FAIL: TestDial (0.02s)", "    dial_test.go:9: connection refused", "FAIL\tnet\t0.1s"], "test TestDial"),
        (&["nvlink error   : Undefined reference to '_Z1fv' in 'a.cu.o'"], "link a.cu.o"),
        (&["ptxas a.ptx, line 8; error   : Unknown symbol 'x'"], "compile a.ptx"),
    ]);
}

#[test]
fn a_bare_carriage_return_ends_a_line_for_rules_but_not_for_numbers() {
    let rules = RuleSet::default();
    let reading = read_with(&rules, Setting::default(), "10%\r50%\r100%\r\nnext\r\n1%\rFAIL: A :: a.c (1 of 2)\r2%\n");
    assert_eq!((gist(&reading).as_str(), reading.findings[0].line), ("test A :: a.c", 3));
    assert_eq!(LogReader::reread(&rules, Setting::default(), &reading.excerpt).findings, reading.findings);
}

#[test]
fn a_line_that_a_pass_prints_too_explains_nothing() {
    let rules = RuleSet::default();
    let mut pass = LogReader::of_pass(&rules, None);
    pass.feed(format!("{}\nThe bundle is complete\nBye", REFUSED.replace("111", "61")).as_bytes());
    let baseline = pass.into_baseline();
    let setting = Setting { baseline: Some(&baseline), builder: None };
    let log = format!("{REFUSED}\nThe bundle lacks a header\nBye");
    assert_eq!(gist(&read_with(&rules, Setting::default(), &log)), "network?");
    let reading = read_with(&rules, setting, &log);
    assert_eq!(
        (gist(&reading).as_str(), reading.set_aside[0].why),
        ("other The bundle lacks a header", Why::InEveryPass)
    );
    assert_eq!(gist(&read_with(&rules, setting, &format!("{REFUSED}\n{FULL}"))), "disk");
}

#[test]
fn a_users_rule_says_where_it_holds() {
    let rules = |more: &str| {
        let spec = format!("name = 'board'\nkind = 'device'\nphrases = ['board is gone']\n{more}");
        RuleSet::new(vec![toml::from_str(&spec).unwrap()], &[]).unwrap()
    };
    let log = lit("O :: a.c", "the board is gone");
    for (more, builder, expected, why) in [
        ("", None, "test O :: a.c", Some(Why::PrintedByTest)),
        ("in_tests = true", None, "device?", None),
        ("in_tests = true\nbuilders = ['arm-*']", Some("arm-board"), "device?", None),
        ("in_tests = true\nbuilders = ['arm-*']", Some("x86"), "test O :: a.c", Some(Why::OtherBuilder)),
        ("in_tests = true\nbuilders = ['arm-*']", None, "test O :: a.c", Some(Why::OtherBuilder)),
    ] {
        let reading = read_with(&rules(more), Setting { builder, baseline: None }, &log);
        assert_eq!(
            (gist(&reading).as_str(), reading.set_aside.first().map(|aside| aside.why)),
            (expected, why),
            "{more}"
        );
    }
}
