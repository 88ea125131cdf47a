//! Whether two pass rates differ by more than chance.

use proofbox_report::Tally;

/// Fisher's exact test: the chance that `worse` would have this few passes, if both had the same rate.
pub(crate) fn fisher_p_value(better: Tally, worse: Tally) -> f64 {
    let choose = |all: u32, some: u32| {
        if some > all { 0.0 } else { (0..some).map(|step| f64::from(all - step) / f64::from(step + 1)).product() }
    };
    let passes = better.passed + worse.passed;
    let ways: f64 = (0..=worse.passed).map(|own| choose(worse.runs, own) * choose(better.runs, passes - own)).sum();
    ways / choose(better.runs + worse.runs, passes)
}

fn rate(tally: Tally) -> f64 {
    f64::from(tally.passed) / f64::from(tally.runs.max(1))
}

/// Whether a flaky test passes clearly less often on the change. A slow suite gets too few runs for proof, so there it
/// is enough that the rate has halved, with weaker evidence.
pub(crate) fn has_fallen(base: Tally, change: Tally) -> bool {
    let chance = fisher_p_value(base, change);
    chance <= 0.01 || (change.runs < 12 && chance <= 0.1 && rate(change) <= rate(base) / 2.0)
}

/// Whether further runs could still show that a flaky test has got worse, or that it has not.
pub(crate) fn may_have_fallen(base: Tally, change: Tally) -> bool {
    change.runs < 4 || (rate(change) < rate(base) * 0.75 && fisher_p_value(base, change) > 0.001)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of((passed, runs): (u32, u32)) -> Tally {
        Tally { passed, runs }
    }

    #[test]
    fn fishers_test_gives_the_exact_chance() {
        assert!((fisher_p_value(of((5, 5)), of((0, 5))) - 1.0 / 252.0).abs() < 1e-12);
        assert!((fisher_p_value(of((3, 4)), of((1, 4))) - 17.0 / 70.0).abs() < 1e-12);
    }

    /// Simulates checks of a fast suite that start with a failure on the change, and counts the alarms.
    fn alarms_in_a_thousand(base_rate: f64, change_rate: f64) -> usize {
        let mut dice = fastrand::Rng::with_seed(1);
        let mut is_alarm = || {
            let (mut base, mut change) = (of((u32::from(dice.f64() < base_rate), 1)), of((0, 1)));
            while change.runs < 24 && (change.passed == 0 || may_have_fallen(base, change)) {
                base = of((base.passed + u32::from(dice.f64() < base_rate), base.runs + 1));
                change = of((change.passed + u32::from(dice.f64() < change_rate), change.runs + 1));
            }
            change.passed == 0 || has_fallen(base, change)
        };
        (0..1000).filter(|_| is_alarm()).count()
    }

    #[test]
    fn a_fall_is_noticed_and_chance_seldom_raises_an_alarm() {
        assert!(alarms_in_a_thousand(0.97, 0.04) > 990);
        assert!(alarms_in_a_thousand(0.97, 0.3) > 900);
        for rate in [0.5, 0.8, 0.97] {
            assert!(alarms_in_a_thousand(rate, rate) < 20, "{rate}");
        }
    }
}
