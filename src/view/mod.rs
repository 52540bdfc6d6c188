//! What people and scripts are shown. Every view is drawn from the files alone.

mod debate;
pub mod derived;
pub mod inspect;
pub mod legacy;
pub mod report;
pub mod status;
pub mod terminal;
pub mod timeline;
pub mod usage;
pub mod web;
pub mod why;
