//! A model belongs to the runner that its role had in the layer where the model is written.

use super::{Layer, Roles, Settings, merge};
use crate::format::cast::Casting;
use crate::format::config::Config;
use crate::format::job::role::IMPLEMENTER;
use crate::format::schema::Document;

const ROLE_DEFAULTS: &str = "role_defaults";

/// A place in the settings where a model can be written.
#[derive(Clone, PartialEq)]
struct Place {
    key: &'static str,
    /// A JSON pointer, below `key`.
    at: String,
    role: String,
}

/// Forgets each model whose role a stronger layer has given to another runner.
pub(super) fn drop_stale(settings: &mut Settings, config: &Config, weakest_first: &[&Layer]) {
    let is_stale = |place: &Place, now: &Option<String>| {
        // `role_defaults` counts as part of the `defaults` layer.
        let sets = |layer: &&Layer| match place.key {
            ROLE_DEFAULTS => std::ptr::eq(*layer, config.defaults()),
            key => layer.sets_model(key, &place.at),
        };
        let layers = weakest_first.iter().rposition(sets).map(|last| &weakest_first[..=last]);
        let then = layers.and_then(|layers| merge(config, layers).ok()).map(runners_of_models);
        // A model that was written where no runner was known applies to any runner.
        then.into_iter().flatten().any(|(other, then)| other == *place && then.is_some() && then != *now)
    };
    let mut stale = runners_of_models(settings.clone());
    stale.retain(|(place, now)| is_stale(place, now));
    for (place, casting) in castings(settings) {
        if stale.iter().any(|(other, _)| *other == place) {
            casting.model = None;
        }
    }
}

/// Each place that names a model, with the runner that would be given it.
fn runners_of_models(settings: Settings) -> Vec<(Place, Option<String>)> {
    let mut copy = settings.clone();
    let models = castings(&mut copy).into_iter().filter(|(_, casting)| casting.model.is_some());
    let runner = |role: &str, wish: &Casting| settings.cast_as(role, wish, &[]).map(|cast| cast.runner);
    models.map(|(place, casting)| (place.clone(), runner(&place.role, casting))).collect()
}

fn castings(settings: &mut Settings) -> Vec<(Place, &mut Casting)> {
    let place = |key, at: &str, role: &str| Place { key, at: at.to_owned(), role: role.to_owned() };
    let of_role = |key, role: &str| place(key, &Document::pointer("", role), role);
    let Settings { roles, role_defaults, steps, debate, .. } = settings;
    let mut all = vec![
        (place("steps", "/tiers/top", "judge"), &mut steps.tiers.top),
        (place("steps", "/tiers/middle", IMPLEMENTER), &mut steps.tiers.middle),
        (place("steps", "/tiers/small", IMPLEMENTER), &mut steps.tiers.small),
        (place("debate", "/judge", "judge"), &mut debate.judge.casting),
    ];
    for (index, debater) in debate.agents.iter_mut().enumerate() {
        all.push((place("debate", &format!("/agents/{index}"), "debater"), &mut debater.casting));
    }
    if let Roles::Cast(roles) = roles {
        all.extend(roles.iter_mut().map(|(role, casting)| (of_role("roles", role), casting)));
    }
    all.extend(role_defaults.iter_mut().map(|(role, casting)| (of_role(ROLE_DEFAULTS, role), casting)));
    all
}
