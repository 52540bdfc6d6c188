//! A merge adds the loop's own change to the base, and nothing else.
