//! Variables, and filling them into what a scenario sends and expects.

pub(super) mod cells;
pub(super) mod numbers;
pub(super) mod scope;
pub(super) mod template;
