//! PHP: Composer, with PHPUnit.

mod commands;
mod packages;
mod phpunit;

use proofbox_report::SuiteSettings;
use proofbox_syntax::{Language, languages};

use crate::ci::declared::Declared;
use crate::project::Project;
use crate::traits::command_reader::CommandReader;
use crate::traits::ecosystem::{Detected, Ecosystem};
use crate::traits::package_manager::PackageManager;
use crate::traits::runner::TestRunner;
use crate::traits::toolchain::Toolchain;

const TOOLCHAIN: Toolchain = Toolchain {
    linked_programs: &["php", "composer"],
    fingerprinted_programs: &["php"],
    installation_markers: &["lib/php"],
    variables: &[("COMPOSER_NO_INTERACTION", "1")],
    offline_variables: &[("COMPOSER_DISABLE_NETWORK", "1")],
    program_folders: &["vendor/bin"],
    tools: &[("bin/phpunit", include_str!("bin/phpunit"))],
    tool_folders: &[".phpunit.cache"],
    ..Toolchain::EMPTY
};

const SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist"];

pub(crate) struct Php;

impl Ecosystem for Php {
    fn name(&self) -> &'static str {
        "php"
    }

    fn toolchain(&self) -> &'static Toolchain {
        &TOOLCHAIN
    }

    fn language(&self) -> Option<&'static dyn Language> {
        Some(&languages::Php)
    }

    fn package_manager(&self) -> Option<&'static dyn PackageManager> {
        Some(&packages::Composer)
    }

    fn runners(&self) -> &'static [&'static dyn TestRunner] {
        &[&phpunit::PhpUnit]
    }

    fn project_markers(&self) -> &'static [&'static str] {
        &["composer.json", SETTINGS[0], SETTINGS[1], SETTINGS[2]]
    }

    /// Installed packages and a monorepo's parts have manifests too.
    fn covers(&self, outer: &Project<'_>, inner: &str) -> bool {
        let settings = SETTINGS.map(|name| outer.text(name)).concat();
        let top = inner.split('/').next().unwrap_or(inner);
        top == "vendor" || settings.contains(&format!("{top}/"))
    }

    fn command_reader(&self) -> Option<&'static dyn CommandReader> {
        Some(&commands::PhpCommands)
    }

    /// `None` without tests, as where a manifest only publishes another ecosystem's package.
    fn detect(&self, project: &Project<'_>, _declared: &Declared) -> Option<Detected> {
        let has_tests =
            |folder: &&str| project.paths().iter().any(|path| path.starts_with(*folder) && path.ends_with("Test.php"));
        let test = match SETTINGS.iter().any(|name| project.has(name)) {
            true => "phpunit".into(),
            false => format!("phpunit {}", ["tests", "test"].into_iter().find(has_tests)?),
        };
        let with_composer = |command: &str| project.has("composer.json").then(|| command.to_owned());
        // The autoloader may list classes, and the change may add or move one.
        let (setup, build) = (with_composer("composer install"), with_composer("composer dump-autoload"));
        let settings = SuiteSettings { setup, build, test: Some(test), ..SuiteSettings::default() };
        Some(Detected { settings, refresh: Some(String::new()), ..Detected::default() })
    }

    fn is_tooling(&self, name: &str, _at_root: bool) -> bool {
        ["phpstan", "psalm", "phpcs", "rector.php"].iter().any(|tool| name.starts_with(tool))
    }
}
