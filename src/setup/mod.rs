//! Before the first turn: setting a repository up, and finding what would make its loops fail.

mod commands;
mod detect;
pub mod doctor;
pub mod draft;
pub mod init;
mod interrupt;
mod machine;
mod needs;
pub mod preview;
pub mod proving;
mod report;
mod runners;
mod scratch;
pub mod service;
pub mod spec_import;
pub mod strays;
mod subject;
pub mod validate;

pub use self::interrupt::Interrupt;
pub use self::report::Report;
pub use self::subject::Subject;
