//! To be written.

pub type Debate = super::build::Build;
