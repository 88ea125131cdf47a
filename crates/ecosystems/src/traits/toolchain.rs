//! An ecosystem's programs, folders and variables, as plain data: every sandbox reads it as it starts.

type Names = &'static [&'static str];
type Pairs = &'static [(&'static str, &'static str)];

/// Start from [`Toolchain::EMPTY`], and set what applies.
pub struct Toolchain {
    /// The tool whose release a project of this ecosystem may declare.
    pub releases: &'static [Releases],
    // What a native sandbox sees of the machine.
    /// Programs in system folders that are often links to an installation elsewhere.
    pub linked_programs: Names,
    /// Programs whose replacement outdates what was built with them.
    pub fingerprinted_programs: Names,
    /// Entries by which the parent of a `bin` folder is known to be one installation, and nothing else.
    pub installation_markers: Names,
    /// Variables that name an installation.
    pub installation_variables: Names,
    /// Folders that hold installed programs with their libraries, wherever they are.
    pub library_folders: Names,
    pub virtual_environments: &'static [VirtualEnvironment],
    pub version_managers: &'static [VersionManager],
    /// Files in an installation that may hold credentials, and are hidden.
    pub credential_files: Names,
    /// Below the home folder. None may hold a credential.
    pub package_caches: Names,
    /// Files that mark a project whose build is too large to keep in memory.
    pub large_build_markers: Names,

    // The machine's registry settings.
    pub registry_variables: Names,
    /// Registry variables, matched by prefix and suffix.
    pub registry_variable_families: Pairs,
    /// Variables that name a file or folder, which the sandbox then needs too.
    pub path_variables: Names,
    pub settings_files: &'static [SettingsFile],
    /// The keys in those files that name a file or folder.
    pub path_keys: Names,

    // The environment of commands.
    pub variables: Pairs,
    /// Without network, package managers should use what they have rather than retry.
    pub offline_variables: Pairs,
    /// Variables that hold how often a download is retried.
    pub retry_variables: Names,
    /// Variables with their folders below the home folder. Images point them at folders whose writes are not kept.
    pub home_variables: Pairs,
    pub reporter_variables: &'static [ReporterVariable],
    /// Folders to put in front of `PATH`: absolute, or relative to the suite's folder.
    pub program_folders: Names,
    /// Wrappers and reporters: paths below the tools folder, and contents. Those in `bin` are executable.
    pub tools: Pairs,

    // Names of folders and files in a project. In those marked so, a leading `*` matches any beginning.
    /// Where a project's dependencies are installed. They are not searched for reports and artifacts.
    pub package_folders: Names,
    /// A file below one of these belongs to an installed package, and should not be committed.
    pub installed_folders: Names,
    /// Large folders of a compiler's that hold no test reports.
    pub compiler_caches: Names,
    /// Large folders of downloads and builds. They are not searched for secrets.
    pub generated_folders: Names,
    /// Downloads, and caches that notice a change by themselves. They are never cleared or copied.
    pub kept_folders: Names,
    /// An untracked path that contains one of these is never cleared either.
    pub kept_path_parts: Names,
    /// What tools leave behind, and is no part of a change. May start with `*`.
    pub tool_folders: Names,
    /// Files that mark their folder as left behind by a tool.
    pub tool_folder_markers: Names,
    /// Copies of other people's code. May start with `*`.
    pub vendored: Names,
}

/// A folder of installed packages whose interpreter is a link to one elsewhere.
#[derive(Clone, Copy)]
pub struct VirtualEnvironment {
    /// The file that marks such a folder.
    pub marker: &'static str,
    /// The link's name in its `bin` folder.
    pub interpreter: &'static str,
    /// Where a project usually has it.
    pub default_folder: &'static str,
    /// The variable that names the active one.
    pub variable: &'static str,
}

