//! The agent CLIs: command line in, outcome out.
