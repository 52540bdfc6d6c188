//! Has a turn run by a worker: this program again, behind a command that carries stdin and stdout.
//!
//! The worker is the first process of a sandbox, or the far side of a launcher. Only its last frame says
//! that a turn is over; the command's exit code says nothing.

mod frame;
mod link;
mod transport;
mod worker;

pub use self::frame::{Frame, Message, Part, Payload};
pub use self::link::Link;
pub use self::transport::Transport;
pub use self::worker::{Worker, host_name};
