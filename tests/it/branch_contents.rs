//! The branch holds what was checked, and nothing that should not be there.
