//! Formats that several ecosystems use, or that none owns.

pub(crate) mod events;
pub(crate) mod gnu_errors;
pub(crate) mod junit;
pub(crate) mod lint;
pub(crate) mod tap;
