//! What a loop must do to complete.

use std::borrow::Cow;

use super::{TABLE, row};
use crate::format::digest::Digest;
use crate::format::job::{Gate, role};
use crate::format::mapping::Mapping;
use crate::format::settings::{Approval, Settings};
use crate::format::term::Term;

/// The terms that the loop's files set, together with the held terms.
#[derive(Debug, Clone)]
pub struct Requirements<'a> {
    /// The settings, with the spec's own test command added to the test commands.
    pub settings: Cow<'a, Settings>,
    pub criteria: Vec<String>,
    /// The criteria that the spec marks `(unchanged)`.
    pub unchanged: Vec<String>,
    /// Of the sealed tests, if there are any.
    pub sealed: Option<Digest>,
    pub roles: Vec<String>,
    /// The checks of the validation gate.
    pub mappings: Vec<Mapping>,
    pub held: Vec<Term>,
}

impl Requirements<'_> {
    /// The requirements as a list, in the order in which turns store them.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms = (row(Gate::Tests).terms)(self);
        terms.extend(self.settings.protect.iter().cloned().map(Term::Protect));
        terms.extend(self.criteria.iter().cloned().map(Term::Criterion));
        terms.extend((row(Gate::Coverage).terms)(self));
        if self.roles.iter().any(|name| name == role::REVIEWER) {
            terms.push(Term::Reviewer);
        }
        if self.settings.approval.is_required() {
            terms.push(Term::Approval);
        }
        let others = TABLE.iter().filter(|row| !matches!(row.gate, Gate::Tests | Gate::Coverage));
        terms.extend(others.flat_map(|row| (row.terms)(self)));
        terms
    }

    /// Puts a term back that was removed.
    pub fn restore(&mut self, term: &Term) {
        match term {
            Term::Protect(glob) => self.settings.to_mut().protect.push(glob.clone()),
            Term::ProtectList(globs) => self.settings.to_mut().protect.extend(globs.iter().cloned()),
            Term::Criterion(id) => self.criteria.push(id.clone()),
            Term::Reviewer => self.roles.push(role::REVIEWER.to_owned()),
            Term::Approval => {
                self.settings.to_mut().approval = Approval { enabled: true, require_on_completion: true }
            }
            _ => TABLE.iter().for_each(|row| (row.restore)(self, term)),
        }
    }
}
