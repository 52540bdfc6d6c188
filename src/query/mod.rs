//! The read model: a loop as the daemon would see it, from its files alone. It writes nothing.

pub mod branch;
pub mod derived_input;
pub mod inspect;
pub mod merge_queue;
pub mod usage;
