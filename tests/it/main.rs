//! Drives the real binary.

mod architecture;
mod build;
mod cheats;
mod clis;
mod cluster;
mod construct;
mod debate;
mod delegation;
mod desks;
mod first_run;
mod gates;
mod hand_edits;
mod handover;
mod keeper;
mod kills;
mod legacy;
mod notify;
mod resting;
mod sandbox;
mod service;
mod steps;
mod stored;
mod support;
mod terminal;
mod unattended;
mod web;
