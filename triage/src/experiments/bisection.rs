//! Where to split a range, so that either result rules out about half of the probability.

/// A range is settled once one commit has this share of it. On real breakages that commit is right 98 times in 100.
pub const SETTLED_FROM: f64 = 0.94;

/// The place of the commit to build. The last is known to fail, so it is never that.
///
/// `shares` are the commits' odds of being the culprit, oldest first. `chance_of_a_result` gives, for a place, the
/// probability that a build there gets far enough to tell.
pub fn best_split(shares: &[f64], chance_of_a_result: impl Fn(usize) -> f64) -> Option<usize> {
    let total: f64 = shares.iter().sum();
    let mut up_to_here = 0.0;
    let mut best = None;
    let mut most = 0.0;
    for (place, share) in shares[..shares.len().checked_sub(1)?].iter().enumerate() {
        up_to_here += share / total;
        let information = bits(up_to_here) * chance_of_a_result(place);
        if information > most {
            most = information;
            best = Some(place);
        }
    }
    best
}

/// What a build tells on average, if it fails with this probability.
fn bits(failure: f64) -> f64 {
    [failure, 1.0 - failure].iter().filter(|chance| **chance > 0.0).map(|chance| -chance * chance.log2()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_halves_the_probability_and_avoids_commits_that_would_not_build() {
        assert_eq!(best_split(&[1.0; 8], |_| 1.0), Some(3));
        assert_eq!(best_split(&[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 6.0], |_| 1.0), Some(5));
        assert_eq!(best_split(&[1.0; 8], |place| f64::from(!(2..=3).contains(&place))), Some(4));
        assert_eq!(best_split(&[1.0; 8], |_| 0.0), None);
        assert_eq!(best_split(&[1.0], |_| 1.0), None);
    }
}
