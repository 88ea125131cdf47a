//! What the ways of varying share.

use fastrand::Rng;

use super::dictionary::Dictionary;
use super::pool::Pool;
use crate::catalog::Catalog;

pub(crate) struct Varier<'a> {
    pub random: &'a mut Rng,
    pub catalog: &'a Catalog,
    pub pool: &'a Pool,
    pub dictionary: &'a Dictionary,
}

impl Varier<'_> {
    pub fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    pub fn pick<T: Clone>(&mut self, values: Option<&Vec<T>>) -> Option<T> {
        self.random.choice(values?).cloned()
    }
}
