//! What the kernel offers, asked without building a jail.

use std::sync::LazyLock;

use rustix::fs::{MemfdFlags, XattrFlags, fsetxattr, memfd_create};

use crate::{confine, sys};

/// The kernel's Landlock version, if a jail can use it.
pub fn landlock() -> Option<u32> {
    sys::landlock_abi().filter(|abi| *abi >= confine::OLDEST_LANDLOCK)
}

/// Whether the kernel has seccomp filters.
pub fn seccomp() -> bool {
    std::fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("\nSeccomp_filters:"))
}

/// Whether an overlay can keep its writes in memory. It marks folders with `user.*` attributes, which tmpfs has only
/// since Linux 6.6. Without them the overlay mounts, but cannot remove a folder.
pub fn overlay_in_memory() -> bool {
    static WORKS: LazyLock<bool> = LazyLock::new(|| {
        memfd_create("probe", MemfdFlags::CLOEXEC)
            .and_then(|file| fsetxattr(file, "user.probe", b"y", XattrFlags::empty()))
            .is_ok()
    });
    *WORKS
}
