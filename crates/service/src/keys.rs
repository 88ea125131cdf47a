//! API keys and their scopes. A key is 256 random bits, so a plain digest is enough to store it safely.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use proofbox_report::KeyName;
use proofbox_report::units::{parse_duration, show_duration};
use proofbox_sandbox::Dirs;
use proofbox_store::{digest, now};
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::database::{Database, from_json, seconds, to_json};
use crate::{Error, Fault};

const PREFIX: &str = "pbx_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Read,
    Check,
    Exec,
    Approve,
}

impl FromStr for Scope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.into())
            .map_err(|_| format!("{text:?} is no scope; use read, check, exec or approve"))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&format!("{self:?}").to_lowercase())
    }
}

/// At most `uses` checks, commands and new boxes in any `seconds`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Quota {
    pub uses: u32,
    pub seconds: u32,
}

impl FromStr for Quota {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (uses, period) = text.split_once('/')?;
            let period = Some(period.trim()).filter(|period| !period.is_empty())?;
            let period = parse_duration(period).or_else(|_| parse_duration(&format!("1{period}"))).ok()?;
            let seconds = NonZeroU32::new(period.as_secs().try_into().ok()?)?;
            Some(Self { uses: uses.trim().parse::<NonZeroU32>().ok()?.get(), seconds: seconds.get() })
        };
        parse().ok_or_else(|| format!("{text:?} is no quota; write it like 100/hour or 20/10m"))
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} in {}", self.uses, show_duration(Duration::from_secs(self.seconds.into())))
    }
}

/// What is known of a key. The key itself is not kept.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Key {
    pub id: String,
    pub name: String,
    pub scopes: Vec<Scope>,
    /// If there are none, it holds for all.
    pub repositories: Vec<String>,
    pub quota: Option<Quota>,
    /// How many of its checks may wait or run at once.
    pub pending: Option<u32>,
    /// RFC 3339, in UTC, like the other times.
    pub created: String,
    pub expires: Option<String>,
    pub revoked: Option<String>,
}

pub struct NewKey {
    pub name: Option<String>,
    pub scopes: Vec<Scope>,
    pub repositories: Vec<String>,
    pub quota: Option<Quota>,
    pub pending: Option<u32>,
    pub lifetime: Option<Duration>,
}

impl Key {
    /// Why the key is no longer valid, if it has expired or was revoked.
    pub fn lapse(&self) -> Option<String> {
        let expired = self.expires.as_ref().filter(|end| **end <= now()).map(|end| format!("expired on {end}"));
        self.revoked.as_ref().map(|time| format!("was revoked on {time}")).or(expired)
    }

    pub(crate) fn in_records(&self) -> KeyName {
        KeyName { key: self.id.clone(), name: self.name.clone() }
    }

    /// Counts one use against the quota. Call it in the transaction that records the work.
    pub(crate) fn spend(&self, database: &Connection) -> Result<(), Error> {
        let Some(quota) = self.quota else { return Ok(()) };
        let start = seconds() - i64::from(quota.seconds);
        database.execute("DELETE FROM uses WHERE key = ? AND at <= ?", params![self.id, start])?;
        let (uses, oldest): (u32, Option<i64>) =
            database.query_row("SELECT count(*), min(at) FROM uses WHERE key = ?", [&self.id], |row| row.try_into())?;
        if let Some(oldest) = oldest.filter(|_| uses >= quota.uses) {
            let wait = Duration::from_secs(oldest.abs_diff(start));
            let why = format!("this key has used its quota of {quota}; try again in {}", show_duration(wait));
            return Err(Fault::Busy(wait).because(why));
        }
        Ok(database.execute("INSERT INTO uses VALUES (?, ?)", params![self.id, seconds()]).map(drop)?)
    }
}

impl Database {
    pub(crate) fn admit(&self, secret: &str) -> Result<Key, Error> {
        let (query, sha256) = ("SELECT key FROM keys WHERE sha256 = ?", digest::of(secret.trim().as_bytes()));
        let found: Option<String> = self.get().query_row(query, [sha256], |row| row.get(0)).optional()?;
        let remedy = "the operator makes one with `proofbox key create`";
        let key: Key = from_json(
            &found.ok_or_else(|| Fault::Unauthenticated.because(format!("this is no known key; {remedy}")))?,
        )?;
        key.lapse().map_or(Ok(key), |lapse| Err(Fault::Unauthenticated.because(format!("this key {lapse}; {remedy}"))))
    }

    pub(crate) fn key(&self, id: &str) -> Result<Key, Error> {
        from_json(&self.get().query_row("SELECT key FROM keys WHERE id = ?", [id], |row| row.get::<_, String>(0))?)
    }
}

/// Key management, for the operator only. No server exposes it.
pub struct Keys(Database);

impl Keys {
    pub fn open(dirs: &Dirs) -> Result<Self, Error> {
        Ok(Self(Database::open(dirs)?))
    }

    /// Also returns the key's secret, which cannot be retrieved later.
    pub fn create(&self, new: NewKey) -> Result<(Key, String), Error> {
        let NewKey { name, mut scopes, repositories, quota, pending, lifetime } = new;
        let id = digest::hex(&digest::random::<4>()?);
        let name = name.map_or_else(|| format!("key-{id}"), |name| name.trim().to_owned());
        if name.is_empty() || name.chars().count() > 64 || name.contains(char::is_control) {
            return Err(Fault::Input.because("a key's name is one line of 1 to 64 characters"));
        } else if self.list()?.iter().any(|key| key.name == name && key.lapse().is_none()) {
            return Err(
                Fault::Input.because(format!("there is a key {name:?} already; revoke it, or choose another name"))
            );
        }
        scopes.sort_unstable();
        scopes.dedup();
        let expires = lifetime.map(|time| humantime::format_rfc3339_seconds(SystemTime::now() + time).to_string());
        let key = Key { id, name, scopes, repositories, quota, pending, created: now(), expires, revoked: None };
        let secret = format!("{PREFIX}{}", digest::hex(&digest::random::<32>()?));
        let row = [&key.id, &digest::of(secret.as_bytes()), &to_json(&key)?];
        self.0.get().execute("INSERT INTO keys VALUES (?, ?, ?)", row)?;
        Ok((key, secret))
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Key>, Error> {
        let database = self.0.get();
        let mut query = database.prepare("SELECT key FROM keys ORDER BY rowid")?;
        query.query_map([], |row| row.get::<_, String>(0))?.map(|json| from_json(&json?)).collect()
    }

    /// `which` is a key's id, name or secret.
    pub fn revoke(&self, which: &str) -> Result<Key, Error> {
        let named = self.list()?.into_iter().rfind(|key| key.id == which || key.name == which);
        let mut key = named.or_else(|| self.0.admit(which).ok()).ok_or_else(|| {
            Fault::Missing.because("there is no such key; `proofbox key list` shows their ids and names")
        })?;
        key.revoked.get_or_insert_with(now);
        self.0.get().execute("UPDATE keys SET key = ? WHERE id = ?", [&to_json(&key)?, &key.id])?;
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use super::Quota;

    #[test]
    fn quotas_are_read_as_people_write_them() {
        for (text, seconds) in [("5/hour", 3600), ("5/h", 3600), ("5 / day", 86_400), ("5/10m", 600)] {
            assert_eq!(text.parse::<Quota>().map(|quota| (quota.uses, quota.seconds)), Ok((5, seconds)));
        }
        assert!(["5", "0/h", "5/", "5/1ms", "x/h"].iter().all(|text| text.parse::<Quota>().is_err()));
    }
}
