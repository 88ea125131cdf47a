//! The HTTP and MCP servers. Both only translate requests to and from [`ApiService`].

mod follow;
mod http;
mod mcp;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use proofbox_report::text::suggest_key;
use proofbox_sandbox::Context;
use proofbox_service::{ApiService, AuthorizedRequest, Error, Fault};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use signal_hook::consts::{SIGINT, SIGTERM};

pub use http::{Metrics, openapi, serve};
pub use mcp::serve_stdio;

const LOOK_FOR_STOP: Duration = Duration::from_millis(100);

/// Sets the stop flag in the signal handler itself, before any thread can mistake a killed sandbox for a failed test. A
/// second signal ends the process at once.
pub fn stop_on_signals(service: &ApiService) -> Result<(), Error> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&service.stopping))
            .and_then(|_| signal_hook::flag::register(signal, Arc::clone(&service.stopping)))
            .doing("handle signals")?;
    }
    Ok(())
}

async fn stopping(service: &ApiService) {
    while !service.stopping.load(Ordering::SeqCst) {
        tokio::time::sleep(LOOK_FOR_STOP).await;
    }
}

/// Runs `server` until it ends or a signal comes.
fn run(service: &ApiService, server: impl Future<Output = Result<(), Error>>) -> Result<(), Error> {
    stop_on_signals(service)?;
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().doing("start the server")?;
    let served = runtime.block_on(async {
        tokio::select! {
            served = server => served,
            () = stopping(service) => Ok(()),
        }
    });
    service.stop();
    runtime.shutdown_background();
    served
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    let crashed = |_| Fault::Machine.because("proofbox has a bug; please report it, with the server's log");
    tokio::task::spawn_blocking(work).await.map_err(crashed)?
}

/// Converts whole floats to integers. In JSON Schema 30.0 is an integer, and some clients can send only floats.
fn with_integers(mut fields: Map<String, Value>) -> Map<String, Value> {
    let steps = fields.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten();
    steps.filter_map(Value::as_object_mut).for_each(|step| *step = with_integers(std::mem::take(step)));
    for field in fields.values_mut() {
        if let Some(number) = field.as_f64().filter(|number| field.is_f64() && number.fract() == 0.0) {
            *field = (number as i64).into();
        }
    }
    fields
}

/// Deserialises the fields, with errors that name the offending field.
fn read<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T, String> {
    serde_path_to_error::deserialize(Value::from(fields)).map_err(|wrong| {
        match suggest_key(&wrong.inner().to_string()) {
            cause if wrong.path().iter().next().is_none() || cause.starts_with("unknown key") => cause,
            cause => format!("`{}`: {cause}", wrong.path()),
        }
    })
}

/// An authenticated caller. Dropping it kills the caller's commands.
struct Authenticated {
    service: Arc<ApiService>,
    secret: Option<String>,
    caller: Arc<AuthorizedRequest>,
}

impl Authenticated {
    async fn admit(service: &Arc<ApiService>, secret: Option<String>) -> Result<Self, Error> {
        let service = Arc::clone(service);
        blocking(move || Ok(Self { caller: Arc::new(service.admit(secret.as_deref())?), service, secret })).await
    }

    /// Authenticates again after a wait, since the key may have been revoked meanwhile.
    async fn again(&self) -> Result<Self, Error> {
        Self::admit(&self.service, self.secret.clone()).await
    }

    async fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&AuthorizedRequest) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let caller = Arc::clone(&self.caller);
        blocking(move || work(&caller)).await
    }
}

impl Drop for Authenticated {
    fn drop(&mut self) {
        self.caller.leave();
    }
}
