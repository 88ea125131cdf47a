//! The only way out of a sandbox.
//!
//! The sandbox's network has nothing but loopback. On it, proofbox answers name lookups with a stand-in address
//! for each allowed name, and accepts connections to those addresses. The address that a program dialled thus says
//! which name it meant, whatever protocol it speaks, and no program needs proxy settings.
//!
//! Most connections are relayed as they are. Where methods, paths, secrets, mocks or a trace call for it, proofbox
//! ends TLS itself, with an [`Authority`] that only this sandbox trusts, and reads each request.

mod authority;
pub mod client;
mod connection;
mod dns;
mod egress;
mod exchange;
mod har;
mod http_connection;
mod intercept;
mod journal;
mod mock;
mod policy;
mod proxy;
mod redact;
mod relay;
mod risk;
mod rule;
mod secret;
mod tcp;
mod upstream;
mod url;
mod vault;

pub use authority::Authority;
pub use connection::Sockets;
pub use egress::{Egress, RESOLVER};
pub use har::Har;
pub use journal::{Mark, Seen};
pub use mock::Mock;
pub use policy::{Pin, Policy};
pub use proxy::Proxy;
pub use redact::Redactor;
pub use rule::Rule;
pub use secret::{Grant, Secret};
pub use url::{Url, urls_in, without_credentials};

fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
