//! What people and scripts are shown: text, JSON, HTML and the derived files.

mod debate;
pub mod derived;
pub mod receipt;
pub mod report;
pub mod status;
pub mod terminal;
pub mod timeline;
pub mod why;
