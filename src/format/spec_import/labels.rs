//! Gives each scenario an `AC-n` label. Tests are named after labels, so a number never passes to another scenario.

use serde::{Deserialize, Serialize};

use super::is_reworded;
use crate::format::markdown::Document;
use crate::format::spec::scenarios::{self, Scenario};
use crate::format::spec::{Criterion, criteria};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Labels {
    given: Vec<Label>,
    /// The highest number that has ever been in use.
    highest: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Label {
    number: u32,
    place: String,
    text: String,
}

impl Labels {
    /// Keeps new labels clear of these criteria, which a person has labelled.
    pub fn reserve(&mut self, criteria: &[Criterion]) {
        let number = |criterion: &Criterion| {
            criterion.id.split(|c: char| !c.is_ascii_digit()).find_map(|it| it.parse().ok())
        };
        self.highest = criteria.iter().filter_map(number).fold(self.highest, u32::max);
    }

    /// `body` with its scenarios labelled. Those among `held` are true already.
    pub(super) fn apply(&mut self, body: &str, held: &[Scenario]) -> String {
        let document = Document::new(body);
        self.reserve(&criteria::definitions(&document));
        let found = scenarios::find(&document);
        self.renumber(&found);
        let mut labelled = body.to_owned();
        for (scenario, label) in found.iter().zip(&self.given).rev() {
            let is_unchanged = scenario.text.to_lowercase().contains("shall continue to")
                || held.iter().any(|old| (&old.trace, &old.text) == (&scenario.trace, &scenario.text));
            let trace =
                if scenario.trace.is_empty() { String::new() } else { format!("({}) ", scenario.trace) };
            let words =
                format!("AC-{}: {trace}{}", label.number, if is_unchanged { "(unchanged) " } else { "" });
            labelled.insert_str(document.lines[scenario.index].start + scenario.offset, &words);
        }
        labelled
    }

    /// A scenario that has moved is known by its text, and one that was reworded by its place.
    fn renumber(&mut self, found: &[Scenario]) {
        let mut earlier = std::mem::take(&mut self.given);
        let mut claim =
            |is_same: &dyn Fn(&Label) -> bool| Some(earlier.remove(earlier.iter().position(is_same)?).number);
        let by_text: Vec<_> =
            found.iter().map(|scenario| claim(&|label| label.text == scenario.text)).collect();
        for (scenario, number) in found.iter().zip(by_text) {
            let name = if scenario.is_named { &scenario.title } else { "" };
            let place = format!("{} {name}", scenario.trace);
            let number = number
                .or_else(|| {
                    claim(&|label| {
                        label.place == place
                            && (scenario.is_named || is_reworded(&label.text, &scenario.text))
                    })
                })
                .unwrap_or_else(|| {
                    self.highest = self.highest.saturating_add(1);
                    self.highest
                });
            self.given.push(Label { number, place, text: scenario.text.clone() });
        }
    }
}
