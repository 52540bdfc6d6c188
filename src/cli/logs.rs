//! `superloop logs`

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::context::{Context, Which};
use super::output;
use crate::format::launch::file;
use crate::query::inspect::Query;
use crate::runner::Narrator;
use crate::store::Folder;

const POLL: Duration = Duration::from_millis(100);
/// A longer line is shown in pieces.
const LONGEST_LINE: u64 = 4 << 20;

/// Show what a loop's agents and gates printed, as readable steps
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// Begin at the latest turn, and keep showing what comes until you press Ctrl-C
    #[arg(short, long)]
    follow: bool,
    /// Only this turn, by its number
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// The CLI's own stream, not steps
    #[arg(long)]
    raw: bool,
}

/// One turn's log, as far as it has been shown.
struct TurnLog {
    turn: String,
    narrator: Narrator,
    offset: u64,
    announced: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let world = context.world()?;
        let query = Query::new(&world);
        let named = self.which.named().map(|id| query.one(id)).transpose()?.map(|view| view.snapshot.id);
        // For each loop: the last turn found, and the turn logs that have more to show.
        let (mut loops, mut showing) = (BTreeMap::<String, (u32, Vec<TurnLog>)>::new(), String::new());
        loop {
            let ids = match &named {
                Some(id) => vec![id.clone()],
                None => query.specs()?.into_keys().collect(),
            };
            for id in ids {
                let (folder, is_new) = (world.store.folder(&id), !loops.contains_key(&id));
                let (last, logs) = loops.entry(id.clone()).or_default();
                logs.extend(self.logs_after(last, &folder, is_new)?);
                for mut log in std::mem::take(logs) {
                    let ended = folder.exit(&log.turn).is_ok_and(|exit| exit.is_some());
                    log.show(&folder, ended || !self.follow, &mut showing)?;
                    logs.extend((!ended).then_some(log));
                }
            }
            if !self.follow {
                break;
            }
            output::pause(POLL)?;
        }
        ensure!(!showing.is_empty() || self.turn.is_none(), "that turn has no log");
        if showing.is_empty() { output::done("No turn has run yet.") } else { Ok(ExitCode::SUCCESS) }
    }

    fn logs_after(&self, last: &mut u32, folder: &Folder<'_>, is_new: bool) -> Result<Vec<TurnLog>> {
        let mut logs = Vec::new();
        let names = folder.turn_names()?;
        for (number, turn) in names.iter().rev().take_while(|(number, _)| *number > *last) {
            if self.turn.is_some_and(|wanted| wanted != *number) {
                continue;
            }
            let Some(launch) = folder.request(turn)?.launch else { continue };
            if self.follow && is_new && !logs.is_empty() && folder.exit(turn)?.is_some() {
                break;
            }
            let narrator = Narrator::new(if self.raw { None } else { launch.dialect });
            logs.push(TurnLog { turn: turn.clone(), narrator, offset: 0, announced: false });
        }
        *last = names.last().map_or(0, |(number, _)| *number);
        logs.reverse();
        Ok(logs)
    }
}

impl TurnLog {
    /// `showing` is the title under which the last lines were printed.
    fn show(&mut self, folder: &Folder<'_>, to_the_end: bool, showing: &mut String) -> Result<()> {
        let title = format!("{} {}", folder.id, self.turn);
        let mut announce = || match std::mem::replace(showing, title.clone()) {
            before if before == title => Ok(()),
            before => output::say(format!("{}── {title}", if before.is_empty() { "" } else { "\n" })),
        };
        if !self.announced {
            self.announced = true;
            announce()?;
        }
        let Ok(log) = fs_err::File::open(folder.turn_path(&self.turn).join(file::LOG)) else { return Ok(()) };
        // A log that reached its size limit may have been truncated since the last read.
        self.offset = self.offset.min(log.metadata()?.len());
        let (mut log, mut line) = (BufReader::new(log), Vec::new());
        log.seek(SeekFrom::Start(self.offset))?;
        while log.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
            if !(to_the_end || line.ends_with(b"\n") || line.len() as u64 == LONGEST_LINE) {
                break;
            }
            self.offset += line.len() as u64;
            for step in self.narrator.line(String::from_utf8_lossy(&line).trim_end()) {
                announce().and_then(|()| output::say(step))?;
            }
            line.clear();
        }
        Ok(())
    }
}
