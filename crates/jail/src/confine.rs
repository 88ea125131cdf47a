//! Drops the privileges that set-up needed. The command inherits these restrictions, which cannot be undone.

use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    path_beneath_rules,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, CapabilitySets};

use crate::error::Step;
use crate::{Error, Plan, Primitive, seccomp, sys};

/// Version 1 forbids every rename between folders, which ordinary builds need.
pub(crate) const OLDEST_LANDLOCK: u32 = 2;
const NEWEST_LANDLOCK: ABI = ABI::V6;

/// Returns the kernel's Landlock version if Landlock was applied.
pub(crate) fn apply(plan: &Plan, has_pids_cgroup: bool) -> Result<Option<u32>, Error> {
    // The rlimit would refuse a process before the cgroup does, and only the cgroup records that it happened.
    let processes = (!has_pids_cgroup).then_some((Resource::Nproc, plan.limits.processes));
    for (resource, wanted) in [(Resource::Core, 0), (Resource::Fsize, plan.limits.disk)].into_iter().chain(processes) {
        let max = Some(getrlimit(resource).maximum.map_or(wanted, |present| present.min(wanted)));
        setrlimit(resource, Rlimit { current: max, maximum: max }).step(Primitive::Process, "set resource limits")?;
    }
    drop_capabilities().step(Primitive::Namespaces, "drop capabilities")?;
    let abi = plan.landlock.then(|| landlock(plan)).transpose()?;
    seccomp::apply()?;
    Ok(abi)
}

/// No program can gain a privilege from here on. This process keeps its own, so this can be done early.
pub(crate) fn bound() -> rustix::io::Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    for bit in 0..u64::BITS {
        match rustix::thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << bit)) {
            Err(rustix::io::Errno::INVAL) => break,
            other => other?,
        }
    }
    Ok(())
}

fn drop_capabilities() -> rustix::io::Result<()> {
    let none = CapabilitySet::empty();
    rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })
}

fn landlock(plan: &Plan) -> Result<u32, Error> {
    let failed = |cause: &dyn ToString| Error::new(Primitive::Landlock, "apply Landlock", cause.to_string());
    let abi = sys::landlock_abi()
        .filter(|abi| *abi >= OLDEST_LANDLOCK)
        .ok_or_else(|| failed(&"this kernel has it switched off, or is older than Linux 5.19"))?;
    let restrict = || -> Result<RulesetStatus, RulesetError> {
        let everything = AccessFs::from_all(NEWEST_LANDLOCK);
        Ruleset::default()
            .handle_access(everything)?
            .scope(Scope::from_all(NEWEST_LANDLOCK))?
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::from_read(NEWEST_LANDLOCK)))?
            // Processes set their own name and OOM score there; the dangerous parts are read-only mounts.
            .add_rules(path_beneath_rules(["/proc"], AccessFs::WriteFile | AccessFs::Truncate))?
            .add_rules(path_beneath_rules(plan.writable_targets(), everything))?
            .restrict_self()
            .map(|status| status.ruleset)
    };
    // The library silently skips what the kernel lacks, so its status is the only proof.
    match restrict().map_err(|cause| failed(&cause))? {
        RulesetStatus::NotEnforced => Err(failed(&"the kernel did not enforce the rules")),
        RulesetStatus::FullyEnforced | RulesetStatus::PartiallyEnforced => Ok(abi),
    }
}
