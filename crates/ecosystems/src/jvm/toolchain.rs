//! The JVM's programs, folders and variables.

use crate::traits::toolchain::{Releases, SettingsFile, SettingsFormat, Toolchain};

pub(super) const TOOLCHAIN: Toolchain = Toolchain {
    releases: &[Releases {
        version_files: &[".java-version", ".sdkmanrc"],
        places: "/usr/lib/jvm/*/bin/java",
        // Java 8 calls itself 1.8, and a first release has no dot.
        ask_version: r#"-version 2>&1 | sed -n 's/.* version "\(1\.\)\{0,1\}\([0-9.]*[0-9]\).*/\2.0/p'"#,
        ..Releases::new("java", "openjdk", &["java", "javac", "jar", "javadoc", "keytool"])
    }],
    linked_programs: &["java", "mvn", "gradle"],
    fingerprinted_programs: &["java", "mvn", "gradle"],
    installation_markers: &["lib/jvm.cfg", "bin/m2.conf", "init.d/readme.txt"],
    credential_files: &["conf/settings.xml"],
    large_build_markers: &["pom.xml", "build.gradle", "build.gradle.kts"],
    settings_files: &[SettingsFile::new(".m2/settings.xml", SettingsFormat::Xml, &["mirrors"])],
    tools: &[
        ("bin/mvn", include_str!("bin/mvn")),
        ("bin/mvnw", include_str!("bin/mvn")),
        ("bin/gradle", include_str!("bin/gradle")),
        ("bin/gradlew", include_str!("bin/gradle")),
        ("bin/proofbox-in-copy", include_str!("bin/proofbox-in-copy")),
        ("jvm/tests.gradle", include_str!("scripts/tests.gradle")),
        ("jvm/downloads.gradle", include_str!("scripts/downloads.gradle")),
    ],
    tool_folders: &[".gradle"],
    ..Toolchain::EMPTY
};
