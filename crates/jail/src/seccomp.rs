//! The system calls that a jail may not make.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::{Error, Primitive};

/// Calls that fail with `EPERM`, each group with its reason.
const DENIED: &[(&str, &[libc::c_long])] = &[
    ("a new namespace brings capabilities, and with them much more kernel code", &[libc::SYS_setns]),
    (
        "the root is final",
        &[
            libc::SYS_mount,
            libc::SYS_umount2,
            libc::SYS_pivot_root,
            libc::SYS_chroot,
            libc::SYS_open_tree,
            libc::SYS_move_mount,
            libc::SYS_fsopen,
            libc::SYS_fsconfig,
            libc::SYS_fsmount,
            libc::SYS_fspick,
            libc::SYS_mount_setattr,
        ],
    ),
    ("file handles reach past mounts", &[libc::SYS_open_by_handle_at]),
    ("key rings are shared with the host", &[libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key]),
    ("frequent ways into the kernel", &[libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd]),
    ("the kernel's log tells about the host", &[libc::SYS_syslog]),
    (
        "they act on the whole machine",
        &[
            libc::SYS_init_module,
            libc::SYS_finit_module,
            libc::SYS_delete_module,
            libc::SYS_kexec_load,
            libc::SYS_reboot,
            libc::SYS_swapon,
            libc::SYS_swapoff,
            libc::SYS_acct,
            libc::SYS_quotactl,
        ],
    ),
];

/// Calls that appear not to exist, so that libraries fall back to ones that the filter can inspect.
const ABSENT: &[(&str, &[libc::c_long])] = &[
    ("its flags are behind a pointer", &[libc::SYS_clone3]),
    (
        "its operations bypass seccomp",
        &[libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register],
    ),
];

/// Other families are either not confined by a network namespace (vsock) or rarely audited.
const SOCKET_FAMILIES: [libc::c_int; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// These ioctls put characters into a terminal's input.
const TERMINAL_INJECTION: [libc::Ioctl; 2] = [libc::TIOCSTI, libc::TIOCLINUX];

/// On x86-64, every call has a second number with this bit set, which a list of denials would miss.
const X32_BIT: u32 = 0x4000_0000;

pub(crate) fn apply() -> Result<(), Error> {
    let failed = |cause: String| Error::new(Primitive::Seccomp, "install the seccomp filter", cause);
    let program = [by_number(), by_arguments().map_err(|cause| failed(cause.to_string()))?].concat();
    seccompiler::apply_filter(&program).map_err(|cause| failed(cause.to_string()))
}

/// The filter for calls that are refused by number alone. It is hand-built for two reasons: the kernel tries every
/// number on a new filter, so a short one installs faster; and the library's filter supports only one error code.
fn by_number() -> BpfProgram {
    let step = |code: u32, k: u32, jt: usize, jf: u8| sock_filter { code: code as u16, jt: jt as u8, jf, k };
    let refuse = |error: libc::c_int| step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | error as u32, 0, 0);
    let mut program = vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_BIT, 0, 1),
        refuse(libc::ENOSYS),
    ];
    for (groups, error) in [(ABSENT, libc::ENOSYS), (DENIED, libc::EPERM)] {
        let calls: Vec<libc::c_long> = groups.iter().flat_map(|(_, calls)| *calls).copied().collect();
        // Each comparison jumps to the refusal on a match. The last one jumps past it otherwise.
        let compare = |(call, left): (&libc::c_long, usize)| {
            step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, *call as u32, left, u8::from(left == 0))
        };
        program.extend(calls.iter().zip((0..calls.len()).rev()).map(compare).chain([refuse(error)]));
    }
    program
}

/// The filter for calls that are refused by their arguments. It also kills a process that uses another architecture's
/// numbers.
fn by_arguments() -> Result<BpfProgram, BackendError> {
    let argument = |index, op, value| SeccompCondition::new(index, SeccompCmpArgLen::Dword, op, value);
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();

    // Without a new user namespace, the other kinds need capabilities that nothing inside has.
    let new_user = libc::CLONE_NEWUSER as u64;
    for call in [libc::SYS_clone, libc::SYS_unshare] {
        rules.insert(call, vec![SeccompRule::new(vec![argument(0, SeccompCmpOp::MaskedEq(new_user), new_user)?])?]);
    }
    let other_family = SOCKET_FAMILIES.iter().map(|&family| argument(0, SeccompCmpOp::Ne, family as u64));
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(other_family.collect::<Result<_, _>>()?)?]);
    let injection = TERMINAL_INJECTION
        .iter()
        .map(|&request| SeccompRule::new(vec![argument(1, SeccompCmpOp::Eq, u64::from(request as u32))?]));
    rules.insert(libc::SYS_ioctl, injection.collect::<Result<_, _>>()?);

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}
