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

/// The path, in a layer, of the file that every test run opens. It shows whether the watch works.
fn control() -> PathBuf {
    Path::new("home").join(Path::new(mounts::READ_ALWAYS).file_name().unwrap_or_default())
}

impl LoadWatch {
    /// `None` if watching would show nothing, such as when the tests open build outputs and not the sources.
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
        // In modes other than native, the tests open copies of the files.
        if sources.is_empty()
            || runner.environment.mode() != SandboxMode::Native
            || facts.untouched_by_change
            || suite.builds.iter().any(|build| build.needed)
            || sources.iter().any(read_by_setup)
        {
            return None;
        }
        let layer = change.drafts.first()?.files();
        // A build may have left anything at this path, including a symlink.
        (!layer.join("home").is_symlink()).then(|| File::create_new(layer.join(control())).ok())??;
        let folders = sources.iter().filter_map(|path| Some(Path::new("work").join(path).parent()?.to_owned()));
        Some(Self { watch: ReadWatch::of_folders(&layer, folders.chain(["home".into()])), sources })
    }

    /// The sources that were never opened. Empty on older kernels, which do not report opens through an overlay.
    pub fn unloaded(self) -> Vec<String> {
        let Some(opened) = self.watch.finish().filter(|opened| opened.contains(&control())) else { return Vec::new() };
        self.sources.into_iter().filter(|path| !opened.contains(&Path::new("work").join(path))).collect()
    }
}
