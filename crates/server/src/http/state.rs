//! What the server's handlers share.

use std::sync::Arc;

use proofbox_service::ApiService;

use crate::Metrics;

pub(crate) struct Server {
    pub(crate) service: Arc<ApiService>,
    pub(crate) metrics: Metrics,
    /// The accepted host names, besides `localhost` and IP addresses.
    pub(crate) hosts: Vec<String>,
}

pub(crate) type Shared = Arc<Server>;
