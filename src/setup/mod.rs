//! Before the first turn: setting a repository up, and finding what would make its loops fail.

mod detect;
pub mod init;
mod interrupt;

pub use self::interrupt::Interrupt;
