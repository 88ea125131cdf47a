//! Where Python packages are kept in a sandbox.

/// Holds the build requirements, so that the project can be installed again without network.
pub(super) const WHEELS: &str = "/sandbox/home/.proofbox/wheels";

/// Shell patterns for the places of virtual environments: in the project, tox's and nox's, and package managers' own.
pub(super) const VENVS: &str = "* .[!.]* .[tn]ox/* ~/.virtualenvs/* ~/.local/share/virtualenvs/* \
    ~/.local/share/pdm/venvs/* ~/.local/share/hatch/env/virtual/*/*/*";
