//! One round: who has handed in what, and where it is published.

use serde::{Deserialize, Serialize};

use super::TRIES;
use crate::engine::Publication;
use crate::engine::briefing::REPORT;
use crate::format::settings::Debater;
use crate::format::state::Stage;
use crate::format::turn::Turn;
use crate::format::{judging, text};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub number: u32,
    pub reached: Stage,
    /// The debaters that have had a turn in this round, as they were configured at the time.
    pub voices: Vec<Voice>,
    /// How often the judge has failed at the stage `reached`.
    pub judge_failures: u32,
    /// A person gave a verdict while the judge was running, or after the judge had failed.
    pub overruled: bool,
    /// The final message of the latest debater that failed to deliver a file.
    pub excuse: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Voice {
    pub debater: Debater,
    /// The stages for which the debater has delivered every file.
    done: Vec<Stage>,
    /// The critique files delivered so far. They may arrive over two turns.
    critiques: Vec<String>,
    /// The stage of each turn that failed to deliver a file.
    misses: Vec<Stage>,
}

impl Round {
    pub fn new(number: u32) -> Self {
        Self { number, ..Self::default() }
    }

    pub fn reach(&mut self, stage: Stage) {
        if stage > self.reached {
            (self.reached, self.judge_failures) = (stage, 0);
        }
    }

    pub fn take(&mut self, turn: &Turn) {
        let mark = &turn.job().mark;
        let (Some(stage), Ok(debater)) = (mark.stage, Debater::deserialize(&mark.memo)) else { return };
        let index =
            self.voices.iter().position(|it| it.debater.id == debater.id).unwrap_or(self.voices.len());
        if index == self.voices.len() {
            self.voices.push(Voice { debater, done: Vec::new(), critiques: Vec::new(), misses: Vec::new() });
        }
        let voice = &mut self.voices[index];
        if left_out(turn).is_empty() {
            voice.done.push(stage);
        } else {
            voice.misses.push(stage);
            self.excuse = turn.delivery().map(|it| text::brief(&it.summary, 240)).unwrap_or_default();
        }
        voice.critiques.extend(handed_in(turn).map(|(name, _)| name.clone()).filter(|name| name != REPORT));
    }

    /// Resets the failure counts of the judge and the debaters at the stage `reached`.
    pub fn try_again(&mut self) {
        self.judge_failures = 0;
        self.voices.iter_mut().for_each(|voice| voice.misses.retain(|stage| *stage != self.reached));
    }

    fn voice(&self, id: &str) -> Option<&Voice> {
        self.voices.iter().find(|voice| voice.debater.id == id)
    }

    /// The debaters that have delivered every file for `stage`.
    pub fn heard(&self, stage: Stage) -> impl Iterator<Item = &Debater> {
        self.voices.iter().filter(move |voice| voice.done.contains(&stage)).map(|voice| &voice.debater)
    }

    pub fn misses(&self, id: &str, stage: Stage) -> u32 {
        self.voice(id).map_or(0, |voice| voice.misses.iter().filter(|it| **it == stage).count() as u32)
    }

    /// The debaters that used up their tries and were skipped, each with the stage.
    pub fn skipped(&self) -> impl Iterator<Item = (&str, Stage)> {
        let stages = [Stage::Proposal, Stage::Critique, Stage::Refinement];
        let all = self.voices.iter().flat_map(move |it| stages.map(|stage| (it.debater.id.as_str(), stage)));
        all.filter(|(id, stage)| self.misses(id, *stage) >= TRIES)
    }

    /// The files that a debater is still to be asked for at `stage`.
    pub fn owed(&self, id: &str, stage: Stage) -> Vec<String> {
        if self.heard(stage).any(|it| it.id == id) || self.misses(id, stage) >= TRIES || stage < self.reached
        {
            return Vec::new();
        }
        if stage != Stage::Critique {
            return vec![REPORT.to_owned()];
        }
        let targets = self.heard(Stage::Proposal).filter(|other| other.id != id);
        targets.filter(|other| !self.has_criticised(id, &other.id)).map(|it| critique_name(&it.id)).collect()
    }

    pub fn has_criticised(&self, critic: &str, target: &str) -> bool {
        self.voice(critic).is_some_and(|voice| voice.critiques.contains(&critique_name(target)))
    }
}

/// The files that `turn` delivered. A failed turn delivers nothing, since its files may be half written.
fn handed_in(turn: &Turn) -> impl Iterator<Item = (&String, &String)> {
    turn.finished_delivery().into_iter().flat_map(|it| &it.outputs)
}

/// The files that the turn was asked for, and did not hand in.
pub fn left_out(turn: &Turn) -> Vec<&String> {
    let asked = turn.job().assignment().into_iter().flat_map(|assignment| &assignment.outputs);
    asked.filter(|wanted| !handed_in(turn).any(|(name, _)| name == *wanted)).collect()
}

pub fn publications(turn: &Turn) -> Vec<Publication> {
    let mark = &turn.job().mark;
    let (Some(number), Some(id)) = (mark.round, &mark.agent) else { return Vec::new() };
    let path = |name: &str| match mark.stage? {
        Stage::Proposal => Some(proposal_path(number, id)),
        Stage::Refinement => Some(refinement_path(number, id)),
        _ => Some(critique_path(number, id, name.strip_prefix("critiques/")?.strip_suffix(".md")?)),
    };
    handed_in(turn)
        .filter_map(|(name, text)| Some(Publication::File { path: path(name)?, text: format!("{text}\n") }))
        .collect()
}

/// The path of a critique on the critic's desk.
fn critique_name(target: &str) -> String {
    format!("critiques/{target}.md")
}

pub fn proposal_path(round: u32, id: &str) -> String {
    format!("debate/round-{round}/proposals/{id}.md")
}

pub fn critique_path(round: u32, critic: &str, target: &str) -> String {
    format!("debate/round-{round}/critiques/{critic}-on-{target}.md")
}

pub fn refinement_path(round: u32, id: &str) -> String {
    format!("debate/round-{round}/refinements/{id}.md")
}

pub fn verdict_path(round: u32) -> String {
    format!("debate/round-{round}/{}", judging::FILE)
}
