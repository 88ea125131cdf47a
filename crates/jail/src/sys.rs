//! The system calls that rustix does not wrap.

use std::ffi::CString;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::Pid;

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Like `fork`, with the child as PID 1 of new namespaces. The child gets `None`. Only the keeper calls this.
pub(crate) fn fork_into_namespaces() -> io::Result<Option<Pid>> {
    let flags = libc::CLONE_NEWUSER
        | libc::CLONE_NEWNS
        | libc::CLONE_NEWPID
        | libc::CLONE_NEWNET
        | libc::CLONE_NEWIPC
        | libc::CLONE_NEWUTS
        | libc::CLONE_NEWCGROUP
        | libc::SIGCHLD;
    // SAFETY: with no stack and no shared memory this is a fork. The keeper is freshly executed and has one
    // thread, so the child inherits no lock that another thread holds.
    let pid =
        checked(unsafe { libc::syscall(libc::SYS_clone, libc::c_long::from(flags), 0usize, 0usize, 0usize, 0usize) })?;
    Ok(Pid::from_raw(pid as i32))
}

/// Ends the process without running destructors, which in a forked child would undo the parent's work.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` touches no memory of this process.
    unsafe { libc::_exit(status) }
}

/// Closes whatever proofbox's own parent left open without close-on-exec. Only the start of the keeper calls this.
pub(crate) fn close_inherited_descriptors() {
    // SAFETY: nothing in this freshly executed process owns a descriptor above 2 yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, 0u32) };
}

/// Closes a descriptor whose owner is in a stack frame to which this forked child never returns.
pub(crate) fn close_in_forked_child(fd: BorrowedFd<'_>) {
    // SAFETY: the child leaves through `exit`, so the owner neither uses nor closes the descriptor again.
    unsafe { libc::close(fd.as_raw_fd()) };
}

/// Adds `MOUNT_ATTR_*` flags to a mount and, if `recursive`, to all below it.
pub(crate) fn restrict_mount(path: &Path, attributes: u64, recursive: bool) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // `struct mount_attr`: attributes to set, attributes to clear, propagation, user namespace.
    let request: [u64; 4] = [attributes, 0, 0, 0];
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the kernel only reads `path` and `request`, which outlive the call, and is told the latter's size.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &raw const request,
            size_of_val(&request),
        )
    })
    .map(drop)
}

/// The kernel's Landlock ABI version, if it has Landlock enabled.
pub(crate) fn landlock_abi() -> Option<u32> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: with this flag the kernel reads no memory and creates no descriptor.
    let abi = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    u32::try_from(abi).ok()
}

fn interface_request(name: &str) -> libc::ifreq {
    // SAFETY: `ifreq` is integers and a union of integers and pointers, for all of which zero is a value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    for (to, from) in request.ifr_name.iter_mut().zip(name.bytes().take(libc::IFNAMSIZ - 1)) {
        *to = from as libc::c_char;
    }
    request
}

fn configure_interface(socket: BorrowedFd<'_>, what: libc::c_ulong, request: &libc::ifreq) -> io::Result<()> {
    // SAFETY: both callers pass a request number for which the kernel only reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), what as libc::Ioctl, request) }.into()).map(drop)
}

pub(crate) fn raise_loopback(socket: BorrowedFd<'_>) -> io::Result<()> {
    let mut request = interface_request("lo");
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
    configure_interface(socket, libc::SIOCSIFFLAGS, &request)
}

pub(crate) fn add_loopback_address(socket: BorrowedFd<'_>, alias: usize, address: Ipv4Addr) -> io::Result<()> {
    let mut request = interface_request(&format!("lo:{alias}"));
    // A `sockaddr_in` has its port in the first two bytes of the data and its address in the next four.
    let mut sa_data = [0; 14];
    sa_data[2..6].copy_from_slice(&address.octets().map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as libc::sa_family_t, sa_data };
    configure_interface(socket, libc::SIOCSIFADDR, &request)
}
