//! Everything that one check observed.

use std::collections::BTreeSet;

use proofbox_report::{Decision, DependencyChange, DependencyPolicy, Isolation, SandboxMode, Traffic};

use crate::facts::calls::CallFacts;
use crate::facts::edit::TestName;
use crate::facts::lines::ChangedFile;
use crate::facts::problems::{InfrastructureError, StaticFinding, SyntaxError};
use crate::facts::review::ReviewFacts;
use crate::facts::runtime::RuntimeFacts;
use crate::facts::suite::SuiteFacts;

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub mode: SandboxMode,
    /// The change's tree is identical to the base's.
    pub empty: bool,
    /// Untracked credential files that were kept out of the change.
    pub excluded: Vec<String>,
    /// The policy came from a flag, not from the base.
    pub policy_from_flag: bool,
    /// The policy says that the sides' behaviour is not to be compared.
    pub skips_comparison: bool,
    pub dependency_policy: DependencyPolicy,
    /// For a past commit: the day from which releases of packages were ignored.
    pub packages_as_of: Option<String>,
    pub must_fix: Vec<String>,
    /// A person's rejection of this tree, or of the last change from the same branch.
    pub rejection: Option<Decision>,
    /// The id of a review that reproduced a fault in this change.
    pub disproved_by: Option<String>,
    pub syntax: Vec<SyntaxError>,
    pub static_findings: Vec<StaticFinding>,
    pub dependencies: Vec<DependencyChange>,
    /// Why the commits of the change's branch could not all be searched for secrets.
    pub unsearched_history: Option<String>,
    /// For a fix: the tests that failed in the check being fixed.
    pub failed_earlier: Vec<String>,
    /// For a fix: it reverts all of the original change except its tests.
    pub reverts_change: bool,
    /// Submodules whose pinned commit is not on this machine, and whether the change moves them.
    pub missing_submodules: Vec<(String, bool)>,
    /// The changed files that the sandboxes have only as Git LFS pointers.
    pub missing_lfs_files: Vec<String>,
    /// Folders of projects that only the change has, and that nothing ran for.
    pub new_projects: Vec<String>,
    /// How the network policy could be used to take private data out.
    pub leak_risk: Option<String>,
    pub changed_files: Vec<ChangedFile>,
    /// The tests that the change adds to its sources. Where titles may be computed, a file stands for its tests.
    pub written_tests: Vec<TestName>,
    /// The tests whose calls lead to a changed function, as far as names show.
    pub calling_tests: Vec<TestName>,
    pub suites: Vec<SuiteFacts>,
    pub calls: CallFacts,
    pub runtime: RuntimeFacts,
    pub review: Option<ReviewFacts>,
    pub sandboxes: SandboxFacts,
    pub infrastructure_errors: Vec<InfrastructureError>,
}

/// The isolation and traffic of all of a check's sandboxes.
#[derive(Clone, Debug, Default)]
pub struct SandboxFacts {
    /// The weakest isolation of any sandbox.
    pub isolation: Option<Isolation>,
    pub traffic: BTreeSet<Traffic>,
    /// The requests from tests that were denied.
    pub denied: BTreeSet<Traffic>,
    /// The names of artifacts that were too large to keep.
    pub dropped_artifacts: BTreeSet<String>,
}
