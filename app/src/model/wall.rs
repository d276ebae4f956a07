//! The wall.

use std::cmp::Reverse;

use serde::Deserialize;

use super::{BuilderCounts, Link, Outlook, ProblemSort, Standing};
use crate::Span;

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
    pub counts: BuilderCounts,
    pub outlook: Outlook,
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
    pub standing: Standing,
    pub is_silenced: bool,
}

#[derive(Clone, Debug)]
pub struct WallTrouble {
    pub sort: ProblemSort,
    pub title: String,
    pub link: String,
    /// The error, or the names of absent workers.
    pub detail: Option<String>,
    /// The suspect's title.
    pub commit: Option<String>,
    /// Those that it keeps broken.
    pub builders: Vec<String>,
    pub age: Option<Span>,
    /// That someone has claimed or silenced it, and why.
    pub in_hand: Option<String>,
    /// What is happening about it.
    pub progress: Vec<String>,
}

impl WallPage {
    /// The cards, which are the news with the most impact, and then the lines.
    pub fn by_weight(&self) -> (Vec<&WallTrouble>, Vec<&WallTrouble>) {
        let is_news = |trouble: &WallTrouble| {
            trouble.sort != ProblemSort::Flake
                && trouble.in_hand.is_none()
                && trouble.age.is_none_or(|age| age < NEWS_FOR)
        };
        let mut cards: Vec<_> = self.troubles.iter().collect();
        cards.sort_by_key(|trouble| (!is_news(trouble), Reverse(trouble.builders.len()), trouble.sort, trouble.age));
        // The headline asks the team to fix its machines, so wider breakages by commits must not crowd that out.
        let machine = cards.iter().position(|trouble| is_news(trouble) && trouble.sort == ProblemSort::Machine);
        if let Some(place) = machine.filter(|place| *place >= MOST_CARDS) {
            cards[MOST_CARDS - 1..=place].rotate_right(1);
        }
        let mut lines = cards.split_off(cards.iter().take(MOST_CARDS).filter(|trouble| is_news(trouble)).count());
        cards.sort_by_key(|trouble| trouble.sort);
        lines.sort_by_key(|trouble| trouble.sort);
        (cards, lines)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_machine_keeps_a_card_beside_wider_breakages() {
        let trouble = |(sort, builders): (ProblemSort, usize)| WallTrouble {
            sort,
            title: String::new(),
            link: String::new(),
            detail: None,
            commit: None,
            builders: vec![String::new(); builders],
            age: None,
            in_hand: None,
            progress: Vec::new(),
        };
        let commits = (2..7).map(|builders| (ProblemSort::Commit, builders));
        let page = WallPage {
            scope: String::new(),
            tiles: Vec::new(),
            troubles: commits.chain([(ProblemSort::Machine, 1)]).map(trouble).collect(),
            departures: Vec::new(),
            counts: BuilderCounts::default(),
            outlook: Outlook::OurMachines(1),
        };
        let sizes: Vec<_> = page.by_weight().0.iter().map(|card| card.builders.len()).collect();
        assert_eq!(sizes, [1, 6, 5, 4]);
    }
}
