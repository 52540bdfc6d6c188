//! The files published under `rlms/`, and the events written to the log.

use serde_json::{Value, json};

use super::context::Size;
use super::reading::Reading;
use super::{LongContext, Step};
use crate::engine::Publication;
use crate::format::VERSION;
use crate::format::event::Event;
use crate::format::text::count;
use crate::format::turn::Turn;

impl LongContext {
    pub fn publications(&self, turn: &Turn, loop_id: &str) -> Vec<Publication> {
        let Some((Step::Check, reading, index)) = self.after(turn) else { return Vec::new() };
        let checked = reading.checked.clone().unwrap_or_default();
        let document = |own: Value| {
            let mut all = json!({
                "version": VERSION,
                "generated_at": turn.outcome.at,
                "loop_id": loop_id,
                "iteration": reading.iteration,
                "role": reading.role,
            });
            own.as_object().into_iter().flatten().for_each(|(key, value)| all[key] = value.clone());
            all
        };
        let status = document(standing(&reading));
        let mut result = status.clone();
        (result["summary"], result["citations"]) = (json!(checked.text), json!(checked.citations));
        let metadata = document(json!({
            "trigger": reading.trigger,
            "metrics": Size::of(&reading.files),
            "limits": reading.terms.limits,
            "context_files": reading.files,
            "pieces": reading.pieces.iter().map(|piece| &piece.spans).collect::<Vec<_>>(),
        }));
        let (folder, latest) = (folder(&reading), format!("rlms/latest/{}", reading.role));
        vec![
            Publication::json(format!("{folder}/result.json"), &result),
            Publication::json(format!("{folder}/status.json"), &status),
            Publication::json(format!("{folder}/metadata.json"), &metadata),
            Publication::File { path: format!("{folder}/summary.md"), text: checked.text.clone() },
            Publication::json(format!("{latest}.json"), &result),
            Publication::json(format!("{latest}.status.json"), &status),
            Publication::File { path: format!("{latest}.md"), text: checked.text },
            index.publication("rlms", loop_id, turn),
        ]
    }

    pub fn events(&self, turn: &Turn) -> Vec<Event> {
        let Some((step, reading, _)) = self.after(turn) else { return Vec::new() };
        let role = &reading.role;
        let events = match step {
            Step::Measure { .. } => {
                let decision = Event::new("rlms_decision")
                    .with("should_run", reading.trigger.is_some())
                    .with("trigger", reading.trigger)
                    .with("mode", reading.terms.mode)
                    .with("metrics", Size::of(&reading.files));
                let pieces = reading.pieces.len();
                let words = format!("digesting the {role}'s context, in {}", count(pieces, "piece"));
                let start =
                    reading.trigger.map(|_| Event::new("rlms_start").with("pieces", pieces).saying(words));
                [decision].into_iter().chain(start).collect()
            }
            Step::Check => {
                let words = reading.failure().map_or("is ready".to_owned(), |why| format!("failed: {why}"));
                let end = Event::new("rlms_end").status(status(&reading)).with_all(standing(&reading));
                vec![end.saying(format!("the {role}'s digest {words}"))]
            }
            Step::Read { .. } | Step::Combine => Vec::new(),
        };
        events.into_iter().map(|event| event.role(role)).collect()
    }
}

pub fn folder(reading: &Reading) -> String {
    format!("rlms/iter-{}/{}", reading.iteration, reading.role)
}

fn status(reading: &Reading) -> &'static str {
    if reading.failure().is_some() { "failed" } else { "ok" }
}

fn standing(reading: &Reading) -> Value {
    let citations = || reading.checked.iter().flat_map(|checked| &checked.citations);
    json!({
        "ok": reading.failure().is_none(),
        "status": status(reading),
        "error": reading.failure(),
        "valid_citations": citations().filter(|citation| citation.valid).count(),
        "invalid_citations": citations().filter(|citation| !citation.valid).count(),
    })
}

pub fn index_entry(reading: &Reading, turn: &Turn) -> Value {
    json!({
        "timestamp": turn.outcome.at,
        "iteration": reading.iteration,
        "role": reading.role,
        "status": status(reading),
        "result_file": format!("{}/result.json", folder(reading)),
        "summary_file": format!("{}/summary.md", folder(reading)),
    })
}
