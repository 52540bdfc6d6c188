//! `superloop validate`

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::context::{Context, refuse_inside_turn};
use super::output;
use crate::format::problem::Problem;
use crate::format::text::count;
use crate::query::inspect::Query;
use crate::setup::doctor::Doctor;
use crate::setup::validate::{self, Flaw, Urgency};
use crate::setup::{Report, Subject};

/// Check the config, the specs and each loop's files
#[derive(clap::Args)]
pub struct Args {
    /// Also fail on missing files, runners and commands, and print JSON
    #[arg(long = "static")]
    thorough: bool,
    /// As --static, and also run set-up and the tests, and make one tiny call with each runner
    #[arg(long)]
    probe: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world_anywhere()?;
        let query = Query::new(&world);
        let views = query.all()?;
        let thorough = self.thorough || self.probe;
        let schema = context.schema.as_ref().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()));
        let fatal = if thorough { Urgency::Missing } else { Urgency::Malformed };
        let mut flaws = validate::check(&query, &views, schema.as_deref(), fatal)?;

        if self.probe && !flaws.iter().any(|flaw| flaw.problem.is_error()) {
            refuse_inside_turn()?;
            let mut tell = |report: Report| {
                flaws.extend(
                    report.into_problem(&world.store.config_path).map(|it| Flaw::missing("PROBE", it)),
                );
                Ok(())
            };
            let (mut doctor, subjects) =
                (Doctor::new(&world, &mut tell)?.excuse_failing_tests(), Subject::all(&query, &views));
            doctor.try_runners(&subjects, true)?;
            doctor.try_commands(&subjects)?;
        }

        flaws.iter().for_each(|flaw| output::warn(&flaw.problem));
        let (errors, warnings): (Vec<_>, Vec<_>) = flaws.iter().partition(|flaw| flaw.problem.is_error());
        if self.json || thorough {
            output::json(&json!({
                "valid": errors.is_empty(),
                "error_count": errors.len(),
                "warning_count": warnings.len(),
                "errors": errors.iter().copied().map(entry).collect::<Value>(),
                "warnings": warnings.iter().copied().map(entry).collect::<Value>(),
            }))?;
        } else {
            let word = if errors.is_empty() { "valid" } else { "not valid" };
            let counts = [(views.len(), "loop"), (errors.len(), "error"), (warnings.len(), "warning")];
            output::say(format!("{word}: {}", counts.map(|(number, noun)| count(number, noun)).join(", ")))?;
        }
        Ok(output::exit_code(errors.is_empty()))
    }
}

fn entry(Flaw { code, problem: Problem { path, line, message, hint, .. }, .. }: &Flaw) -> Value {
    json!({ "code": code, "message": message, "location": format!("{}:{line}", path.display()), "hint": hint })
}
