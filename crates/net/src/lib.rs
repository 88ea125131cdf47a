//! The only way out of a sandbox.
//!
//! The sandbox's network has nothing but loopback. On it, proofbox answers name lookups with a stand-in address
//! for each allowed name, and accepts connections to those addresses. The address that a program dialled thus says
//! which name it meant, whatever protocol it speaks, and no program needs proxy settings.

mod dns;
mod egress;
mod policy;
mod upstream;
mod url;

pub use egress::{Egress, RESOLVER};
pub use policy::{Policy, Rule};
pub use upstream::Proxy;
pub use url::{Url, urls_in, without_credentials};
