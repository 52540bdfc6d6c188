//! To be written.

pub type Steps = super::build::Build;
