//! Makes new inputs from known ones, keeping their types; and from nothing but types.

mod conversions;
mod dictionary;
mod generate;
mod inputs;
pub(crate) mod numbers;
mod patterns;
mod pool;
pub(crate) mod texts;
mod values;
mod varier;

pub(crate) use dictionary::Dictionary;
pub(crate) use pool::Pool;
pub(crate) use varier::Varier;
