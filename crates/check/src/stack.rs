//! A thread with a large stack, for recursive parsers.

use proofbox_sandbox::Context;
use proofbox_store::Error;

/// Runs `work` on a large stack, because the parsers recurse and the change controls their input.
pub fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(proofbox_syntax::PARSER_STACK_BYTES);
        thread
            .spawn_scoped(scope, work)
            .doing("start a thread")?
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
