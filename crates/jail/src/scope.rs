//! Asks systemd for a cgroup of proofbox's own. Under cgroup v2, a cgroup that holds processes can give its children no
//! limits, and a shell's cgroup holds at least the shell. So proofbox moves to a new scope, into a leaf beside its jails.
//! A service whose cgroup is delegated to it needs no scope.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant, UNIX_EPOCH};

pub(crate) const MOUNT: &str = "/sys/fs/cgroup";
/// The cgroup below the scope that holds proofbox itself, and the helpers that it starts.
pub(crate) const LEAF: &str = "proofbox-main";
const TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn is_unified() -> bool {
    Path::new(MOUNT).join("cgroup.controllers").exists()
}

/// Moves this process, the first time that it is called. Where that does not work, the watchdog enforces the limits.
pub(crate) fn enter() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| _ = to_divide().and_then(|cgroup| divide(&cgroup)));
}

fn own_cgroup() -> Option<PathBuf> {
    let listed = fs::read_to_string("/proc/self/cgroup").ok()?;
    Some(Path::new(MOUNT).join(listed.lines().find_map(|line| line.strip_prefix("0::/"))?))
}

/// A cgroup that holds nothing but proofbox, and is its to divide.
fn to_divide() -> Option<PathBuf> {
    let has_systemd = is_unified() && Path::new("/run/systemd/system").exists();
    let own = has_systemd.then(own_cgroup)?.filter(|own| !own.ends_with(LEAF))?;
    let is_main_process = std::env::var("SYSTEMD_EXEC_PID").is_ok_and(|pid| pid == std::process::id().to_string());
    if is_main_process && is_delegated(&own) {
        return Some(own);
    }
    // Leaving would free proofbox and its sandboxes from what an administrator has set.
    let is_set = |file: PathBuf| fs::read_to_string(file).is_ok_and(|limit| !limit.starts_with("max"));
    let is_confining = |cgroup: &Path| {
        cgroup.ends_with("system.slice")
            || ["memory.max", "memory.high", "cpu.max"].iter().any(|name| is_set(cgroup.join(name)))
    };
    (!own.ancestors().any(is_confining)).then(create)?
}

/// One of systemd's programs, for the user's service manager or else the system's.
fn client(program: &str, of_user: bool) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")
        .env("XDG_RUNTIME_DIR", format!("/run/user/{}", rustix::process::geteuid().as_raw()))
        .arg(if of_user { "--user" } else { "--system" })
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    command
}

fn is_delegated(service: &Path) -> bool {
    let of_user = service.iter().any(|unit| unit.as_encoded_bytes().starts_with(b"user@"));
    let said = client("systemctl", of_user)
        .args(["show", "--value", "--property=Delegate"])
        .args(service.file_name())
        .output();
    said.is_ok_and(|said| said.stdout.starts_with(b"yes"))
}

/// Returns the scope's cgroup once this process is in it.
fn create() -> Option<PathBuf> {
    let (user, pid) = (rustix::process::geteuid(), std::process::id().to_string());
    // A box's supervisor keeps the scope of an earlier process alive, which may have had the same id.
    let unit = format!("proofbox-{pid}-{}.scope", UNIX_EPOCH.elapsed().unwrap_or_default().as_secs());
    let asked = client("busctl", !user.is_root())
        .arg(format!("--timeout={}", TIMEOUT.as_secs()))
        .args(["call", "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"])
        .args(["StartTransientUnit", "ssa(sv)a(sa(sv))", &unit, "fail", "3"])
        .args(["PIDs", "au", "1", &pid, "Delegate", "b", "true", "CollectMode", "s", "inactive-or-failed", "0"])
        .stdout(Stdio::null())
        .status();
    let began = Instant::now();
    while asked.as_ref().is_ok_and(|status| status.success()) && began.elapsed() < TIMEOUT {
        if let Some(scope) = own_cgroup().filter(|own| own.ends_with(&unit)) {
            return Some(scope);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

/// Empties the scope into the leaf, and gives the scope's children the controllers.
fn divide(scope: &Path) -> Option<()> {
    let leaf = scope.join(LEAF);
    fs::create_dir(&leaf).ok()?;
    // Another thread may start a process in the scope meanwhile, and systemd may still be switching the controllers on.
    (0..20).find_map(|attempt| {
        std::thread::sleep(Duration::from_millis(attempt * 2));
        for pid in fs::read_to_string(scope.join("cgroup.procs")).ok()?.lines() {
            let _ = fs::write(leaf.join("cgroup.procs"), pid);
        }
        fs::write(scope.join("cgroup.subtree_control"), "+memory +pids").ok()
    })
}
