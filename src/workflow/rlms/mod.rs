//! Digesting a long context in pieces, before a role's turn.
