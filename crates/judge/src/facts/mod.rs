//! What the stages observed. Facts carry no interpretation.

pub(crate) mod calls;
pub(crate) mod check;
pub(crate) mod edit;
pub(crate) mod lines;
pub(crate) mod problems;
pub(crate) mod review;
pub(crate) mod runs;
pub(crate) mod runtime;
pub(crate) mod suite;
