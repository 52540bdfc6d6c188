//! How strong a model a step needs.

use serde::{Deserialize, Serialize};

use crate::format::cast::Casting;
use crate::format::settings::Tiers;

/// A rating of complexity, risk or scope. For scope, the levels are written small, medium and large.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Low,
    Medium,
    High,
}

pub const LEVELS: [Level; 3] = [Level::Low, Level::Medium, Level::High];
pub const GRADES: [&str; 3] = ["low", "medium", "high"];
pub const SIZES: [&str; 3] = ["small", "medium", "large"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Rating {
    pub complexity: Option<Level>,
    pub scope: Option<Level>,
    pub risk: Option<Level>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Top,
    #[default]
    Middle,
    Small,
}

impl Rating {
    /// The model tier for this rating, and the reason for it.
    pub fn tier(self) -> (Tier, String) {
        use Level::{High, Low, Medium};
        let tier = match (self.complexity, self.scope, self.risk) {
            (Some(High), ..) => return (Tier::Top, "high complexity".into()),
            (.., Some(High)) => return (Tier::Top, "high risk".into()),
            (None, None, None) => return (Tier::Middle, "not rated".into()),
            (Some(Medium), Some(High), Some(Medium)) => Tier::Top,
            (Some(Low), _, Some(Low)) => Tier::Small,
            _ => Tier::Middle,
        };
        let word =
            |level: Option<Level>, words: [&'static str; 3]| level.map_or("unrated", |it| words[it as usize]);
        let (complexity, scope, risk) =
            (word(self.complexity, GRADES), word(self.scope, SIZES), word(self.risk, GRADES));
        (tier, format!("{complexity} complexity, {scope} scope, {risk} risk"))
    }
}

impl Tier {
    pub fn casting(self, tiers: &Tiers) -> &Casting {
        match self {
            Self::Top => &tiers.top,
            Self::Middle => &tiers.middle,
            Self::Small => &tiers.small,
        }
    }
}
