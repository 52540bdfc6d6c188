//! Keys that the schema does not name: typos that would change the meaning, and harmless unknown keys.

use serde_json::Value;

use super::Document;
use super::shape::Shape;
use crate::format::problem::Problem;

pub struct Stray {
    pointer: String,
    kind: Kind,
}

enum Kind {
    Misspelt(String),
    /// The key belongs further in, under one of these keys.
    TooHigh(Vec<String>),
    /// The key belongs in the object at this pointer.
    TooDeep(String),
    Unknown(Vec<String>),
}

impl Stray {
    pub fn problem(&self, document: &Document) -> Problem {
        let (at, name) = (&self.pointer, document.name(&self.pointer));
        let misplaced = |hint| document.error(at, format!("{name} is in the wrong place"), hint);
        match &self.kind {
            Kind::Misspelt(key) => {
                document.error(at, format!("unknown key {name}"), format!("did you mean `{key}`?"))
            }
            Kind::TooHigh(homes) => misplaced(format!("move it into `{}`", homes.join("` or `"))),
            Kind::TooDeep(home) => misplaced(format!("move it out to {}", document.name(home))),
            Kind::Unknown(known) => {
                let hint = match known.len() {
                    1..=12 => format!("remove it; the keys here are {}", known.join(", ")),
                    _ => "remove it, or check its spelling".to_owned(),
                };
                document.warning(at, format!("unknown key {name} is ignored"), hint)
            }
        }
    }
}

/// The known word that `word` is most likely a typo of, if any is that close.
pub fn near_miss<'k>(word: &str, known: impl IntoIterator<Item = &'k str>) -> Option<&'k str> {
    let bare = |word: &str| word.to_lowercase().replace(['_', '-', ' ', '.'], "");
    let word = bare(word);
    let distances = known.into_iter().filter_map(|candidate| {
        let target = bare(candidate);
        let slips = match target.len() {
            0..4 => 0,
            4..9 => 1,
            _ => 2,
        };
        let distance =
            (word.len().abs_diff(target.len()) <= slips).then(|| strsim::osa_distance(&word, &target))?;
        (distance <= slips).then_some((distance, candidate))
    });
    distances.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}

/// Removes the unknown keys, and the keys left without a value where the schema wants one.
pub fn prune(value: &mut Value, shape: &Shape) -> Vec<Stray> {
    let mut walk = Walk { around: Vec::new(), strays: Vec::new() };
    walk.visit(value, shape, "");
    walk.strays
}

struct Walk<'s> {
    /// The objects that hold the one being visited, outermost first.
    around: Vec<(String, Shape<'s>)>,
    strays: Vec<Stray>,
}

impl<'s> Walk<'s> {
    fn visit(&mut self, value: &mut Value, shape: &Shape<'s>, at: &str) {
        match value {
            Value::Array(items) => {
                let Some(inner) = shape.item() else { return };
                for (index, item) in items.iter_mut().enumerate() {
                    self.visit(item, &inner, &format!("{at}/{index}"));
                }
            }
            Value::Object(members) if shape.keys().next().is_some() || shape.any_member().is_some() => {
                self.around.push((at.to_owned(), shape.clone()));
                members.retain(|key, member| self.keeps(key, member, shape, Document::pointer(at, key)));
                self.around.pop();
            }
            _ => {}
        }
    }

    fn keeps(&mut self, key: &str, member: &mut Value, shape: &Shape<'s>, pointer: String) -> bool {
        match self.place(key, shape) {
            Ok(inner) => {
                self.visit(member, &inner, &pointer);
                !(member.is_null() && inner.refuses_null())
            }
            Err(_) if pointer == "/$schema" => false,
            Err(kind) => {
                self.strays.push(Stray { pointer, kind });
                false
            }
        }
    }

    fn place(&self, key: &str, shape: &Shape<'s>) -> Result<Shape<'s>, Kind> {
        if let Some(inner) = shape.member(key) {
            return Ok(inner);
        }
        let misspelt = near_miss(key, shape.keys()).map(|known| Kind::Misspelt(known.to_owned()));
        if let Some(inner) = shape.any_member() {
            // Where users choose the names, a numbered one such as `reviewer2` is deliberate, not a typo.
            let numbered = key.ends_with(|last: char| last.is_ascii_digit());
            return if numbered { Ok(inner) } else { misspelt.map_or(Ok(inner), Err) };
        }
        Err(misspelt
            .or_else(|| homes_inside(key, shape))
            .or_else(|| self.home_outside(key))
            .unwrap_or_else(|| Kind::Unknown(shape.keys().map(str::to_owned).collect())))
    }

    fn home_outside(&self, key: &str) -> Option<Kind> {
        let (home, _) = self.around.iter().rfind(|(_, shape)| shape.member(key).is_some())?;
        Some(Kind::TooDeep(home.clone()))
    }
}

/// The objects one level further in that know `key`. `tests.commands`, written as one key, counts too.
fn homes_inside(key: &str, shape: &Shape) -> Option<Kind> {
    if let Some((home, _)) = key.split_once('.').filter(|(home, _)| shape.member(home).is_some()) {
        return Some(Kind::TooHigh(vec![home.to_owned()]));
    }
    let homes = shape.keys().filter_map(|home| {
        let inner = shape.member(home)?;
        let ways = [(inner.item(), "[]"), (inner.any_member(), ".NAME"), (Some(inner), "")];
        let (_, way) =
            ways.iter().find(|(inner, _)| inner.as_ref().is_some_and(|it| it.member(key).is_some()))?;
        Some(format!("{home}{way}"))
    });
    let homes: Vec<_> = homes.collect();
    (!homes.is_empty()).then_some(Kind::TooHigh(homes))
}
