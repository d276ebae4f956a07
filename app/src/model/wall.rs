//! The wall. Its headline, cards and tiles all follow from one list of troubles, so they cannot disagree.

use std::cmp::Reverse;

use serde::Deserialize;

use super::{Link, Standing};
use crate::{Cause, Span};

/// Trouble that is older than this is no news.
const NEWS_FOR: Span = Span::DAY;
const MOST_CARDS: usize = 4;

pub struct WallPage {
    /// What the URL selected, such as a team's name.
    pub scope: String,
    /// Sorted by family.
    pub tiles: Vec<Tile>,
    pub troubles: Vec<WallTrouble>,
    /// The builders that have lately become inactive while they were broken, each in a sentence.
    pub departures: Vec<Link>,
    pub is_at_a_standstill: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Theme {
    Light,
    Dark,
}

#[derive(Clone, Debug)]
pub struct Tile {
    pub name: String,
    pub family: String,
    pub link: String,
    /// How it stands, unless a trouble has it.
    pub otherwise: Standing,
    pub is_silenced: bool,
}

#[derive(Clone, Debug)]
pub struct WallTrouble {
    pub sort: TroubleSort,
    pub title: String,
    pub link: String,
    /// The error, or the names of absent workers.
    pub detail: Option<String>,
    /// The suspect's title.
    pub commit: Option<String>,
    /// The tiles that it has broken, by their places.
    pub tiles: Vec<usize>,
    pub age: Option<Span>,
    /// That someone has claimed or silenced it, and why.
    pub in_hand: Option<String>,
    /// What is happening about it.
    pub progress: Vec<String>,
}

/// In the order that they claim the headline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TroubleSort {
    Machine,
    Absence,
    Outage,
    Undecided,
    Commit,
    Flake,
}

impl TroubleSort {
    pub fn cause(self) -> Cause {
        match self {
            Self::Machine | Self::Absence | Self::Outage => Cause::Infra,
            Self::Undecided => Cause::Unknown,
            Self::Commit => Cause::Commit,
            Self::Flake => Cause::Flaky,
        }
    }

    pub fn label(self) -> &'static str {
        if self == Self::Outage { "Outage" } else { self.cause().label() }
    }

    pub fn is_ours(self) -> bool {
        matches!(self, Self::Machine | Self::Absence)
    }
}

impl WallPage {
    /// For each tile, the most pressing sort of trouble that has it.
    pub fn sorts(&self) -> Vec<Option<TroubleSort>> {
        let mut sorts = vec![None; self.tiles.len()];
        for trouble in &self.troubles {
            for &place in &trouble.tiles {
                sorts[place] = Some(sorts[place].map_or(trouble.sort, |known| trouble.sort.min(known)));
            }
        }
        sorts
    }

    /// The cards, which are the news with the most impact, and then the lines.
    pub fn by_weight(&self) -> (Vec<&WallTrouble>, Vec<&WallTrouble>) {
        let is_news = |trouble: &WallTrouble| {
            trouble.sort != TroubleSort::Flake
                && trouble.in_hand.is_none()
                && trouble.age.is_none_or(|age| age < NEWS_FOR)
        };
        let mut cards: Vec<_> = self.troubles.iter().collect();
        cards.sort_by_key(|trouble| (!is_news(trouble), Reverse(trouble.tiles.len()), trouble.sort, trouble.age));
        let mut lines = cards.split_off(cards.iter().take(MOST_CARDS).filter(|trouble| is_news(trouble)).count());
        cards.sort_by_key(|trouble| trouble.sort);
        lines.sort_by_key(|trouble| trouble.sort);
        (cards, lines)
    }
}
