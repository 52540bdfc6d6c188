//! The keeper, run alone.
