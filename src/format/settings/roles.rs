//! Which roles a loop has, and who plays them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Settings, Workflow};
use crate::format::cast::{self, BUILD_ROLES, BUILT_IN_RUNNERS, Cast, Casting, Runner};
use crate::format::job::role::{IMPLEMENTER, PLANNER};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Roles {
    /// Who plays each role. In an entry with `spec_file`, a build role that is left out does not run.
    Cast(#[schemars(schema_with = "cast::by_role::<Casting>")] BTreeMap<String, Casting>),
    /// The roles of a build loop, in order. A name of your own needs a prompt in `.superloop/roles/`.
    #[schemars(extend("uniqueItems" = true, "items" = {"type": "string", "format": "safe-name", "examples": BUILD_ROLES}))]
    List(Vec<String>),
}

impl Default for Roles {
    fn default() -> Self {
        Self::Cast(BTreeMap::new())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TesterExploration {
    pub enabled: bool,
    /// The browser tool for the tester to use.
    pub tool: Option<String>,
    /// Where to begin.
    pub entry_url: Option<String>,
    /// What to look at most closely.
    pub focus_areas: Vec<String>,
    /// The most actions to take in the browser.
    pub max_steps: Option<u32>,
    /// Where to save screenshots.
    pub screenshot_dir: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    /// Call every role in every iteration.
    #[default]
    Full,
    /// Call a role only when it has something to do or to judge.
    Lean,
}

impl Settings {
    /// The agent roles of the build workflow, in order.
    pub fn role_order(&self) -> Vec<String> {
        let listed = match &self.roles {
            Roles::List(listed) => listed,
            Roles::Cast(_) => &self.lineup,
        };
        if !listed.is_empty() {
            return listed.clone();
        }
        let has_tester = self.pace == Pace::Full || self.tester_exploration.enabled;
        BUILD_ROLES
            .into_iter()
            .filter(|role| has_tester || *role != crate::format::job::role::TESTER)
            .map(String::from)
            .collect()
    }

    /// Who plays `role`. `None` if no runner is configured and no built-in one is among `installed`.
    pub fn cast(&self, role: &str, installed: &[String]) -> Option<Cast> {
        self.cast_as(role, &Casting::default(), installed)
    }

    /// Like `cast`, with `wish` taking precedence: a step's tier, or one debater's own runner.
    pub fn cast_as(&self, role: &str, wish: &Casting, installed: &[String]) -> Option<Cast> {
        let Casting { runner, model, thinking } = self.casting(role, wish.clone(), installed);
        Some(Cast { runner: runner?, model: model.filter(|model| !model.trim().is_empty()), thinking })
    }

    /// Who plays each seat of `workflow`. A seat with no available runner is left out.
    pub fn players(&self, workflow: Workflow, installed: &[String]) -> Vec<(String, Cast)> {
        let (nobody, tiers) = (&Casting::default(), &self.steps.tiers);
        let seat = |name: String, role: &str, wish| Some((name, self.cast_as(role, wish, installed)?));
        let plain = |role: &str, wish| seat(role.to_owned(), role, wish);
        let seats: Vec<_> = match workflow {
            Workflow::Build => self.role_order().iter().map(|role| plain(role, nobody)).collect(),
            Workflow::Steps => {
                let top = &tiers.top;
                let roles = [(PLANNER, nobody), ("meta_judge", top), (IMPLEMENTER, nobody), ("judge", top)];
                let tiers = [("top", top), ("middle", &tiers.middle), ("small", &tiers.small)];
                let wishes = tiers.into_iter().filter(|(_, wish)| *wish != nobody);
                let tiers = wishes.map(|(tier, wish)| seat(format!("{tier} tier"), IMPLEMENTER, wish));
                roles.into_iter().map(|(role, wish)| plain(role, wish)).chain(tiers).collect()
            }
            Workflow::Debate => {
                let debaters = self.debate.agents.iter();
                let debaters = debaters.map(|it| seat(format!("debater {}", it.id), "debater", &it.casting));
                debaters.chain([plain("judge", &self.debate.judge.casting)]).collect()
            }
            Workflow::Construct => vec![plain("constructor", nobody)],
        };
        seats.into_iter().flatten().collect()
    }

    /// The runner's entry. A built-in one needs none.
    pub fn runner(&self, name: &str) -> Runner {
        self.runners.get(name).cloned().unwrap_or_default()
    }

    fn casting(&self, role: &str, wish: Casting, installed: &[String]) -> Casting {
        let own = match &self.roles {
            Roles::Cast(roles) => roles.get(role),
            Roles::List(_) => None,
        };
        let [own, by_default] = [own, self.role_defaults.get(role)].map(|it| it.cloned().unwrap_or_default());
        let fallback = match cast::cast_like(role) {
            Some(lead) => self.casting(lead, Casting::default(), installed),
            None => Casting { runner: self.usual_runner(installed).map(str::to_owned), ..Casting::default() },
        };
        // If `wish` names another runner, the role's usual model is dropped.
        wish.over(own.over(by_default).over(fallback))
    }

    fn usual_runner(&self, installed: &[String]) -> Option<&str> {
        // Other programs are called `copilot` too, so a config has to name it.
        let unasked = || BUILT_IN_RUNNERS.into_iter().filter(|name| *name != "copilot");
        let built_in = || unasked().find(|name| installed.iter().any(|found| found == name));
        self.runner.as_deref().or_else(built_in)
    }
}
