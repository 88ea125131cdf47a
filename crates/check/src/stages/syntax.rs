//! Parses the changed files.

use proofbox_git::GitStore;
use proofbox_judge::SyntaxError;
use proofbox_report::Policy;
use proofbox_store::Error;

use crate::globs;
use crate::subject::Subject;

pub(crate) fn check(git: &GitStore, policy: &Policy, subject: &Subject<'_>) -> Result<Vec<SyntaxError>, Error> {
    let ignored = globs::of_policy("syntax", &policy.syntax_ignore)?;
    let deleted: Vec<_> = subject.differences.iter().filter(|change| change.new.is_none()).collect();

    let mut errors = Vec::new();
    for change in subject.differences.iter().filter(|change| !ignored.is_match(&change.path)) {
        let Some(new) = change.new.as_ref().filter(|new| new.mode.is_file()) else { continue };
        // A moved file is compared with its old version.
        let same_contents = || deleted.iter().filter_map(|gone| gone.old.as_ref()).find(|old| old.oid == new.oid);
        let same_name = || deleted.iter().find(|gone| gone.path.file_name() == change.path.file_name())?.old.as_ref();
        let old = change.old.as_ref().or_else(same_contents).or_else(same_name).filter(|old| old.mode.is_file());
        let old = old.map(|old| git.blob(&old.oid)).transpose()?;
        errors.extend(proofbox_syntax::check(&change.name(), old.as_deref(), &git.blob(&new.oid)?));
    }
    Ok(errors)
}
