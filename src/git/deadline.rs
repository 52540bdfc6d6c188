//! How long a call to git, or a wait for a lock, may take, and how another thread cuts it short.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// The limit for a call with no time-out of its own. A large checkout takes minutes.
const LONGEST: Duration = Duration::from_secs(600);
/// The time that a call has left once it is interrupted, so that a healthy call still finishes.
const GRACE: Duration = Duration::from_secs(5);

static EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: RefCell<Option<Arc<Calls>>> = const { RefCell::new(None) };
}

/// The error of a call that had to be ended.
#[derive(Debug, Clone)]
pub struct NoAnswer {
    pub what: String,
    pub waited: Duration,
}

impl std::fmt::Display for NoAnswer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} gave no answer in {} seconds", self.what, self.waited.as_secs())
    }
}

impl std::error::Error for NoAnswer {}

/// The calls that one thread makes for one piece of work.
#[derive(Default)]
pub struct Calls(Mutex<Status>);

#[derive(Default)]
struct Status {
    interrupted: bool,
    /// The call under way, unless it has a time-out of its own.
    pending: Option<(String, Instant)>,
    /// Once set, every later call fails too, since a caller may have mistaken this failure for git's answer.
    failed: Option<NoAnswer>,
}

impl Calls {
    /// Adds the calls that this thread makes during `work` to this group. `work` must not unwind.
    pub fn during<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(Some(Arc::clone(self)));
        let result = work();
        CURRENT.set(outer);
        result
    }

    /// From now on, each call of this group has only `GRACE` to finish.
    pub fn interrupt(&self) {
        self.status().interrupted = true;
    }

    /// Like `interrupt`, for every call of this process.
    pub fn interrupt_all() {
        EXITING.store(true, Ordering::Relaxed);
    }

    /// The call that has not answered so far.
    pub fn pending(&self) -> Option<NoAnswer> {
        self.status().pending.clone().map(|(what, began)| NoAnswer { what, waited: began.elapsed() })
    }

    /// Fails if one of this thread's calls was ended, so that nothing is concluded from it.
    pub fn check() -> Result<(), NoAnswer> {
        CURRENT.with_borrow(|calls| calls.as_ref()?.status().failed.clone()).map_or(Ok(()), Err)
    }

    fn status(&self) -> MutexGuard<'_, Status> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The deadline of one call.
pub struct Deadline {
    what: String,
    began: Instant,
    timeout: Option<Duration>,
    interrupted_at: Option<Instant>,
    calls: Arc<Calls>,
}

impl Deadline {
    pub fn begin(what: String, timeout: Option<Duration>) -> Result<Self, NoAnswer> {
        Calls::check()?;
        let (calls, began) = (CURRENT.with_borrow(Clone::clone).unwrap_or_default(), Instant::now());
        calls.status().pending = timeout.is_none().then(|| (what.clone(), began));
        Ok(Self { what, began, timeout, interrupted_at: None, calls })
    }

    /// Fails once the time is over.
    pub fn check(&mut self) -> Result<(), NoAnswer> {
        let (mut status, waited) = (self.calls.status(), self.began.elapsed());
        if status.interrupted || EXITING.load(Ordering::Relaxed) {
            self.interrupted_at.get_or_insert_with(Instant::now);
        }
        let no_answer = || NoAnswer { what: self.what.clone(), waited };
        match self.timeout {
            // A caller that sets a time-out expects this failure, and may go on after it.
            Some(timeout) if waited >= timeout => Err(no_answer()),
            None if waited >= LONGEST => Err(status.failed.insert(no_answer()).clone()),
            _ if self.interrupted_at.is_some_and(|at| at.elapsed() >= GRACE) => {
                Err(status.failed.insert(no_answer()).clone())
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        self.calls.status().pending = None;
    }
}
