//! Turns a briefing's templates into text. Facts are values, so nothing in them is ever run as a template.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::Value;

use crate::embedded;
use crate::format::text;

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_syntax(
        SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build().unwrap_or_default(),
    );
    templates.set_loader(|name| Ok(embedded::file(&format!("prompts/{name}")).map(str::to_owned)));
    templates.add_filter("fenced", crate::format::text::fenced);
    templates.add_filter("quoted", crate::format::text::quoted);
    templates
});

/// The role's own text, which a user may have replaced, and then what Superloop always says.
pub fn whole(roles: &[String], contract: &str, facts: &Value) -> Result<String> {
    let heading = format!("# Superloop: {}", facts["role"].as_str().unwrap_or_default());
    let roles = roles.iter().map(|source| role(source, facts));
    // What changes from turn to turn comes last, since providers cache a prompt from its start.
    let always = part("rules", facts)?
        + &built_in(&format!("contracts/{contract}.md"), facts)?
        + &part("desk", facts)?;
    let sections: Vec<_> = [heading].into_iter().chain(roles).chain([always]).collect();
    Ok(sections.iter().map(|section| text::trim(section)).collect::<Vec<_>>().join("\n\n") + "\n")
}

pub fn part(name: &str, facts: &Value) -> Result<String> {
    built_in(&format!("parts/{name}.md"), facts)
}

pub fn built_in_role(name: &str) -> Option<&'static str> {
    embedded::file(&format!("prompts/roles/{name}.md"))
}

/// The line and the cause, if a role's text is no valid template.
pub fn syntax_error(source: &str) -> Option<(usize, String)> {
    let error = TEMPLATES.template_from_str(source).err()?;
    Some((error.line().unwrap_or(1), error.detail().unwrap_or("syntax error").to_owned()))
}

/// A user's file that is no valid template, such as prose about `${{ secrets }}`, is taken as it stands.
fn role(source: &str, facts: &Value) -> String {
    TEMPLATES.render_str(source, minijinja::value::Serde(facts)).unwrap_or_else(|_| source.to_owned())
}

fn built_in(name: &str, facts: &Value) -> Result<String> {
    let rendered =
        TEMPLATES.get_template(name).and_then(|template| template.render(minijinja::value::Serde(facts)));
    rendered.with_context(|| format!("cannot render the prompt {name}"))
}
