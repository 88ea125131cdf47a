//! What to do when the kernel refuses something that a native sandbox needs.

use std::fs;
use std::path::Path;

use proofbox_jail::Primitive;

pub(crate) fn remedy(primitive: Primitive) -> String {
    let setting =
        |name: &str| fs::read_to_string(Path::new("/proc/sys").join(name)).ok().map(|value| value.trim().to_owned());
    let in_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|mark| Path::new(mark).exists())
        || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    let binary = std::env::current_exe().unwrap_or_else(|_| "/usr/local/bin/proofbox".into());
    remedy_for(primitive, &setting, in_container, &binary)
}

pub(crate) fn remedy_for(
    primitive: Primitive,
    setting: &dyn Fn(&str) -> Option<String>,
    in_container: bool,
    binary: &Path,
) -> String {
    let is = |name: &str, value: &str| setting(name).as_deref() == Some(value);
    let is_restricted = is("kernel/apparmor_restrict_unprivileged_userns", "1");
    match primitive {
        Primitive::Landlock => "boot Linux 5.19 or later with `landlock` in its `lsm=` list, or do without it: \
             put `landlock = false` in proofbox's config.toml"
            .into(),
        Primitive::Seccomp => "use a kernel built with CONFIG_SECCOMP_FILTER".into(),
        Primitive::Overlay => "use Linux 5.11 or later, and set PROOFBOX_HOME to a folder on ext4, XFS or btrfs, or since \
             Linux 6.6 on tmpfs (in a container: a volume); for `run` on a network or FUSE folder, add --copy"
            .into(),
        Primitive::Process | Primitive::Terminal => "raise the limit that it names, or run `proofbox doctor`".into(),
        _ if in_container => {
            // Where AppArmor restricts user namespaces, it does so for exactly the processes that have no profile.
            let profile = if is_restricted { "proofbox-container" } else { "unconfined" };
            let flags = format!(
                "start the container with `--security-opt seccomp=unconfined --security-opt apparmor={profile} \
                 --security-opt systempaths=unconfined` (Podman: `--security-opt unmask=ALL`), and put PROOFBOX_HOME on a \
                 volume; or use --mode docker with an engine that it can reach, or --mode local if the container is \
                 isolation enough"
            );
            if is_restricted { format!("{flags}. On the host, first {}", to_load_profile(profile, "")) } else { flags }
        }
        _ if is_restricted => {
            let attachment = format!(" \"{}\"", binary.display());
            format!("AppArmor forbids user namespaces here; {}", to_load_profile("proofbox", &attachment))
        }
        _ if is("kernel/unprivileged_userns_clone", "0") => "run `sudo sysctl kernel.unprivileged_userns_clone=1`".into(),
        _ if is("user/max_user_namespaces", "0") => "run `sudo sysctl user.max_user_namespaces=15000`".into(),
        _ => "proofbox needs user namespaces and a readable /proc; it cannot run inside another sandbox that forbids them, \
             its own included. --mode docker needs neither"
            .into(),
    }
}

/// A profile that allows user namespaces, and confines nothing.
fn to_load_profile(name: &str, attachment: &str) -> String {
    format!(
        "save this as /etc/apparmor.d/{name} and run `sudo apparmor_parser -r /etc/apparmor.d/{name}`:\n\
         abi <abi/4.0>,\ninclude <tunables/global>\nprofile {name}{attachment} flags=(unconfined) {{\n  userns,\n}}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_fits_the_machine() {
        let remedy = |name: &str, value: &str, in_container| {
            let setting = |asked: &str| (asked == name).then(|| value.to_owned());
            remedy_for(Primitive::Namespaces, &setting, in_container, Path::new("/opt/proofbox"))
        };
        assert!(
            remedy("kernel/apparmor_restrict_unprivileged_userns", "1", false)
                .contains("profile proofbox \"/opt/proofbox\"")
        );
        assert!(remedy("user/max_user_namespaces", "0", false).contains("sysctl user.max_user_namespaces"));
        assert!(remedy("", "", true).contains("seccomp=unconfined --security-opt apparmor=unconfined"));
        let on_ubuntu = remedy("kernel/apparmor_restrict_unprivileged_userns", "1", true);
        assert!(
            on_ubuntu.contains("apparmor=proofbox-container") && on_ubuntu.contains("profile proofbox-container flags")
        );
    }
}
