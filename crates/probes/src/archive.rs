//! Files that come back from a sandbox as a tar.

use std::io::Read;

const MAX_FILES: usize = 20_000;

/// The plain files of a tar, as far as it can be read.
pub fn unpack(tar: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut archive = tar::Archive::new(tar);
    let entries = archive.entries().into_iter().flatten().map_while(Result::ok).take(MAX_FILES);
    let files = entries.filter(|entry| entry.header().entry_type().is_file()).filter_map(|mut entry| {
        let (name, mut bytes) =
            (String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned(), Vec::new());
        entry.read_to_end(&mut bytes).ok().map(|_| (name, bytes))
    });
    files.collect()
}

/// Unpacks the output of [`proofbox_ecosystems::artifacts::artifacts_script`]. Returns the files under their evidence
/// names, and the names of the files that the script left out.
pub fn artifacts(tar: &[u8]) -> (Vec<(String, Vec<u8>)>, Vec<String>) {
    let named = |path: &str| format!("artifact-{}", path.trim_start_matches("./").replace('/', "-"));
    let (lists, files): (Vec<_>, Vec<_>) =
        unpack(tar).into_iter().partition(|(path, _)| path.ends_with(proofbox_ecosystems::artifacts::LEFT_OUT));
    let left_out = lists
        .iter()
        .flat_map(|(_, list)| String::from_utf8_lossy(list).lines().take(20).map(named).collect::<Vec<_>>());
    (files.into_iter().map(|(path, bytes)| (named(&path), bytes)).collect(), left_out.collect())
}
