//! No loop wedges in silence.
