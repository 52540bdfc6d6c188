//! What a person has said, from when a turn takes it until it has been acted on.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::keep_last;
use super::retry_state::Remark;
use crate::format::job::{Entry, Job, Site, Work};
use crate::format::turn::{Ending, Turn};

const READ_KEPT: usize = 40;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes {
    /// Remarks from a seat that never finished its turn, kept for the next seat, each with when it was passed on.
    unread: Vec<(Timestamp, Remark)>,
    /// Remarks that a turn has read. Later roles see them too, until the commit after a writing role has had them.
    read: Vec<Read>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Read {
    remark: Remark,
    /// A role that writes code has finished a turn that was shown this remark.
    reached_writer: bool,
}

impl Notes {
    /// For a turn that will not be tried again. `earlier` is what was said in its earlier tries.
    pub fn absorb(&mut self, Turn { request, outcome }: &Turn, earlier: Vec<Remark>) {
        let taken = request.notes.iter().map(|note| Remark::Note(note.text.clone()));
        let mut remarks: Vec<_> = earlier.into_iter().chain(taken).collect();
        if outcome.ending != Ending::Done {
            return self.pass_on(remarks, outcome.at);
        }
        match &request.job.work {
            Work::Agent(assignment) => {
                if assignment.takes_notes {
                    let came_meanwhile = |since: &Timestamp| request.at < *since && *since <= outcome.at;
                    let shown = self.unread.extract_if(.., |(since, _)| !came_meanwhile(since));
                    remarks.splice(..0, shown.map(|(_, remark)| remark));
                }
                // Workflows that change no code keep the whole conversation themselves.
                if request.workflow.changes_code() {
                    self.read
                        .extend(remarks.into_iter().map(|remark| Read { remark, reached_writer: false }));
                    keep_last(&mut self.read, READ_KEPT);
                }
                if assignment.site == Site::Writing && assignment.takes_notes {
                    self.read.iter_mut().for_each(|read| read.reached_writer = true);
                }
            }
            Work::Commit { .. } => self.read.retain(|read| !read.reached_writer),
            Work::Land | Work::Record { entry: Entry::Complete(_) } => self.read.clear(),
            _ => {}
        }
    }

    pub fn pass_on(&mut self, remarks: impl IntoIterator<Item = Remark>, at: Timestamp) {
        self.unread.extend(remarks.into_iter().map(|remark| (at, remark)));
    }

    pub fn has_unread(&self) -> bool {
        self.unread.iter().any(|(_, remark)| matches!(remark, Remark::Note(_)))
    }

    /// The remarks that earlier roles were given. A side call gets none.
    pub fn read_before(&self, job: &Job) -> Vec<&Remark> {
        if job.assignment().is_none_or(|assignment| assignment.dispensable && !assignment.takes_notes) {
            return Vec::new();
        }
        self.read.iter().map(|read| &read.remark).collect()
    }

    pub fn unread_for(&self, job: &Job) -> Vec<&Remark> {
        if job.takes_notes() { self.unread.iter().map(|(_, remark)| remark).collect() } else { Vec::new() }
    }
}
