//! A native sandbox's `/etc/hosts`.

use crate::host::USER;

/// `names` are further names for the loopback address.
pub fn hosts_file(names: &[&str]) -> String {
    let lines: String = ["localhost", USER].iter().chain(names).map(|name| format!("127.0.0.1 {name}\n")).collect();
    lines + "::1 localhost ip6-localhost\n"
}
