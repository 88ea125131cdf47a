//! Idempotency: a request that is sent again with the same token gets the first answer, and does nothing.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ledger::{from_json, seconds, to_json};
use crate::{Error, Fault, Visit, locked};

const KEPT_FOR_SECONDS: i64 = 24 * 3600;

#[derive(Clone, Debug)]
pub struct Repeat {
    /// The caller's choice. Each key has its own.
    pub token: String,
    /// A digest of what was asked.
    pub request: String,
}

/// While one exists, a second request with its token must wait.
pub(crate) struct Claim<'a> {
    visit: &'a Visit,
    repeat: &'a Repeat,
    key: &'a str,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        locked(&self.visit.desk.answering).remove(&(self.key.into(), self.repeat.token.clone()));
    }
}

impl Claim<'_> {
    pub fn earlier<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let query = "SELECT request, reply FROM replies WHERE key = ? AND token = ? AND at > ?";
        let values = params![self.key, self.repeat.token, seconds() - KEPT_FOR_SECONDS];
        let row: Option<(String, Option<String>)> =
            self.visit.desk.ledger.get().query_row(query, values, |row| row.try_into()).optional()?;
        match row {
            None => Ok(None),
            Some((request, _)) if request != self.repeat.request => {
                Err(Fault::Input.because("this idempotency key was used for another request; use a new one for each"))
            }
            Some((_, Some(reply))) => from_json(&reply).map(Some),
            Some((_, None)) => Err(Fault::Conflict.because(
                "the request with this idempotency key was cut off, and may have had its effect; look, then use a new key",
            )),
        }
    }

    /// Without a reply, it notes that the work has begun.
    pub fn keep(&self, database: &Connection, reply: Option<String>) -> Result<(), Error> {
        database.execute("DELETE FROM replies WHERE at <= ?", [seconds() - KEPT_FOR_SECONDS])?;
        let values = params![self.key, self.repeat.token, self.repeat.request, seconds(), reply];
        Ok(database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", values).map(drop)?)
    }
}

impl Visit {
    pub(crate) fn claim<'a>(&'a self, repeat: &'a Repeat) -> Result<Claim<'a>, Error> {
        let key = self.key_id().unwrap_or_default();
        if !locked(&self.desk.answering).insert((key.into(), repeat.token.clone())) {
            let why = "a request with this idempotency key is still being answered; send it again in a moment";
            return Err(Fault::Busy(Duration::from_secs(1)).because(why));
        }
        Ok(Claim { visit: self, repeat, key })
    }

    /// Work that is refused is not remembered, so the same request may be tried again.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        repeat: Option<&Repeat>,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(repeat) = repeat else { return work() };
        let (claim, ledger) = (self.claim(repeat)?, &self.desk.ledger);
        if let Some(reply) = claim.earlier()? {
            return Ok(reply);
        }
        claim.keep(&ledger.get(), None)?;
        let done = work();
        match &done {
            Ok(reply) => claim.keep(&ledger.get(), Some(to_json(reply)?))?,
            Err(error) if [Fault::Stopping, Fault::Machine].contains(&error.fault) => {}
            Err(_) => {
                _ = ledger
                    .get()
                    .execute("DELETE FROM replies WHERE key = ? AND token = ?", [claim.key, &repeat.token])?
            }
        }
        done
    }
}
