//! Collects the passes, functions and files that a failure's output names.

use itertools::Itertools;

use super::{
    LAST_LINES, is_vague,
    line::{is_command, is_routine},
    prefix::Prefix,
};
use crate::{Finding, Kind, Trace, facts::Excerpt, symptoms::source_name, text::shorten};

/// An excerpt has so many lines before an error, and a stack trace is seldom longer than so many.
const LINES_BEFORE: u64 = 6;
const LONGEST_TRACE: u64 = 60;
const MOST_NAMES: usize = 8;
const MOST_FILES: usize = 6;
const LONGEST_NAME: usize = 200;

/// The frames that report a crash, rather than cause it.
const RUNTIME_FUNCTIONS: [&str; 10] =
    ["_", "std::", "abort", "raise", "gsignal", "pthread_", "main", "operator", "malloc", "free"];
const SOURCE_EXTENSIONS: [&str; 14] =
    ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "inc", "def", "td", "py", "rs", "go", "cmake"];

/// Gives a trace to each failed test, and to the leading finding if that is no test.
pub fn add_traces(findings: &mut [Finding], excerpt: &Excerpt, prefix: &Prefix) {
    let tests = findings.iter().enumerate().filter(|(_, finding)| finding.test.is_some());
    let tests = tests.unique_by(|(_, finding)| &finding.test).map(|(place, _)| place).collect_vec();
    let lead = findings.iter().position(|finding| !is_vague(finding)).unwrap_or(0);
    let test_starts = tests.iter().map(|place| findings[*place].line).collect_vec();
    for place in tests.into_iter().chain([lead]).unique() {
        let Some(finding) = findings.get_mut(place) else { continue };
        let before = if finding.rule == LAST_LINES { LONGEST_TRACE } else { LINES_BEFORE };
        let first = if finding.test.is_some() { finding.line } else { finding.line.saturating_sub(before) };
        let next_test = test_starts.iter().copied().filter(|start| *start > finding.line).min();
        let end = next_test.unwrap_or(u64::MAX).min(finding.line + LONGEST_TRACE);
        let lines = excerpt.0.iter().filter(|(number, _)| (first..end).contains(number));
        let texts = lines.filter_map(|(_, line)| str::from_utf8(prefix.strip(line.as_bytes())).ok());
        // lit puts a bar before each line that a command printed.
        let mut trace = trace_in(texts.map(|text| text.trim().trim_start_matches("# | ")));
        trace.files.retain(|file| Some(file) != finding.file.as_ref());
        // A stack trace shows a crash, even where the line that reported it is not at hand.
        if finding.kind == Kind::Other && !trace.names.is_empty() {
            finding.kind = Kind::Crash;
        }
        finding.trace = (trace != Trace::default()).then(|| trace.into());
    }
}

fn trace_in<'t>(lines: impl Iterator<Item = &'t str>) -> Trace {
    let mut passes = Vec::new();
    let mut functions = Vec::new();
    let mut files = Vec::new();
    let mut input = None;
    for line in lines.filter(|line| !is_routine(line.as_bytes()) && !is_command(line.as_bytes())) {
        if let Some(target) = line.strip_prefix("FAILED: ") {
            // The next failed target has an output of its own.
            if input.is_some() {
                break;
            }
            input = target.split(' ').find(|path| is_source(source_name(path)));
        } else if let Some(step) = after_a_number(line, '.') {
            passes.extend(pass_in(step));
            input = input.or_else(|| step.rsplit([' ', '"', '\'', ':']).find(|word| is_source(word)));
        } else if !line.contains("warning: ") {
            functions.extend(function_in_a_frame(line).or_else(|| function_in_an_assertion(line)));
            files.extend(located_file(line));
        }
    }
    let is_runtime = |name: &&str| RUNTIME_FUNCTIONS.iter().any(|start| name.starts_with(start));
    let names = passes.pop().into_iter().chain(functions.into_iter().filter(|name| !is_runtime(name)));
    let kept = |text: &str| shorten(&text.replace('\\', "/"), LONGEST_NAME);
    Trace {
        names: names.unique().take(MOST_NAMES).map(kept).collect(),
        files: files.into_iter().unique().take(MOST_FILES).map(kept).collect(),
        input: input.map(kept),
    }
}

