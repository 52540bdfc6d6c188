//! The read model: a loop as the daemon would see it, from its files alone. It writes nothing.

pub mod inspect;
pub mod scene;
pub mod usage;
