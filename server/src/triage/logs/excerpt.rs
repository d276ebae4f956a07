//! Chooses the lines of a log that are worth keeping: its tail, and those around each error.

use std::collections::BTreeMap;

use super::line::{LONGEST_LINE, presentable};
use crate::facts::Excerpt;

const BEFORE: usize = 6;
const AFTER: u64 = 16;
const TAIL: usize = 40;
/// Past this many lines, errors are kept without their surroundings.
const ROOM: usize = 500;

/// What a line earns a place for.
#[derive(Clone, Copy)]
pub enum Keep {
    Nothing,
    /// Itself, because it tells how to read other lines.
    Line,
    Surroundings,
}

impl From<bool> for Keep {
    fn from(is_finding: bool) -> Self {
        if is_finding { Self::Surroundings } else { Self::Nothing }
    }
}

#[derive(Default)]
pub struct Excerpter {
    kept: BTreeMap<u64, String>,
    /// The last lines of the text fed so far.
    tail: BTreeMap<u64, Vec<u8>>,
    keep_until: u64,
}

impl Excerpter {
    /// Considers line `number`, which comes straight after the text `earlier`.
    #[inline]
    pub fn take(&mut self, keep: Keep, number: u64, line: &[u8], earlier: &[u8]) {
        match keep {
            Keep::Nothing if number <= self.keep_until && self.kept.len() < ROOM => self.keep(number, line),
            Keep::Line if self.kept.len() < 2 * ROOM => self.keep(number, line),
            Keep::Nothing | Keep::Line => {}
            Keep::Surroundings => {
                self.keep(number, line);
                self.keep_around(number, earlier);
            }
        }
    }

    fn keep(&mut self, number: u64, line: &[u8]) {
        self.kept.entry(number).or_insert_with(|| presentable(line));
    }

    fn keep_around(&mut self, number: u64, earlier: &[u8]) {
        if self.kept.len() >= ROOM {
            return;
        }
        self.keep_tail(number.saturating_sub(BEFORE as u64));
        for (number, line) in last_lines(earlier, number - 1).take(BEFORE) {
            self.keep(number, line);
        }
        self.keep_until = number + AFTER;
    }

    fn keep_tail(&mut self, from: u64) {
        self.kept.extend(self.tail.range(from..).map(|(number, line)| (*number, presentable(line))));
    }

    /// Notes that `text`, whose last line is `last`, has been read.
    pub fn passed(&mut self, text: &[u8], last: u64) {
        self.tail.extend(
            last_lines(text, last)
                .take(TAIL)
                .map(|(number, line)| (number, line[..line.len().min(LONGEST_LINE)].to_vec())),
        );
        self.tail = self.tail.split_off(&(last + 1).saturating_sub(TAIL as u64));
    }

    pub fn finish(mut self) -> Excerpt {
        self.keep_tail(0);
        Excerpt(self.kept.into_iter().collect())
    }
}

/// The lines of `text` from its end backwards, numbered down from `last`.
fn last_lines(text: &[u8], last: u64) -> impl Iterator<Item = (u64, &[u8])> {
    let lines = text.strip_suffix(b"\n").into_iter().flat_map(|text| text.rsplit(|byte| *byte == b'\n'));
    (1..=last).rev().zip(lines)
}
