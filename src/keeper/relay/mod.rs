//! Has a turn run by a deputy: this program again, behind a command that carries stdin and stdout.
//!
//! The deputy is the first process of a sandbox, or the far side of a launcher. Only its last frame says
//! that a turn is over; the command's exit code says nothing.

mod carrier;
mod deputy;
mod frame;
mod link;

pub use self::carrier::Carrier;
pub use self::deputy::{Deputy, host_name};
pub use self::frame::{Cargo, Frame, Message, Part};
pub use self::link::Link;
