//! Unpacks the test reporters and wrappers that are compiled into the binary.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use proofbox_ecosystems::tools;
use proofbox_sandbox::{Context, Dirs, TempFolder};
use proofbox_store::{Error, digest};

/// Differs whenever the tools do.
pub(crate) fn version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| digest::short(&tools::files()));
    &VERSION
}

pub(crate) fn install_tools(dirs: &Dirs) -> Result<PathBuf, Error> {
    let folder = dirs.cache.join(format!("tools-{}", version()));
    if !folder.exists() {
        let draft = TempFolder::new(dirs)?;
        let write = |(path, contents): &(&str, &str)| {
            let file = draft.path().join(path);
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::write(&file, contents)?;
            fs::set_permissions(file, fs::Permissions::from_mode(if path.starts_with("bin/") { 0o755 } else { 0o644 }))
        };
        tools::files().iter().try_for_each(write).doing("unpack the test reporters")?;
        // Another check may have installed them first.
        fs::rename(draft.path(), &folder)
            .or_else(|cause| folder.exists().then_some(()).ok_or(cause))
            .doing("unpack the test reporters")?;
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tools_and_the_sandbox_agree_on_paths() {
        assert_eq!(
            (proofbox_ecosystems::mounts::WORK, proofbox_ecosystems::mounts::OUT),
            (proofbox_sandbox::WORK, proofbox_sandbox::OUT)
        );
    }
}
