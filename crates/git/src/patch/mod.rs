//! Applies a patch, in the forms in which people and agents save patches.

mod sections;
mod wrapping;

use std::fs;

use proofbox_report::Oid;
use sections::Section;

use crate::command::error_text;
use crate::edits::Index;
use crate::{Error, GitStore};

impl GitStore {
    /// The new tree, and the message if the patch is a mail.
    pub(crate) fn patched(&self, base: &Oid, saved: &[u8]) -> Result<(Oid, Option<String>), Error> {
        let (mut patch, mut message) = (wrapping::unwrapped(saved), None);
        if wrapping::is_mail(&patch) {
            (patch, message) = self.opened(&patch)?;
        }
        let sections = sections::read(&patch).map_err(Error::Input)?;
        let mut refusal = None;
        for strip in sections::strips(&sections) {
            let index = Index::of(self, base)?;
            let has_context = sections.iter().any(Section::has_context);
            let apply = |text: Vec<u8>| {
                let git = index.git().args(["apply", "--cached", "--whitespace=nowarn", strip]);
                // Git would put lines without context at the file's end, whatever their numbers.
                let done = git.args((!has_context).then_some("--unidiff-zero")).args(["-"]).input(text).output()?;
                Ok::<_, Error>((!done.status.success()).then(|| error_text(&done)))
            };
            let mut cause = apply(sections.iter().flat_map(|section| section.text(false)).collect())?;
            if cause.is_some() {
                // Shells, mail and chats lose the carriage returns of the files that have them.
                for section in &sections {
                    cause = apply(section.text(false))?;
                    if cause.is_some() && apply(section.text(true))?.is_some() {
                        break;
                    }
                    cause = None;
                }
            }
            match cause {
                None => return Ok((index.tree()?, message)),
                Some(cause) => refusal.get_or_insert(cause),
            };
        }
        Err(Error::Input(format!(
            "the patch does not apply to {}: {}; make it again, or name the base that it was made on",
            base.short(),
            refusal.unwrap_or_default()
        )))
    }

    /// The diffs of some mails, decoded, and their messages.
    fn opened(&self, mails: &[u8]) -> Result<(Vec<u8>, Option<String>), Error> {
        let (folder, mut diffs, mut messages) = (self.scratch()?, Vec::new(), Vec::new());
        let [body, diff] = ["body", "diff"].map(|name| folder.path().join(name));
        for mail in wrapping::mails(mails) {
            let git = self.git().args(["mailinfo", "--quoted-cr=nowarn"]).args([&body, &diff]);
            let done = git.input(mail).output()?;
            if !done.status.success() {
                let cause = error_text(&done);
                return Err(Error::Input(format!("the mail cannot be read: {cause}; give the patch by itself")));
            }
            let (headers, diff) = (String::from_utf8_lossy(&done.stdout), fs::read(&diff)?);
            // A cover letter has no diff.
            if sections::read(&diff).is_ok() {
                let subject = headers.lines().find_map(|line| line.strip_prefix("Subject: ")).unwrap_or_default();
                messages.push(format!("{subject}\n\n{}", String::from_utf8_lossy(&fs::read(&body)?)).trim().to_owned());
            }
            diffs.extend(wrapping::unwrapped(&diff));
        }
        Ok((diffs, Some(messages.join("\n\n")).filter(|message| !message.is_empty())))
    }
}
