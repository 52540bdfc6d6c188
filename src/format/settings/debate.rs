//! The settings of a debate: the loop key `debate`, or a `debate-config.json`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::format::cast::Casting;
use crate::format::json;
use crate::format::problem::{Checked, Problem};
use crate::format::schema::Document;

/// Who debates, who judges, and when it ends.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, remote = "Self")]
#[schemars(rename = "Debate")]
pub struct Debate {
    /// The debaters.
    #[schemars(length(min = 2))]
    pub agents: Vec<Debater>,
    pub judge: DebateJudge,
    /// When the debate ends.
    pub convergence: Convergence,
    /// Questions to a person before the first round.
    pub clarifications: Clarifications,
    /// Tools to suggest in the prompts. They grant nothing.
    pub tools: Vec<DebateTool>,
    /// Further advice for one debater, by its id.
    pub agents_config: BTreeMap<String, DebaterHints>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Debater {
    /// Names this debater's files.
    #[schemars(extend("format" = "word"))]
    pub id: String,
    /// The id unless set.
    #[serde(default)]
    pub name: String,
    /// Its perspective: architect, security, performance, kiss, datamodeling, testing or generalist.
    #[serde(default = "generalist")]
    #[schemars(extend("format" = "word"))]
    pub role: String,
    #[serde(flatten)]
    pub casting: Casting,
}

fn generalist() -> String {
    "generalist".to_owned()
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DebateJudge {
    #[schemars(extend("format" = "word"))]
    pub id: String,
    pub name: String,
    /// Its perspective.
    #[schemars(extend("format" = "word"))]
    pub role: String,
    /// Added to the judge's prompt.
    pub extra_instructions: String,
    #[serde(flatten)]
    pub casting: Casting,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Convergence {
    #[schemars(range(min = 1))]
    pub max_rounds: u32,
    /// The judge's confidence, from 0 to 1, at which the debate has converged.
    #[schemars(range(min = 0, max = 1))]
    pub judge_threshold: f64,
    /// What the judge looks for, in prose.
    pub criteria: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Clarifications {
    pub enabled: bool,
    /// How often each debater may ask.
    pub max_iterations_per_agent: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DebateTool {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DebaterHints {
    /// Follows the list of tools in this debater's prompt.
    pub tool_hints: String,
}

impl Default for Debate {
    fn default() -> Self {
        let agents = [
            ("arch", "Architect", "architect"),
            ("sec", "Security engineer", "security"),
            ("perf", "Performance engineer", "performance"),
            ("kiss", "Advocate of simplicity", "kiss"),
        ];
        let tools = [
            ("web_search", "Look up facts that the problem and its context do not give."),
            ("file_read", "Open the context files, and what was written in earlier rounds."),
        ];
        let hints = [
            ("arch", "Check how working systems have solved this before you propose a structure."),
            ("sec", "Check published advisories for each component that a proposal relies on."),
            ("perf", "Back each figure with a published measurement, or call it an estimate."),
        ];
        let debater = |(id, name, role): (&str, &str, &str)| Debater {
            id: id.into(),
            name: name.into(),
            role: role.into(),
            casting: Casting::default(),
        };
        Self {
            agents: agents.map(debater).into(),
            judge: DebateJudge::default(),
            convergence: Convergence::default(),
            clarifications: Clarifications::default(),
            tools: tools
                .map(|(name, use_it)| DebateTool { name: name.into(), description: use_it.into() })
                .into(),
            agents_config: hints
                .map(|(id, hint)| (id.into(), DebaterHints { tool_hints: hint.into() }))
                .into(),
        }
    }
}

impl Default for DebateJudge {
    fn default() -> Self {
        Self {
            id: "judge".to_owned(),
            name: "Technical Judge".to_owned(),
            role: generalist(),
            extra_instructions: String::new(),
            casting: Casting::default(),
        }
    }
}

impl Default for Convergence {
    fn default() -> Self {
        let criteria = "The debaters describe much the same design, none of them objects to its foundations, \
                        and an engineer could start building from it.";
        Self { max_rounds: 6, judge_threshold: 0.8, criteria: criteria.to_owned() }
    }
}

impl Default for Clarifications {
    fn default() -> Self {
        Self { enabled: false, max_iterations_per_agent: 3 }
    }
}

impl Debate {
    /// Reads a `debate-config.json`. Unlike `json::read`, it gives the line of an id that clashes.
    pub fn parse(path: &Path, bytes: &[u8]) -> Checked<Self> {
        let mut document = json::document(path, bytes)?;
        let mut problems = document.check::<Self>();
        problems.extend(check_ids(&document, ""));
        document.finish(problems)
    }
}

// `remote = "Self"` leaves the derived code as inherent functions, so that reading can end with the id rules.
impl<'de> Deserialize<'de> for Debate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut debate = Self::deserialize(deserializer)?;
        for agent in debate.agents.iter_mut().filter(|agent| agent.name.is_empty()) {
            agent.name.clone_from(&agent.id);
        }
        let mut taken = BTreeSet::new();
        for id in debate.agents.iter().map(|agent| &agent.id).chain([&debate.judge.id]) {
            claim(id, &mut taken).map_err(de::Error::custom)?;
        }
        Ok(debate)
    }
}

impl Serialize for Debate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// Reserves an id. Ids name files, so they must differ in more than case. A critique is `<critic>-on-<target>.md`.
fn claim(id: &str, taken: &mut BTreeSet<String>) -> Result<(), String> {
    if id.contains("-on-") {
        Err(format!("the debate id `{id}` holds `-on-`, which joins two ids in the name of a critique"))
    } else if !taken.insert(id.to_lowercase()) {
        Err(format!("the debate id `{id}` is used twice"))
    } else {
        Ok(())
    }
}

pub(super) fn check_ids(document: &Document, at: &str) -> Vec<Problem> {
    let mut taken = BTreeSet::new();
    let ids = ["agents/*/id", "judge/id"].into_iter().flat_map(|ids| document.select(&format!("{at}/{ids}")));
    ids.filter_map(|(at, id)| {
        let fault = claim(id.as_str()?, &mut taken).err()?;
        Some(document.error(&at, fault, "give it another id"))
    })
    .collect()
}
