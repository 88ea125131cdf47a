//! The forms in which a report is printed and written.

use std::path::{Path, PathBuf};

use proofbox_forge::formats::{self, markdown};
use proofbox_report::Report;
use proofbox_sandbox::Context;

use crate::failure::{Exit, Failure};
use crate::render::{self, Extent};

#[derive(clap::Args)]
#[command(next_help_heading = "For other tools")]
pub struct FormatFlags {
    /// Write the report as JUnit XML; - prints it
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the findings as SARIF; - prints them
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    /// Write the report as Markdown; - prints it
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

pub fn write(file: &Path, bytes: &[u8]) -> Result<(), Failure> {
    if file == "-" {
        render::print_stored(bytes, str::to_owned);
        return Ok(());
    }
    std::fs::write(file, bytes)
        .map_err(|cause| Failure::input(format!("cannot write {}: {cause}; name another file", file.display())))
}

impl FormatFlags {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.junit, &self.sarif, &self.markdown].into_iter().flatten()
    }

    /// Call this before anything runs. It empties the files, so that an older report cannot pass for this one.
    pub fn prepare(&self, json: bool) -> Result<(), Failure> {
        if self.files().filter(|file| *file == "-").count() + usize::from(json) > 1 {
            return Err(Failure::input("only one form of the report can be printed; name a file for the others"));
        }
        self.files().filter(|file| *file != "-").try_for_each(|file| write(file, b""))
    }

    /// Returns the verdict's exit status.
    pub fn emit(&self, report: &Report, json: bool, extent: Extent) -> Exit {
        if json {
            render::print_json(report);
        } else if self.files().all(|file| file != "-") {
            render::print(&render::report(report, extent));
        }
        if let Some(file) = &self.junit {
            let xml = formats::junit(report).map_err(std::io::Error::other).doing("write the report as JUnit XML")?;
            write(file, xml.as_bytes())?;
        }
        self.sarif.iter().try_for_each(|file| write(file, format!("{:#}\n", formats::sarif(report)).as_bytes()))?;
        self.markdown
            .iter()
            .try_for_each(|file| write(file, markdown::report(report, &markdown::Extras::default()).as_bytes()))?;
        Ok(report.verdict.exit_code())
    }
}
