//! Drives the real binary.

mod clis;
mod keeper;
