//! Small histories with what a person would conclude from each. Most stand beside their opposite.

mod afterwards;
mod commits;
mod experiments;
mod generated;
mod good_news;
mod green;
mod lab;
mod machines;
mod questions;
mod tests_that_fail;

use lab::{Lab, lit};
use questions::Present;

const LEXER: &str = "clang/lib/Lex/Lexer.cpp";
const LEXER_ERROR: &str = "/w/llvm-project/clang/lib/Lex/Lexer.cpp:31:9: error: expected ';' after expression";
const FULL_DISK: &str = "ld.lld: error: failed to write output 'bin/opt': No space left on device";
const TIMED_OUT: &str = "command timed out: 1200 seconds without output, attempting to kill";
const NO_HOST: &str =
    "fatal: unable to access 'https://git.example.org/a.git/': Could not resolve host: git.example.org";
const FOLD: &str = "LLVM :: Transforms/InstCombine/fold.ll";

fn failing(tests: &[&str]) -> String {
    lit(tests, "error: CHECK: expected string not found in input")
}

#[track_caller]
fn expect(lab: &Lab, incidents: &[&str]) {
    assert_eq!(lab.outcome(), incidents);
}
