//! Ruby: Bundler, with RSpec or Minitest.

mod commands;
mod packages;

use proofbox_report::SuiteSettings;
use proofbox_syntax::{Language, languages};

use crate::ci::declared::Declared;
use crate::formats::events::EventRunner;
use crate::project::Project;
use crate::traits::command_reader::CommandReader;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::TestRunner;
use crate::traits::toolchain::{ReporterVariable, Toolchain, VersionManager};

const TOOLCHAIN: Toolchain = Toolchain {
    linked_programs: &["ruby"],
    fingerprinted_programs: &["ruby"],
    installation_markers: &["lib/ruby"],
    version_managers: &[VersionManager {
        version_variable: Some("RBENV_VERSION"),
        version_files: &["version"],
        ..VersionManager::new("RBENV_ROOT", ".rbenv")
    }],
    registry_variable_families: &[("BUNDLE_MIRROR__", "")],
    reporter_variables: &[ReporterVariable {
        name: "RUBYOPT",
        value: "-r/proofbox/tools/ruby/proofbox.rb",
        separator: " ",
        goes_first: false,
    }],
    tools: &[("bin/bundle", include_str!("bin/bundle")), ("ruby/proofbox.rb", include_str!("reporters/proofbox.rb"))],
    ..Toolchain::EMPTY
};

pub(crate) struct Ruby;

/// Without a task for it, Minitest's files are loaded as Rake's test task would.
fn test_command(project: &Project<'_>) -> Option<String> {
    let has = |is_test: fn(&str) -> bool| project.paths().into_iter().any(is_test);
    let has_task = ["TestTask", "task :test", "task test:", "task(:test"]
        .iter()
        .any(|task| project.text("Rakefile").contains(task));
    let rspec = has(|path| path.starts_with("spec/") && path.ends_with("_spec.rb"))
        && (project.has(".rspec") || !project.text("spec/spec_helper.rb").contains("minitest"));
    let minitest = has(|path| path.starts_with("test/") && (path.ends_with("_test.rb") || path.contains("/test_")));
    let command = match (rspec, minitest) {
        (true, _) => "rspec",
        (_, true) if project.has("bin/rails") => "ruby bin/rails test",
        _ if has_task => "rake test",
        (_, true) => {
            r#"ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].sort.each { |file| require "./#{file}" }'"#
        }
        _ => return None,
    };
    Some(commands::bundled(project, command))
}

impl Ecosystem for Ruby {
    fn name(&self) -> &'static str {
        "ruby"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::Ruby)
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        Some(&packages::Bundler)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[&EventRunner { name: "ruby", report_kind: "ruby", chooses_tests: true }]
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &["Gemfile", "Rakefile", ".rspec"]
    }

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::RubyCommands)
    }

    /// `None` without tests, as where a Gemfile only builds a site or an application for phones.
    fn detect(&self, project: &Project<'_>, _declared: &Declared) -> Option<Detected> {
        let setup = project.has("Gemfile").then(|| "bundle check || bundle install".into());
        let settings = SuiteSettings { setup, test: Some(test_command(project)?), ..SuiteSettings::default() };
        Some(Detected { settings, refresh: Some(String::new()), ..Detected::default() })
    }

    fn is_tooling(&self, name: &str, _at_root: bool) -> bool {
        ["Rakefile", "Guardfile", "Appraisals"].contains(&name)
    }
}
