//! A sandbox's connection that proofbox reads as HTTP.

use std::sync::Mutex;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use hyper::client::conn::http1::SendRequest;
use hyper::upgrade::OnUpgrade;

use crate::connection::Call;

/// One connection from the sandbox. The upstream connection is opened when a request first needs it.
pub(crate) struct Intercepted {
    pub call: Call,
    pub is_tls: bool,
    pub(crate) upstream: Mutex<Option<SendRequest<Body>>>,
    /// Both sides of a WebSocket that has been agreed on.
    pub upgrade: Mutex<Option<(OnUpgrade, OnUpgrade)>>,
}

pub(crate) type Body = UnsyncBoxBody<Bytes, hyper::Error>;
