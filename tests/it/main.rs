//! Drives the real binary.

mod keeper;
