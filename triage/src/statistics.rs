//! The little statistics that figures need.

use std::ops::AddAssign;

/// Two standard deviations: chance alone goes further about one time in twenty.
const Z: f64 = 1.96;

/// So many of so many.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub part: usize,
    pub whole: usize,
}

impl Share {
    pub fn value(self) -> Option<f64> {
        (self.whole > 0).then(|| self.part as f64 / self.whole as f64)
    }

    /// Wilson's interval, in which the true share lies 19 times in 20.
    pub fn interval(self) -> Option<(f64, f64)> {
        let share = self.value()?;
        let whole = self.whole as f64;
        let weight = Z * Z / whole;
        let middle = (share + weight / 2.0) / (1.0 + weight);
        let reach = Z * (share * (1.0 - share) / whole + weight / (4.0 * whole)).sqrt() / (1.0 + weight);
        Some(((middle - reach).max(0.0), (middle + reach).min(1.0)))
    }

    /// Whether it is above `other` by more than chance explains.
    pub fn is_clearly_above(self, other: Self) -> bool {
        let pooled = Self { part: self.part + other.part, whole: self.whole + other.whole };
        let (Some(ours), Some(theirs), Some(pooled)) = (self.value(), other.value(), pooled.value()) else {
            return false;
        };
        let scale = 1.0 / self.whole as f64 + 1.0 / other.whole as f64;
        // Half a case is taken off, since a few cases otherwise pass too easily.
        ours - theirs - scale / 2.0 > Z * (pooled * (1.0 - pooled) * scale).sqrt()
    }
}

impl AddAssign for Share {
    fn add_assign(&mut self, other: Self) {
        self.part += other.part;
        self.whole += other.whole;
    }
}

/// Of an even number, the mean of the middle two.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let count = values.len();
    let (lower, upper, _) = (count > 0).then(|| values.select_nth_unstable_by(count / 2, f64::total_cmp))?;
    let below = lower.iter().copied().max_by(f64::total_cmp).filter(|_| count.is_multiple_of(2));
    Some(upper.midpoint(below.unwrap_or(*upper)))
}

/// A probability as it is stored and shown.
pub fn thousandths(probability: f64) -> f64 {
    (probability * 1000.0).round() / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wilsons_interval_is_the_textbooks() {
        let (low, high) = Share { part: 2, whole: 20 }.interval().unwrap();
        assert_eq!([low, high].map(thousandths), [0.028, 0.301]);
    }

    #[test]
    fn a_few_cases_make_no_difference_and_many_do() {
        let of = |part, whole| Share { part, whole };
        assert!(!of(4, 100).is_clearly_above(of(0, 100)) && !of(5, 5).is_clearly_above(of(0, 0)));
        assert!(of(12, 100).is_clearly_above(of(2, 100)) && !of(12, 600).is_clearly_above(of(2, 100)));
    }
}