/// The rest of a line that begins with a number and `separator`, as the lines of a stack dump do.
fn after_a_number(line: &str, separator: char) -> Option<&str> {
    let (number, rest) = line.split_once(separator)?;
    let is_numbered = number.parse::<u8>().is_ok() && (separator == ' ' || rest.starts_with(char::is_whitespace));
    is_numbered.then(|| rest.trim_start())
}

/// A name with brackets is that of a pass which only runs others.
fn pass_in(step: &str) -> Option<&str> {
    let name = step.strip_prefix("Running pass ")?.split(['"', '\'']).nth(1)?;
    if name.contains('(') { None } else { name.split('<').next() }
}

fn function_in_a_frame(line: &str) -> Option<&str> {
    let frame = after_a_number(line.strip_prefix('#')?, ' ')?;
    let (_address, call) = frame.strip_prefix("0x")?.split_once(' ')?;
    function_name(call.trim_start().trim_start_matches("in "))
}

/// glibc prints `program: file:line: function: Assertion`.
fn function_in_an_assertion(line: &str) -> Option<&str> {
    let (before, _) = line.split_once(": Assertion ")?;
    function_name(before.rsplit(": ").next()?)
}

/// A signature without its return type, template arguments and parameters.
fn function_name(signature: &str) -> Option<&str> {
    let signature = signature.split_once("(anonymous namespace)::").map_or(signature, |(_, rest)| rest);
    let before_parameters = signature.split(['(', '<']).next()?;
    let is_name = |word: &&str| !word.is_empty() && !word.contains(['/', '\\', '.']);
    before_parameters.rsplit([' ', '*', '&']).find(is_name)
}

/// The source file that a line gives with a line number.
fn located_file(line: &str) -> Option<&str> {
    if let Some(frame) = line.strip_prefix("File \"") {
        return frame.split('"').next().filter(|file| is_source(file));
    }
    line.split(' ').find_map(|word| {
        let is_line_number = |place: &usize| word[place + 1..].starts_with(|next: char| next.is_ascii_digit());
        let end = word.match_indices([':', '(']).map(|(place, _)| place).find(is_line_number)?;
        Some(word[..end].trim_start_matches('(')).filter(|file| is_source(file))
    })
}

fn is_source(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, extension)| SOURCE_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_names_its_innermost_pass_its_functions_and_its_input() {
        let log = r#"FAILED: lib/CMakeFiles/Sema.dir/Scope.cpp.o
            clang: /s/llvm/lib/IR/Use.cpp:40: llvm::Value *llvm::Use::get(int) const: Assertion `V' failed.
            3.  Running pass "function<eager-inv>(gvn,licm)" on module "/s/Scope.cpp"
            4.  Running pass "licm<allowspeculation>" on function "f"
            #0 0x00007f01 __pthread_kill (/lib/libc.so.6+0x969fc)
            #1 0x00005501 (anonymous namespace)::Hoister::run(llvm::Loop&) LICM.cpp:0:0
            #2 0x00005502 in bool llvm::sink<int>(int) C:\s\Sink.h:12:3
            #3 0x00005503 (/b/bin/clang+0x77)"#;
        let trace = trace_in(log.lines().map(str::trim));
        assert_eq!(trace.names, ["licm", "llvm::Use::get", "Hoister::run", "llvm::sink"]);
        assert_eq!(trace.files, ["/s/llvm/lib/IR/Use.cpp", "LICM.cpp", "C:/s/Sink.h"]);
        assert_eq!(trace.input.as_deref(), Some("lib/CMakeFiles/Sema.dir/Scope.cpp.o"));
    }

    #[test]
    fn notes_and_tracebacks_name_files_and_warnings_do_not() {
        let log = "a/Other.cpp:3:1: warning: unused\nIn file included from a/Lexer.cpp:9:\n\
                   a\\Token.h(7): note: see here\nFile \"a/generate.py\", line 4, in <module>";
        assert_eq!(trace_in(log.lines()).files, ["a/Lexer.cpp", "a/Token.h", "a/generate.py"]);
    }
}
