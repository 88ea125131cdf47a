//! The models that review and fix changes. They work in boxes and submit their results, which a check then runs and
//! judges.

mod budget;
mod conversation;
mod fixer;
mod measure;
mod models;
mod reviewer;
mod tools;

pub use budget::Budget;
pub use fixer::{Attempt, Fix, Fixed, Fixer};
pub use measure::{Case, Measured, Outcome, measure};
pub use models::Model;
pub use reviewer::{ModelReviewer, ReviewModels};
