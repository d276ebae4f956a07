//! Shorthand for writing a fleet's history by hand.

use fleetwatch::simulator::{Trouble, World};
use fleetwatch_triage::Span;

pub const PARSER: &str = "llvm/lib/Parse/Parser.cpp";
pub const UNRELATED: &str = "lldb/source/Core/Address.cpp";

pub trait Script {
    /// Adds builders that each have a worker called `{name}-worker`, and lets each pass once.
    fn fleet(&mut self, names: &[&str]);
    /// Lands a commit that touches `file`, and returns its place and its revision.
    fn commit(&mut self, file: &str) -> (usize, String);
    /// Builds the newest commit, for ten minutes, on the builder's worker number `worker`.
    fn build_on(&mut self, builder: usize, worker: usize, trouble: Option<Trouble>) -> usize;

    fn pass(&mut self, builder: usize) -> usize {
        self.build_on(builder, 0, None)
    }

    fn fail(&mut self, builder: usize, trouble: Trouble) -> usize {
        self.build_on(builder, 0, Some(trouble))
    }
}

impl Script for World {
    fn fleet(&mut self, names: &[&str]) {
        self.commit(UNRELATED);
        for name in names {
            let builder = self.add_builder(name, &[&format!("{name}-worker")]);
            self.pass(builder);
        }
    }

    fn commit(&mut self, file: &str) -> (usize, String) {
        self.wait(Span::MINUTE);
        let trailer = "Co-authored-by: Someone <someone@example.org>";
        let place = self.land(&format!("Change {}", self.commits.len()), trailer, vec![file.to_owned()]);
        (place, self.commits[place].revision.clone())
    }

    fn build_on(&mut self, builder: usize, worker: usize, trouble: Option<Trouble>) -> usize {
        let build = self.start(builder, self.builders[builder].workers[worker]);
        self.wait(Span::minutes(10));
        self.finish(build, trouble.and_then(Trouble::shared));
        build
    }
}

pub fn broken_parser() -> Trouble {
    Trouble::compile(PARSER, "lex")
}

/// The sentences of a verdict's or an incident's evidence, as one text.
pub fn evidence(record: &serde_json::Value) -> String {
    record["evidence"].to_string()
}
