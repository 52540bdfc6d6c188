//! Handing parts of a role's turn to children, who run before it.
