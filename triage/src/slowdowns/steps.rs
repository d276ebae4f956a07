//! Which step of a build grew.

use std::{borrow::Cow, sync::LazyLock};

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::{Span, facts::Step};

/// A step's name can hold the revision, as in `update 1a2b3c4d`.
static HASH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u) ?\b[0-9a-f]{7,}\b").expect("a fixed pattern"));

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GrownStep {
    pub name: String,
    /// Its median length on each side.
    pub before: Span,
    pub after: Span,
}

/// The step that gained most time, from the steps of some passes before and some after. A new step counts from nothing.
pub fn grown_step(before: &[Vec<Step>], after: &[Vec<Step>]) -> Option<GrownStep> {
    let length = |passes: &[Vec<Step>], name: &str| {
        let in_pass = |steps: &Vec<Step>| {
            let own = steps.iter().filter(|step| lasting_name(step) == name);
            Span(own.filter_map(|step| step.duration).map(|length| length.0).sum())
        };
        Span::median(passes.iter().filter(|steps| !steps.is_empty()).map(in_pass))
    };
    let names = after.iter().flat_map(|steps| without_a_parent(steps)).map(lasting_name).unique();
    let steps = names.filter_map(|name| {
        Some(GrownStep { before: length(before, &name)?, after: length(after, &name)?, name: name.into_owned() })
    });
    steps.filter(|step| step.after > step.before).max_by_key(|step| step.after.0 - step.before.0)
}

fn lasting_name(step: &Step) -> Cow<'_, str> {
    HASH.replace_all(&step.name, "")
}

/// An annotated script is one step, and its sections are further steps that fill the same time.
fn without_a_parent(steps: &[Step]) -> impl Iterator<Item = &Step> {
    let seconds = |step: &Step| step.duration.unwrap_or_default().0;
    let parent = steps.iter().position(|step| {
        step.name.contains("annotate") && seconds(step) > 0 && {
            let later: i64 = steps.iter().filter(|other| other.number > step.number).map(seconds).sum();
            (later - seconds(step)).abs() * 5 <= seconds(step)
        }
    });
    steps.iter().enumerate().filter(move |(place, _)| Some(*place) != parent).map(|(_, step)| step)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pass(steps: &[(&str, i64)]) -> Vec<Step> {
        let step = |(&(name, seconds), number): (&(&str, i64), u32)| Step {
            number,
            name: name.to_owned(),
            outcome: None,
            duration: Some(Span(seconds)),
            tolerated: false,
        };
        steps.iter().zip(0..).map(step).collect()
    }

    #[test]
    fn a_section_is_named_rather_than_its_script_whatever_hash_is_in_its_name() {
        let before = [pass(&[("annotate", 600), ("update 1a2b3c4d5e", 100), ("check", 500)])];
        let after = [pass(&[("annotate", 900), ("update ffee0011aa", 350), ("check", 550)]), Vec::new()];
        assert_eq!(
            grown_step(&before, &after),
            Some(GrownStep { name: "update".into(), before: Span(100), after: Span(350) })
        );
        assert_eq!(grown_step(&[], &after), None);
    }
}
