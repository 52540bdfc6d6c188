//! The test gate: every command must exit 0.

use serde_json::json;

use crate::format::launch::{End, Exit};
use crate::format::text::{self, count, some_of};
use crate::format::turn::GateReport;

/// Of all failing commands together.
const DETAIL_BYTES: usize = 12_000;

pub fn report(commands: &[String], exit: &Exit) -> GateReport {
    let failed: Vec<_> = commands.iter().zip(&exit.runs).filter(|(_, run)| run.code != 0).collect();
    let ok = exit.end == End::Finished && failed.is_empty() && exit.runs.len() == commands.len();
    let brief = |command: &str| text::brief(command, 60);
    let summary = match &exit.end {
        _ if ok => format!("passed ({})", count(commands.len(), "command")),
        End::TimedOut | End::Silent => format!("timed out after {} s", exit.awake_ms / 1000),
        End::Unstartable(reason) => format!("could not start: {reason}"),
        _ => format!(
            "failed: {}",
            some_of(
                failed.iter().map(|(command, run)| format!("`{}` exits {}", brief(command), run.code)),
                3
            )
        ),
    };
    let share = DETAIL_BYTES / failed.len().max(1);
    let detail = failed.iter().map(|(command, run)| {
        format!("$ {}\n{}\n", brief(command), text::printable(text::tail(&run.tail, share)).trim_end())
    });
    let exit_code = failed.last().map_or(i32::from(!ok), |(_, run)| run.code);
    GateReport { ok, summary, detail: detail.collect(), data: json!({ "exit_code": exit_code }) }
}