#[derive(Clone, Copy)]
pub struct VersionManager {
    /// The variable that names its folder.
    pub variable: &'static str,
    /// Below the home folder.
    pub default_folder: &'static str,
    /// The variable that chooses a version.
    pub version_variable: Option<&'static str>,
    /// Files in its folder that change when its shims come to mean another version. One folder may be `*`.
    pub version_files: Names,
}

#[derive(Clone, Copy)]
pub struct SettingsFile {
    /// Absolute, or below the home folder.
    pub path: &'static str,
    pub format: SettingsFormat,
    /// The keys that a sandbox gets.
    pub keys: Names,
    /// A variable that names another folder for the file.
    pub folder_variable: Option<&'static str>,
    /// The name that is read if the file is missing.
    pub older_name: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub enum SettingsFormat {
    /// Lines like `key = value`.
    Lines,
    Toml,
    /// The keys name elements of the root element.
    Xml,
}

/// A list in a variable, through which the test command loads a reporter.
#[derive(Clone, Copy)]
pub struct ReporterVariable {
    pub name: &'static str,
    pub value: &'static str,
    pub separator: &'static str,
    /// The value goes before what an image or the operator has put there, and not after it.
    pub goes_first: bool,
}

impl Toolchain {
    pub const EMPTY: Self = Self {
        releases: &[],
        linked_programs: &[],
        fingerprinted_programs: &[],
        installation_markers: &[],
        installation_variables: &[],
        library_folders: &[],
        virtual_environments: &[],
        version_managers: &[],
        credential_files: &[],
        package_caches: &[],
        large_build_markers: &[],
        registry_variables: &[],
        registry_variable_families: &[],
        path_variables: &[],
        settings_files: &[],
        path_keys: &[],
        variables: &[],
        offline_variables: &[],
        retry_variables: &[],
        home_variables: &[],
        reporter_variables: &[],
        program_folders: &[],
        tools: &[],
        package_folders: &[],
        installed_folders: &[],
        compiler_caches: &[],
        generated_folders: &[],
        kept_folders: &[],
        kept_path_parts: &[],
        tool_folders: &[],
        tool_folder_markers: &[],
        vendored: &[],
    };
}

impl VersionManager {
    pub(crate) const fn new(variable: &'static str, default_folder: &'static str) -> Self {
        Self { variable, default_folder, version_variable: None, version_files: &[] }
    }
}

impl SettingsFile {
    pub(crate) const fn new(path: &'static str, format: SettingsFormat, keys: Names) -> Self {
        Self { path, format, keys, folder_variable: None, older_name: None }
    }
}

/// How the releases of a toolchain or a database are declared, found and installed.
#[derive(Clone, Copy)]
pub struct Releases {
    /// Its key under `[versions]`.
    pub tool: &'static str,
    /// Files that hold nothing but a release.
    pub version_files: &'static [&'static str],
    /// The main program first.
    pub programs: &'static [&'static str],
    /// Further names for the main program.
    pub aliases: &'static [&'static str],
    /// Globs for a shell, of the main program in other places than `PATH`.
    pub places: &'static str,
    /// Arguments, for a shell, that make the main program print its release. A second line may give its real path.
    pub ask_version: &'static str,
    /// The program on `PATH` may choose another release inside the project, so the real one is always started.
    pub has_shims: bool,
    /// Its package in conda-forge.
    pub package: &'static str,
    /// How many numbers name a line of releases that can stand in for each other.
    pub line: usize,
    /// Lines of shell that run before each of its programs.
    pub prelude: &'static str,
    /// From this release on, the tool fetches a later one by itself.
    pub updates_itself_since: Option<&'static str>,
}

impl Releases {
    pub const fn new(tool: &'static str, package: &'static str, programs: &'static [&'static str]) -> Self {
        Self {
            tool,
            package,
            programs,
            version_files: &[],
            aliases: &[],
            places: "",
            ask_version: "--version",
            has_shims: false,
            line: 1,
            prelude: "",
            updates_itself_since: None,
        }
    }
}
