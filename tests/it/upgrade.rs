//! Loops that the first release left go on as they were.
