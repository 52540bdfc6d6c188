//! The threads on which passes run, since they block on git and on disk.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::controller::{FinishedPass, PassTask};

/// The size of the runtime's blocking pool.
pub const PASSES_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Pool {
    queue: Queue,
    /// A task returns none if another task has already run its pass.
    pub tasks: JoinSet<Option<FinishedPass>>,
}

#[derive(Clone, Default)]
struct Queue(Arc<Mutex<VecDeque<PassTask>>>);

impl Queue {
    fn lock(&self) -> MutexGuard<'_, VecDeque<PassTask>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run_next(&self) -> Option<FinishedPass> {
        let next = self.lock().pop_front();
        next.map(PassTask::run)
    }
}

impl Pool {
    pub fn spawn(&mut self, task: PassTask) {
        let queue = self.queue.clone();
        queue.lock().push_back(task);
        self.tasks.spawn_blocking(move || queue.run_next());
    }

    /// Runs one queued pass on a new thread for each blocked pass, so that hanging calls do not delay other loops.
    pub fn relieve(&mut self, blocked: usize) {
        let waiting = self.queue.lock().len();
        for _ in 0..waiting.min(blocked).min(PASSES_AT_ONCE) {
            let (queue, (sender, done)) = (self.queue.clone(), oneshot::channel());
            // Without a thread, the pass stays in the queue.
            let _ = std::thread::Builder::new().spawn(move || drop(sender.send(queue.run_next())));
            self.tasks.spawn(async { done.await.ok().flatten() });
        }
    }
}
