//! Runs a turn in a worker: another instance of this program, behind a command that relays stdin and stdout.
//!
//! The worker is the first process of a sandbox, or the remote process of a launcher. Only its last frame says
//! that a turn is over; the command's exit code says nothing.

mod frame;
mod link;
mod transport;
mod worker;

pub use self::frame::{Frame, Message, Part, Payload};
pub use self::link::Link;
pub use self::transport::Transport;
pub use self::worker::{Worker, host_name};
