//! `fleetwatch explain`, and through it the reading of logs.

use std::process::Output;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{rig::*, script::*};

const NOTICE: &str = "LLVM Buildbot has detected a new failure on builder `b` running on `w` while building `llvm` at step 4 \"annotate\".

```
Step 4 (annotate) failure: 'build.py' (failure)
FAILED: lib/Parse/CMakeFiles/Parse.dir/Parser.cpp.o
/b/llvm-project/llvm/lib/Parse/Parser.cpp:7:3: error: ‘lex’ was not declared in this scope
subprocess.CalledProcessError: Command '['ninja']' returned non-zero exit status 1.
```
";

async fn attempt(input: &[u8], more: &[&str]) -> Output {
    let rig = Rig::on_sqlite().await;
    std::fs::write(rig.folder.path().join("input"), input).unwrap();
    run(rig.command(&[&["explain", "input"], more].concat())).await
}

async fn explain(input: &[u8], more: &[&str]) -> Value {
    let output = attempt(input, &[&["--json"], more].concat()).await;
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", stderr(&output)))
}

#[tokio::test]
async fn a_log_gives_its_cause_kind_and_what_it_names() {
    let stars = "*".repeat(20);
    let lit = |name: &str, output: &str| {
        format!("FAIL: {name} (1 of 9)\n{stars} TEST '{name}' FAILED {stars}\n{output}\n{stars}\n")
    };
    let no_gpu = |name| lit(name, "# | hipErrorNoDevice");
    let logs = [
        ("cp: error writing 'a': No space left on device".to_owned(), "infra disk -"),
        (lit("LLVM :: a.ll", "# | write: No space left on device"), "unknown test LLVM :: a.ll"),
        (lit("LLVM :: a.ll", "") + "ld: final link failed: No space left on device", "infra disk -"),
        (["O :: a.c", "O :: b.c", "O :: c.c"].map(no_gpu).concat(), "infra device O :: a.c"),
        ("warning: cannot write cache: No space left on device\na.c:1:2: error: x".to_owned(), "commit compile a.c"),
        (
            "PASS: Asan :: out of memory.cpp (1 of 2)\nXFAIL: X :: Permission denied (2 of 2)".to_owned(),
            "unknown other -",
        ),
        (format!("curl: (28) Connection timed out\n{}a.c:1:2: error: x", "ok\n".repeat(99)), "commit compile a.c"),
        (
            "a.c:1:2: error: x\ncommand interrupted, attempting to kill\nprocess killed by signal 9".to_owned(),
            "commit compile a.c",
        ),
        ("command interrupted, attempting to kill\nprocess killed by signal 9".to_owned(), "unknown other -"),
        ("process killed by signal 9".to_owned(), "infra memory -"),
        ("a.c:1:2: error: use of undeclared identifier 'ENOSPC'".to_owned(), "commit compile a.c"),
        ("a.c:1:2: fatal error: error writing to a.s: No space left on device".to_owned(), "infra disk -"),
        ("PASS: A :: a.c (1 of 2)\nExit Code: 0\nopen: Permission denied".to_owned(), "unknown other -"),
        ("docker run\nExit Code: 0\nopen: Permission denied".to_owned(), "infra permissions -"),
        (
            lit("LLVM-Unit :: IR/./IRTests/3/8", "[ RUN      ] Value.Uses\n==1==ERROR: AddressSanitizer: SEGV"),
            "unknown sanitizer LLVM-Unit :: IR/./IRTests/Value.Uses",
        ),
        (
            "[ RUN      ] A.Good\nerror: Permission denied\n[       OK ] A.Good\n[  FAILED  ] A.Bad (1 ms)".to_owned(),
            "unknown test A.Bad",
        ),
        (
            "ERROR: test_dial (net.DialCase)\nOSError: Connection refused\nRan 1 test in 1s".to_owned(),
            "unknown test test_dial",
        ),
        ("Timed Out Tests (1):\n  lldb-api :: TestSlow.py\n".to_owned(), "unknown test lldb-api :: TestSlow.py"),
        ("ld.lld: error: undefined symbol: lex()\n>>> referenced by Parser.cpp:3".to_owned(), "commit link Parser.cpp"),
        ("docs/Guide.rst:4: WARNING: Title underline too short.".to_owned(), "commit docs docs/Guide.rst"),
        (
            "FAILED: runtimes/stamps/runtimes-configure\nThe build step threw an exception...".to_owned(),
            "unknown configure runtimes/stamps/runtimes-configure",
        ),
    ];
    for (log, expected) in logs {
        let said = explain(log.as_bytes(), &[]).await;
        let named = said["findings"][0]["test"].as_str().or(said["findings"][0]["file"].as_str()).unwrap_or("-");
        assert_eq!(
            format!("{} {} {named}", said["cause"].as_str().unwrap(), said["kind"].as_str().unwrap()),
            expected,
            "{log}"
        );
    }
}

