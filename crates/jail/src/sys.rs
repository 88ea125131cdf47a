//! The system calls that rustix does not wrap.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::{Pid, WaitOptions};

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Keeps the C library from loading the system's plug-ins for host and user names, which a static binary cannot survive.
/// Call it before any thread starts.
#[cfg(target_env = "gnu")]
pub fn use_built_in_name_services() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"services", c"files")] {
        // SAFETY: both are static C strings, and there is no other thread that could be looking a name up.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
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
    // SAFETY: with no stack and no shared memory this is a fork. The keeper has one thread,
    // so the child inherits no lock that another thread holds.
    let pid =
        checked(unsafe { libc::syscall(libc::SYS_clone, libc::c_long::from(flags), 0usize, 0usize, 0usize, 0usize) })?;
    Ok(Pid::from_raw(pid as i32))
}

/// The child gets `None`. Only PID 1 of a jail, and [`fork_if_alone`], call this.
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the caller has one thread, so the child inherits no lock that another thread holds.
    Ok(Pid::from_raw(checked(unsafe { libc::fork() }.into())? as i32))
}

/// Like `fork`, if this process has one thread.
pub(crate) fn fork_if_alone() -> io::Result<Option<Pid>> {
    // The folder has a link for each thread, plus the two that every folder has.
    if rustix::fs::stat("/proc/self/task")?.st_nlink != 3 {
        return Err(io::ErrorKind::Unsupported.into());
    }
    fork()
}

/// Overwrites this process's environment and arguments, which `/proc` shows. Only a forked keeper calls this.
pub(crate) fn wipe_args_and_env(name: &str) {
    unsafe extern "C" {
        static program_invocation_name: *mut u8;
        static environ: *const *mut libc::c_char;
    }
    let length: usize = std::env::args_os().map(|argument| argument.len() + 1).sum();
    // SAFETY: the kernel lays out the arguments in one writable stretch that starts with the program's name, and
    // `environ` is a list of writable strings that ends in null. This process has one thread, and borrows neither.
    unsafe {
        program_invocation_name.write_bytes(0, length);
        program_invocation_name.copy_from(name.as_ptr(), name.len().min(length.saturating_sub(1)));
        for variable in (0..).map(|place| *environ.add(place)).take_while(|variable| !variable.is_null()) {
            variable.write_bytes(0, libc::strlen(variable));
        }
    }
}

/// Does nothing unless this process is PID 1. Among the callers, only a jail's first process is.
pub(crate) fn kill_all_in_the_jail() {
    if rustix::process::getpid().is_init() {
        // SAFETY: it touches no memory.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
}

/// Waits for any child, including one that was cloned without an exit signal.
pub(crate) fn reap_any() -> rustix::io::Result<()> {
    rustix::process::wait(WaitOptions::from_bits_retain(libc::__WALL as u32)).map(drop)
}

/// Only PID 1 calls this, just before its end.
pub(crate) fn close_standard_streams() {
    // SAFETY: no value owns these descriptors, and nothing is opened or printed afterwards.
    unsafe { libc::syscall(libc::SYS_close_range, 0u32, 2u32, 0u32) };
}

/// Resets SIGCHLD. If the parent ignored it, that is inherited, and no child's status could be read.
pub(crate) fn keep_children_for_reaping() {
    // SAFETY: the default disposition runs no code of this process.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
}

/// Resets the signals that `nohup` and a script's `&` ignore. Otherwise a test or probe that sends one would always
/// fail.
pub(crate) fn reset_ignored_signals() {
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the default disposition runs no code of this process.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Lets this process hand its terminal from one process group to another, whichever has it.
pub(crate) fn ignore_terminal_stops(ignore: bool) {
    // SAFETY: neither disposition runs any code of this process.
    unsafe { libc::signal(libc::SIGTTOU, if ignore { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Ends the process without running destructors, which in a forked child would undo the parent's work.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` touches no memory of this process.
    unsafe { libc::_exit(status) }
}

/// Closes whatever proofbox's own parent left open without close-on-exec. Only the start of the keeper calls this.
pub(crate) fn close_inherited_descriptors() {
    // SAFETY: whatever owns a descriptor above 2 is in a stack frame to which the keeper never returns.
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

pub(crate) fn raise_loopback(socket: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: `ifreq` is integers and a union of integers and pointers, for all of which zero is a value.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: for this request number the kernel only reads one `ifreq`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as libc::Ioctl, &request) }.into()).map(drop)
}

/// Lets only TCP resets that acknowledge a first packet reach a raw IPv4 socket.
pub(crate) fn keep_only_refusals(socket: BorrowedFd<'_>) -> io::Result<()> {
    const RESET_AND_ACKNOWLEDGE: u32 = 0x14;
    let step = |code: u32, k: u32, jf: u8| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        // The length of the IP header; then TCP's flags, and its sequence number, which is 0 in a refusal.
        step(libc::BPF_LDX | libc::BPF_B | libc::BPF_MSH, 0, 0),
        step(libc::BPF_LD | libc::BPF_B | libc::BPF_IND, 13, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, RESET_AND_ACKNOWLEDGE, 3),
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_IND, 4, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 0, 1),
        step(libc::BPF_RET | libc::BPF_K, 128, 0),
        step(libc::BPF_RET | libc::BPF_K, 0, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (option, size) = ((&raw const program).cast(), size_of_val(&program) as libc::socklen_t);
    // SAFETY: the kernel copies `program` and the steps that it points at, both of which outlive the call.
    checked(
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, option, size) }.into(),
    )
    .map(drop)
}

/// Installs a seccomp filter whose notifications go to the returned descriptor.
pub(crate) fn filter_with_listener(steps: &mut [libc::sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the kernel copies `program` and the steps that it points at, both of which outlive the call.
    let fd =
        checked(unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

pub(crate) fn receive_call(listener: BorrowedFd<'_>) -> io::Result<libc::seccomp_notif> {
    // SAFETY: the structure is all integers, and the kernel wants it zeroed.
    let mut asked: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: the request's number holds the size of this structure, and the kernel writes no more.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut asked) }.into())
        .map(|_| asked)
}

/// Without a result, the kernel carries the call out itself.
pub(crate) fn answer_call(listener: BorrowedFd<'_>, id: u64, result: Option<Result<(), rustix::io::Errno>>) {
    let error = result.and_then(Result::err).map_or(0, |error| -error.raw_os_error());
    let flags = if result.is_none() { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 } else { 0 };
    let answer = libc::seccomp_notif_resp { id, val: 0, error, flags };
    // SAFETY: the kernel only reads `answer`, which outlives the call.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer) };
}
