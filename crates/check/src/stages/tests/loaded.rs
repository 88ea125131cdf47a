//! Learns from the kernel which changed source files a test run never opens.

use std::fs::File;
use std::path::{Path, PathBuf};

use proofbox_ecosystems::{Suite, is_manifest, mounts};
use proofbox_judge::SuiteFacts;
use proofbox_report::{Files, SandboxMode};
use proofbox_sandbox::layer::ReadWatch;
use proofbox_syntax::harness::is_harness;
use proofbox_syntax::is_interpreted;
use proofbox_workspace::{BuiltTree, CommandRunner};

pub(super) struct LoadWatch {
    watch: ReadWatch,
    sources: Vec<String>,
}

/// In a layer, the file that every test run opens.
fn control() -> PathBuf {
    Path::new("home").join(Path::new(mounts::READ_ALWAYS).file_name().unwrap_or_default())
}

impl LoadWatch {
    /// `None` if there is nothing to learn: where a build stands between a source and the tests, they open neither.
    pub fn start(
        runner: &CommandRunner<'_>,
        suite: &Suite,
        change: &BuiltTree<'_>,
        facts: &SuiteFacts,
    ) -> Option<Self> {
        let is_source =
            |path: &&String| is_interpreted(path) && suite.speaks(path) && !is_harness(path) && !is_manifest(path);
        let is_loadable = |path: &&String| {
            Path::new(path).starts_with(&suite.dir) && change.tree.read(path).is_some_and(|text| !text.is_empty())
        };
        let sources: Vec<String> = facts.changed.iter().filter(is_source).filter(is_loadable).cloned().collect();
        let read_by_setup = |path: &String| change.state.setup_read.as_ref().is_none_or(|read| read.contains(path));
        // Elsewhere the tests open copies.
        if sources.is_empty()
            || runner.environment.mode() != SandboxMode::Native
            || facts.untouched_by_change
            || suite.builds.iter().any(|build| build.needed)
            || sources.iter().any(read_by_setup)
        {
            return None;
        }
        let layer = change.drafts.first()?.files();
        // A build may have left anything here, a link too.
        (!layer.join("home").is_symlink()).then(|| File::create_new(layer.join(control())).ok())??;
        let folders = sources.iter().filter_map(|path| Some(Path::new("work").join(path).parent()?.to_owned()));
        Some(Self { watch: ReadWatch::of_folders(&layer, folders.chain(["home".into()])), sources })
    }

    /// Older kernels do not tell what is opened through an overlay; then nothing is claimed.
    pub fn unloaded(self) -> Vec<String> {
        let Some(opened) = self.watch.finish().filter(|opened| opened.contains(&control())) else { return Vec::new() };
        self.sources.into_iter().filter(|path| !opened.contains(&Path::new("work").join(path))).collect()
    }
}
