//! To be written.

pub type Construct = super::build::Build;
