//! Writing a new spec on the page. It is saved as a draft, so nothing is paid for until it is started.

use anyhow::Result;
use serde::Deserialize;

use crate::format::settings::{self, Workflow};
use crate::format::{spec, text};
use crate::render::report::node::{Element, el, section};
use crate::render::report::story;
use crate::setup::draft;
use crate::store::Store;
use crate::world::World;

#[derive(Deserialize)]
pub struct Typed {
    #[serde(default)]
    name: String,
    text: String,
}

pub fn form(world: &World) -> Result<Element> {
    let (_, template) = draft::template(Workflow::Build, world)?;
    let field = |label: &str, input: Element| el("label.field").with(label).with(input);
    let name = el("input").set("id", "spec-name").set("data-draft", "/name").set("placeholder", "add-login");
    let text = el("textarea").set("id", "spec-text").set("data-draft", "/text").set("spellcheck", false);
    let form = section("new", "Spec", "saved as a draft, which does not start")
        .with(field("Name", name))
        .with(field("What is to be done", text.set("data-initial", template.replace("{{ id }}", "Title"))))
        .with(el("div").set("id", "findings").set("data-own", "").set("aria-live", "polite"))
        .with(el("div.controls").with(el("button.primary").set("id", "save-spec").with("Save the draft")));
    Ok(el("article").key("/new").with(el("h1").set("tabindex", -1).with("New spec")).with(form))
}

impl Typed {
    pub fn findings(&self, world: &World) -> Element {
        let path = Store::spec_path(&spec::loop_id(&format!("{}.md", self.name)).unwrap_or("new".into()));
        let (spec, config) = (spec::parse(&path, &self.text), world.store.config(world.now()));
        let (settings, in_settings) = settings::combine(&config.value, "", &path, spec.settings())
            .unwrap_or_else(|problems| (Default::default(), problems));
        let advice =
            world.store.lint(&path, &self.text, &settings, world.now()).into_iter().map(|it| it.problem);
        let problems: Vec<_> =
            spec.problems_when_new().into_iter().chain(in_settings).chain(advice).collect();
        let heading = format!(
            "{}, {}",
            text::count(spec.criteria.len(), "criterion").replace("criterions", "criteria"),
            text::count(problems.len(), "finding")
        );
        el("div.stack").with(el("h3").with(heading)).all(problems.iter().map(story::problem))
    }

    /// Returns the new loop's id.
    pub fn save(&self, world: &World) -> Result<String> {
        let id = draft::free_id(self.name.trim(), world)?;
        draft::save(&id, &draft::as_draft(&Store::spec_path(&id), &self.text, None)?, world)?;
        Ok(id)
    }
}
