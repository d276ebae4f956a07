//! Rates and trends, and the pages that are made of them.

use serde::Serialize;
use utoipa::ToSchema;

use super::{BuilderCounts, BuilderLine, IncidentView, Link, ProblemView};
use crate::{ByCause, Span, Time, Totals, Window};

/// How a family, or any other set of builders, did over a window.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Health {
    pub name: String,
    pub builders: usize,
    pub builds: u32,
    pub failures: u32,
    pub by_cause: ByCause,
    /// From 0 to 1, as are the other shares; null without builds.
    pub failure_rate: Option<f64>,
    pub previous_failure_rate: Option<f64>,
    pub time_broken: Option<f64>,
    /// Incidents, other than flakes, that were open at some time in the window.
    pub incidents: usize,
    /// The builder with the most failures, and how many.
    #[serde(skip)]
    pub contributor: Option<(Link, u32)>,
    #[serde(skip)]
    pub series: Series,
}

/// Totals for periods of equal length.
#[derive(Clone, Debug)]
pub struct Series {
    pub start: Time,
    pub step: Span,
    pub slots: Vec<Totals>,
}

/// One builder over a window.
#[derive(Clone)]
pub struct BuilderHealth {
    pub name: String,
    pub link: String,
    pub totals: Totals,
    pub series: Series,
}

pub struct OverviewPage {
    pub window: Window,
    pub fleet: Health,
    pub families: Vec<(Health, String)>,
    /// Worst first.
    pub worst: Vec<BuilderHealth>,
    /// Sorted by family.
    pub builders: Vec<BuilderLine>,
    pub hidden_inactive: usize,
    /// The open ones, most builders first, but for workers that are away.
    pub incidents: Vec<IncidentView>,
    pub offline: Vec<Link>,
    /// Those that are no incident.
    pub other_problems: Vec<ProblemView>,
    pub counts: BuilderCounts,
    /// Why good news cannot be given, if it cannot.
    pub not_known: Option<String>,
}

pub struct FamilyPage {
    pub counts: BuilderCounts,
    pub window: Window,
    pub health: Health,
    /// Worst first.
    pub rows: Vec<BuilderHealth>,
    pub builders: Vec<BuilderLine>,
    pub incidents: Vec<IncidentView>,
    pub more_incidents: usize,
}

impl Series {
    pub fn periods(&self) -> impl Iterator<Item = (Time, &Totals)> {
        self.slots.iter().zip(0..).map(|(totals, index)| (self.start + self.step * index, totals))
    }
}
