//! Chooses the lines of a log that are worth keeping: its end, and those around each error.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
};

use itertools::Itertools;

use super::line::{LONGEST_LINE, presentable};
use crate::facts::Excerpt;

const BEFORE: u64 = 6;
const AFTER: u64 = 16;
const TAIL: u64 = 40;
/// Past this many lines, errors are kept without their surroundings.
const ROOM: usize = 500;
/// Lines that no longer matter are dropped whenever so many are held.
const MOST_HELD: usize = 4000;
/// So many lines of structure are kept before each stretch, however far off they are.
const SIGNPOSTS: usize = 4;

/// What a line earns a place for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    Nothing,
    /// Itself, because it tells how to read other lines.
    Line,
    Surroundings,
    /// The lines that led up to it.
    Ending,
}

/// The lines that an excerpt is made around.
#[derive(Default)]
pub struct Anchors {
    /// Most telling first.
    pub errors: Vec<u64>,
    pub endings: Vec<u64>,
    pub single_lines: Vec<u64>,
}

#[derive(Default)]
pub struct Excerpter {
    held: BTreeMap<u64, Vec<u8>>,
    /// The held lines that were kept for their own sake.
    signposts: BTreeSet<u64>,
    /// Where the latest lines are in the text being read, and copies of those that came before it.
    recent: VecDeque<(u64, Range<usize>)>,
    earlier: BTreeMap<u64, Vec<u8>>,
    hold_until: u64,
}

impl Keep {
    pub fn line_if(matters: bool) -> Self {
        if matters { Self::Line } else { Self::Nothing }
    }

    pub fn finding_if(is_finding: bool) -> Self {
        if is_finding { Self::Surroundings } else { Self::Nothing }
    }
}

impl Excerpter {
    /// Considers line `number`, or a piece of it, which is at `place` in `text`.
    #[inline]
    pub fn take(&mut self, keep: Keep, number: u64, text: &[u8], place: Range<usize>) {
        // Of a line that was drawn over, a terminal shows the last piece.
        if self.recent.back().is_some_and(|(last, _)| *last == number) {
            self.recent.pop_back();
        } else if self.recent.len() >= TAIL as usize {
            self.recent.pop_front();
        }
        self.recent.push_back((number, place.clone()));
        if keep != Keep::Nothing {
            self.hold_signpost(keep, number, text, place);
        } else if number <= self.hold_until && !self.signposts.contains(&number) {
            self.held.insert(number, cut(&text[place]));
        }
    }

    fn hold_signpost(&mut self, keep: Keep, number: u64, text: &[u8], place: Range<usize>) {
        let is_first_piece = self.signposts.insert(number);
        let line = self.held.entry(number).or_default();
        if is_first_piece {
            *line = cut(&text[place]);
        } else if line.len() < LONGEST_LINE {
            line.push(b'\r');
            line.extend(cut(&text[place]));
        }
        if keep >= Keep::Surroundings {
            self.hold_from(number.saturating_sub(if keep == Keep::Ending { TAIL } else { BEFORE }), text);
            self.hold_until = number + AFTER;
        }
    }

    fn hold_from(&mut self, first: u64, text: &[u8]) {
        let recent = self.recent.iter().filter(|(number, _)| *number >= first);
        let recent = recent.map(|(number, place)| (*number, &text[place.clone()]));
        let earlier = self.earlier.range(first..).map(|(number, line)| (*number, line.as_slice()));
        for (number, line) in recent.chain(earlier) {
            self.held.entry(number).or_insert_with(|| cut(line));
        }
    }

    /// Notes that all of `text` has been read.
    pub fn leave(&mut self, text: &[u8]) {
        self.earlier.extend(self.recent.drain(..).map(|(number, place)| (number, cut(&text[place]))));
        while self.earlier.len() > TAIL as usize {
            self.earlier.pop_first();
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.held.len() >= MOST_HELD
    }

    /// Drops the lines that are far from every anchor. The latest stay, since an error may yet follow them.
    pub fn prune(&mut self, anchors: &Anchors) {
        let mut wanted = self.around(anchors, MOST_HELD / 2);
        wanted.extend(self.held.keys().rev().take(2 * TAIL as usize));
        self.held.retain(|number, _| wanted.contains(number));
        self.signposts.retain(|number| wanted.contains(number));
    }

    /// The lines that led up to `last`, before anything is dropped.
    pub fn ending(&mut self, last: u64) -> Excerpt {
        self.hold_from(0, &[]);
        Excerpt(
            self.held.range(last.saturating_sub(TAIL)..=last).map(|(number, line)| (*number, shown(line))).collect(),
        )
    }

    pub fn finish(mut self, anchors: &Anchors) -> Excerpt {
        self.hold_from(0, &[]);
        let wanted = self.around(anchors, ROOM);
        Excerpt(wanted.into_iter().filter_map(|number| Some((number, shown(self.held.get(&number)?)))).collect())
    }

    fn around(&self, anchors: &Anchors, room: usize) -> BTreeSet<u64> {
        let mut wanted = BTreeSet::from_iter(anchors.single_lines.iter().copied());
        for last in &anchors.endings {
            wanted.extend(last.saturating_sub(TAIL)..=*last);
        }
        wanted.extend(self.earlier.keys());
        for &error in &anchors.errors {
            wanted.insert(error);
            if wanted.len() < room {
                wanted.extend(error.saturating_sub(BEFORE)..=error + AFTER);
            }
        }
        // What follows a gap must still be seen to be a test's output, or not to be.
        let gaps = [0].iter().chain(&wanted).tuple_windows().filter(|(before, after)| **before + 1 < **after);
        let gaps = gaps.map(|(before, after)| before + 1..*after).collect_vec();
        for gap in gaps {
            wanted.extend(self.signposts.range(gap.clone()).take(1));
            wanted.extend(self.signposts.range(gap).rev().take(SIGNPOSTS));
        }
        wanted
    }
}

fn cut(line: &[u8]) -> Vec<u8> {
    line[..line.len().min(LONGEST_LINE)].to_vec()
}

fn shown(line: &[u8]) -> String {
    line.split(|byte| *byte == b'\r').map(presentable).join("\r")
}