#[tokio::test]
async fn a_notice_reads_the_same_however_it_was_saved() {
    let headers = "From: buildbot@example.org\r\nMIME-Version: 1.0\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding:";
    let forms: [Vec<u8>; 8] = [
        NOTICE.into(),
        NOTICE.replace('\n', "\r").into(),
        NOTICE.replace(' ', "\u{a0}").into(),
        format!("\u{feff}{}", NOTICE.replace('\n', "\r\n")).into(),
        format!("\u{feff}{NOTICE}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        NOTICE.lines().map(|line| format!("> {line}\n")).collect::<String>().into(),
        format!("{headers} base64\r\n\r\n{}", BASE64_STANDARD.encode(NOTICE)).into(),
        format!("{headers} quoted-printable\r\n\r\n{}", NOTICE.replace("Parser.cpp:7", "Par=\nser.cpp:7")).into(),
    ];
    for form in forms {
        let said = explain(&form, &["--changed", PARSER]).await;
        let gist = json!([said["cause"], said["kind"], said["findings"][0]["symbol"], said["implicates_change"]]);
        assert_eq!(gist, json!(["commit", "compile", "lex", true]), "{}", String::from_utf8_lossy(&form));
    }
    assert_eq!(
        explain(NOTICE.as_bytes(), &["--changed", "mlir/lib/AsmParser/Parser.cpp"]).await["implicates_change"],
        false
    );
    assert_eq!(explain(NOTICE.as_bytes(), &[]).await["implicates_change"], Value::Null);
    assert!(attempt(NOTICE.as_bytes(), &[]).await.stdout.starts_with(b"Commit: compile error"));
}

#[tokio::test]
async fn empty_or_binary_input_is_refused_with_the_reason() {
    for (input, reason) in [(&b" \n"[..], "it is empty"), (b"\x1f\x8b\x08\0\0\0\0\0\x02\x03\xcb", "it is binary")] {
        let output = attempt(input, &[]).await;
        assert!(!output.status.success() && stderr(&output).contains(reason), "{}", stderr(&output));
    }
}

#[tokio::test]
async fn a_builds_url_brings_in_its_commits_and_history() {
    let rig = Rig::on_sqlite().await;
    rig.world().fleet(&["a"]);
    let [_, culprit] = [UNRELATED, PARSER].map(|file| rig.world().commit(file).1);
    rig.world().fail(0, broken_parser());
    let url = |number| format!("{}#/builders/1/builds/{number}", rig.master.url());
    let said: Value = serde_json::from_slice(&run(rig.command(&["explain", "--json", &url(2)])).await.stdout).unwrap();
    assert_eq!(json!([said["cause"], said["suspects"]]), json!(["commit", [culprit]]));
    assert!(stderr(&run(rig.command(&["explain", &url(1)])).await).contains("did not fail"));
}

#[tokio::test]
async fn a_baseline_dismisses_a_line_and_the_reason_is_given() {
    let rig = Rig::on_sqlite().await;
    let noise = "rsync: failed to connect to cache.example.org: Connection refused (111)";
    std::fs::write(rig.folder.path().join("pass"), format!("{noise}\nDone")).unwrap();
    std::fs::write(rig.folder.path().join("fail"), format!("{noise}\nA header is lacking")).unwrap();
    let said = async |more: &[&str]| {
        String::from_utf8(run(rig.command(&[&["explain", "fail"], more].concat())).await.stdout).unwrap()
    };
    assert!(said(&[]).await.starts_with("Infra: network failure (medium"));
    let with_pass = said(&["--baseline", "pass"]).await;
    assert!(with_pass.starts_with("Undecided") && with_pass.contains("A header is lacking"), "{with_pass}");
    assert!(with_pass.contains("Rule connection matches, but a pass prints it too."), "{with_pass}");
}
