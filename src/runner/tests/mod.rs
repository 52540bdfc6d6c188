//! The runners, against output captured from the real CLIs.
