//! A worktree holds what a checkout would, whatever git does beside it.
