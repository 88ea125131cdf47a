//! SHA-256, for evidence and cache keys, and random bytes.

use proofbox_sandbox::Context;
use sha2::{Digest, Sha256};

use crate::error::Error;

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES], Error> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|cause| std::io::Error::other(cause.to_string())).doing("get random bytes")?;
    Ok(bytes)
}

/// A random id for a check or a run.
pub fn new_id() -> Result<String, Error> {
    Ok(hex(&random::<6>()?))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn of(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

/// A key for a cache, from everything that the cached thing depends on.
pub fn short(inputs: &impl std::fmt::Debug) -> String {
    of(format!("{inputs:?}").as_bytes())[..24].to_owned()
}

/// A cache name that is specific to this build of proofbox, for results that another build might compute differently.
pub fn of_this_binary(name: &str) -> String {
    let file = std::fs::metadata("/proc/self/exe").or_else(|_| std::env::current_exe()?.metadata());
    format!("{name}-{}", short(&(env!("CARGO_PKG_VERSION"), file.ok().map(|file| (file.len(), file.modified().ok())))))
}
