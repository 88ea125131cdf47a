//! Idempotency: a request that is repeated with the same token gets the first response, and has no further effect.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::database::{from_json, seconds, to_json};
use crate::{AuthorizedRequest, Error, Fault, locked};

const KEPT_FOR_SECONDS: i64 = 24 * 3600;

#[derive(Clone, Debug)]
pub struct IdempotencyKey {
    /// Chosen by the caller, and scoped to the API key.
    pub token: String,
    /// A digest of the request.
    pub request: String,
}

/// While a claim exists, another request with the same token is told to retry.
pub(crate) struct Claim<'a> {
    caller: &'a AuthorizedRequest,
    idempotency_key: &'a IdempotencyKey,
    key: &'a str,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        locked(&self.caller.service.answering).remove(&(self.key.into(), self.idempotency_key.token.clone()));
    }
}

impl Claim<'_> {
    pub fn earlier<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let query = "SELECT request, reply FROM replies WHERE key = ? AND token = ? AND at > ?";
        let values = params![self.key, self.idempotency_key.token, seconds() - KEPT_FOR_SECONDS];
        let row: Option<(String, Option<String>)> =
            self.caller.service.database.get().query_row(query, values, |row| row.try_into()).optional()?;
        match row {
            None => Ok(None),
            Some((request, _)) if request != self.idempotency_key.request => {
                Err(Fault::Input.because("this idempotency key was used for another request; use a new one for each"))
            }
            Some((_, Some(reply))) => from_json(&reply).map(Some),
            Some((_, None)) => Err(Fault::Conflict.because(
                "the request with this idempotency key was cut off, and may have had its effect; look, then use a new key",
            )),
        }
    }

    /// Stores the reply. `None` records that the work has begun.
    pub fn keep(&self, database: &Connection, reply: Option<String>) -> Result<(), Error> {
        database.execute("DELETE FROM replies WHERE at <= ?", [seconds() - KEPT_FOR_SECONDS])?;
        let values = params![self.key, self.idempotency_key.token, self.idempotency_key.request, seconds(), reply];
        Ok(database.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", values).map(drop)?)
    }
}

impl AuthorizedRequest {
    pub(crate) fn claim<'a>(&'a self, idempotency_key: &'a IdempotencyKey) -> Result<Claim<'a>, Error> {
        let key = self.key_id().unwrap_or_default();
        if !locked(&self.service.answering).insert((key.into(), idempotency_key.token.clone())) {
            let why = "a request with this idempotency key is still being answered; send it again in a moment";
            return Err(Fault::Busy(Duration::from_secs(1)).because(why));
        }
        Ok(Claim { caller: self, idempotency_key, key })
    }

    /// Runs `work` at most once per idempotency key. A refusal is not stored, so that request may be retried.
    pub fn once<T: Serialize + DeserializeOwned>(
        &self,
        idempotency_key: Option<&IdempotencyKey>,
        work: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(idempotency_key) = idempotency_key else { return work() };
        let (claim, database) = (self.claim(idempotency_key)?, &self.service.database);
        if let Some(reply) = claim.earlier()? {
            return Ok(reply);
        }
        claim.keep(&database.get(), None)?;
        let done = work();
        match &done {
            Ok(reply) => claim.keep(&database.get(), Some(to_json(reply)?))?,
            Err(error) if [Fault::Stopping, Fault::Machine].contains(&error.fault) => {}
            Err(_) => {
                _ = database
                    .get()
                    .execute("DELETE FROM replies WHERE key = ? AND token = ?", [claim.key, &idempotency_key.token])?
            }
        }
        done
    }
}
