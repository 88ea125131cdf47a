//! What the kernel offers, asked without building a jail.

use crate::{confine, sys};

/// The kernel's Landlock version, if a jail can use it.
pub fn landlock() -> Option<u32> {
    sys::landlock_abi().filter(|abi| *abi >= confine::OLDEST_LANDLOCK)
}

/// Whether the kernel has seccomp filters.
pub fn seccomp() -> bool {
    std::fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("\nSeccomp_filters:"))
}
