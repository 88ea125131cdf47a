//! Limits each API key's request rate, so that one caller in a loop cannot starve the others.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::{Error, Fault, locked};

const MAX_REQUESTS: u32 = 1000;
const PERIOD: Duration = Duration::from_secs(1);

/// For each API key: when its current period began, and its requests since.
#[derive(Default)]
pub(crate) struct RateLimiter(Mutex<HashMap<String, (Instant, u32)>>);

impl RateLimiter {
    pub fn count(&self, key: &str, now: Instant) -> Result<(), Error> {
        let mut keys = locked(&self.0);
        keys.retain(|_, (began, _)| now.duration_since(*began) < PERIOD);
        let (_, requests) = keys.entry(key.into()).or_insert((now, 0));
        *requests += 1;
        if *requests > MAX_REQUESTS {
            let why = format!("this key has sent more than {MAX_REQUESTS} requests in a second; ask less often");
            return Err(Fault::Busy(PERIOD).because(why));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hasty_key_waits_a_second_and_no_other_does() {
        let (rate_limit, now) = (RateLimiter::default(), Instant::now());
        assert!((0..MAX_REQUESTS).all(|_| rate_limit.count("hasty", now).is_ok()));
        assert!(rate_limit.count("hasty", now + PERIOD / 2).is_err_and(|error| error.fault == Fault::Busy(PERIOD)));
        assert!(rate_limit.count("other", now + PERIOD / 2).is_ok() && rate_limit.count("hasty", now + PERIOD).is_ok());
    }
}
