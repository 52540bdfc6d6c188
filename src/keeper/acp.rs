//! The process that speaks the Agent Client Protocol to an agent. It is a child of the keeper, and so outlives the daemon.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use signal_hook::consts::SIGTERM;

use crate::format::launch::FailureKind;
use crate::format::text;
use crate::runner::acp::{self, Output, Record, Session, Terms};

/// How long the last output of an agent that has exited may take. A process that it left may hold the pipes open.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// In bytes. A longer line counts as cut off.
const LONGEST_LINE: u64 = 64 << 20;
const ERRORS_KEPT: usize = 2000;

enum Input {
    Line(String),
    Error(String),
    Exit,
    Cancel,
}

/// Plays one turn. The prompt is on standard input, and SIGTERM cancels. The keeper ends the agent afterwards.
pub fn serve(mut words: impl Iterator<Item = std::ffi::OsString>) -> Result<()> {
    let (sender, inputs) = channel();
    let (mut signals, cancels) = (signal_hook::iterator::Signals::new([SIGTERM])?, sender.clone());
    thread::spawn(move || signals.forever().try_for_each(|_| cancels.send(Input::Cancel)).is_ok());
    let (model, effort) = (env::var(acp::MODEL).ok(), env::var(acp::EFFORT).ok());
    let terms =
        Terms { prompt: io::read_to_string(io::stdin())?, folder: env::current_dir()?, model, effort };

    let program = words.next().context("no agent is named")?;
    let piped = Stdio::piped;
    let mut agent =
        match Command::new(&program).args(words).stdin(piped()).stdout(piped()).stderr(piped()).spawn() {
            Ok(agent) => agent,
            Err(error) => {
                let why = super::command::explain(&error, program.as_ref(), &terms.folder);
                return print(&Record::failed(
                    format!("`{}` {why}", program.display()),
                    FailureKind::Unknown,
                ));
            }
        };
    let ((mut stdin, stdout), stderr) = agent
        .stdin
        .take()
        .zip(agent.stdout.take())
        .zip(agent.stderr.take())
        .context("the agent has no pipes")?;
    forward(stdout, Input::Line, sender.clone());
    forward(stderr, Input::Error, sender.clone());
    thread::spawn(move || agent.wait().is_ok() && sender.send(Input::Exit).is_ok());

    let (mut session, mut errors, mut has_exited) = (Session::new(terms), String::new(), false);
    loop {
        for output in session.take_output() {
            match output {
                Output::Print(record) => print(&record)?,
                // If the agent is gone, its exit says more than this error would.
                Output::Send(message) => drop(stdin.write_all(format!("{message}\n").as_bytes())),
            }
        }
        if session.is_over() {
            return Ok(());
        }
        match if has_exited { inputs.recv_timeout(LAST_OUTPUT).ok() } else { inputs.recv().ok() } {
            Some(Input::Line(line)) => session.hear(&line),
            Some(Input::Error(line)) => {
                io::stderr().write_all(line.as_bytes())?;
                session.overhear(&line);
                errors = text::tail(&(errors + &line), ERRORS_KEPT).to_owned();
            }
            Some(Input::Exit) => has_exited = true,
            Some(Input::Cancel) => session.cancel(),
            None => session.lose_agent(&errors),
        }
    }
}

fn forward(pipe: impl Read + Send + 'static, wrap: fn(String) -> Input, sender: Sender<Input>) {
    thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|bytes| bytes > 0) {
            let _ = sender.send(wrap(String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned()));
        }
    });
}

fn print(record: &Record) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(record)?)?)
}
