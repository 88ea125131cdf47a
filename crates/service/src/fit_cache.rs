//! Remembers how each check fits each tip. Open pages ask for their lists again and again, and a merge takes git.

use std::collections::HashMap;
use std::sync::Mutex;

use proofbox_landing::{Readiness, fit_on};
use proofbox_report::{Oid, Report};
use proofbox_store::Store;

use crate::{Error, locked};

const MAX_ENTRIES: usize = 2000;

#[derive(Default)]
pub(crate) struct FitCache(Mutex<HashMap<(String, Oid), Readiness>>);

impl FitCache {
    pub fn get(&self, store: &Store, report: &Report, branch: &str, tip: &Oid) -> Result<Readiness, Error> {
        let key = (report.id.clone(), tip.clone());
        if let Some(known) = locked(&self.0).get(&key) {
            return Ok(known.clone());
        }
        let (fit, mut all) = (fit_on(store, report, branch, tip)?, locked(&self.0));
        if all.len() >= MAX_ENTRIES {
            all.clear();
        }
        Ok(all.entry(key).or_insert(fit).clone())
    }
}
