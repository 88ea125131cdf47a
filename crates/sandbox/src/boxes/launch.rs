//! What a supervisor needs to start a box.

use std::path::PathBuf;
use std::time::Duration;

use proofbox_net::Policy;
use serde::{Deserialize, Serialize};

use crate::{Backend, Error, Limits, Live, Network, ReadOnlyMount, Recipe, SandboxSpec, Workspace};

/// Everything needed to start a box.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub recipe: Recipe,
    /// Topmost first. Writes go to the first layer.
    pub layers: Vec<PathBuf>,
    pub shown: Vec<ReadOnlyMount>,
    pub network: Policy,
    pub limits: Limits,
    pub idle: Duration,
}

impl Launch {
    pub fn open(&self, backend: &dyn Backend) -> Result<Box<dyn Live>, Error> {
        let (keep, layers) =
            self.layers.split_first().map_or((None, &[][..]), |(top, below)| (Some(top.as_path()), below));
        let workspace = Workspace::Stacked { layers, keep, copied_except: None };
        backend.open(&SandboxSpec {
            workspace,
            shown: &self.shown,
            network: Network::Policy(&self.network),
            limits: self.limits,
            watched: &[],
            alias: None,
        })
    }
}
