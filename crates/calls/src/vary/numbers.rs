//! Numbers near a number, and near the constants of the code.

use fastrand::Rng;

/// Larger numbers would mostly show overflows and rounding that no caller meets. Constants may exceed it.
const MAX_MAGNITUDE: i64 = 1_000_000_000_000;

pub(crate) fn int(random: &mut Rng, old: i64, constants: &[i64]) -> i64 {
    let constant = random.choice(constants).copied().unwrap_or(10);
    let (step, sign) = (random.i64(-1..=1), if random.u8(..6) == 0 { -1 } else { 1 });
    let power = |base: i64, random: &mut Rng| base.saturating_pow(random.u32(1..=4));
    let new = match random.u8(..16) {
        0..=3 => return constant.saturating_add(step).saturating_mul(sign),
        4 => random.i64(-1..=2),
        5 => 0,
        6 => old.saturating_neg(),
        7 => old.saturating_add(random.i64(-3..=3)),
        8 => random.i64(..).rem_euclid(old.saturating_abs().saturating_mul(2).max(8)),
        9 => old.saturating_mul(random.i64(2..=10)),
        10 => old / random.i64(2..=10),
        11 => (10_i64.pow(random.u32(1..=9)) + step) * sign,
        12 => constant.saturating_mul(random.i64(1..=24)).saturating_add(step),
        13 => power(constant, random).saturating_add(step),
        14 => constant.saturating_mul(random.choice(constants).copied().unwrap_or(2)).saturating_add(step),
        _ => random.i64(0..=130),
    };
    if new.saturating_abs() > MAX_MAGNITUDE.max(old.saturating_abs()) { old / 2 } else { new }
}

pub(crate) fn float(random: &mut Rng, old: f64, constants: &[f64], ints: &[i64]) -> f64 {
    let constant = random.choice(constants).copied();
    let whole = int(random, old as i64, ints) as f64;
    let fraction = random.choice([0.5, 0.25, 0.1, 0.999, 0.9999999, 0.001, 0.005, 0.05, -0.001]).unwrap_or_default();
    let new = match random.u8(..9) {
        0 | 1 => constant.unwrap_or(whole),
        2 => whole,
        3 | 4 => whole + fraction,
        5 => -old,
        6 => fraction,
        7 => old * 10_f64.powi(random.i32(-6..=6)),
        _ => (old * random.f64() * 200.0).round() / 100.0,
    };
    // Fifteen digits leave out the noise of binary fractions.
    format!("{new:.14e}").parse().unwrap_or(new)
}
