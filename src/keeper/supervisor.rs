//! Runs a turn's commands, and ends every process that they start. It knows nothing of the turn's folder.

use std::collections::HashSet;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use rustix::io::Errno;
use rustix::process::{Signal, WaitOptions, getpgrp, kill_process_group, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::collector::Collector;
use super::output::{Interleaver, Pipe};
use super::process::{self, Entry, KILL_DEADLINE, LOOK_AGAIN, TERM_DEADLINE};
use super::{agent, command, environment, leftovers, system};
use crate::format::VERSION;
use crate::format::launch::{Dialect, End, Exit, Order, Run};
use crate::runner::{Reader, Stream};

/// How long an agent that has given its result may take to exit.
const RESULT_GRACE: Duration = Duration::from_secs(5);
/// The same while it waits for work of its own, which may be a server that never ends.
const BUSY_GRACE: Duration = Duration::from_mins(30);
/// How long an ACP agent may take to answer a cancel.
const CANCEL_GRACE: Duration = Duration::from_secs(3);
/// How often to check that the turn's owner is still there, when nothing else happens.
const OWNER_CHECK: Duration = Duration::from_secs(2);
const KILLED: i32 = 128 + Signal::KILL.as_raw();

/// Whoever a turn is run for.
pub trait Owner {
    /// The prompt as a file, to be a command's standard input.
    fn open_prompt(&self) -> io::Result<std::fs::File>;
    fn prompt(&self) -> String;
    fn log(&mut self, bytes: &[u8]);
    /// Whether nobody is left to take the result.
    fn is_gone(&self) -> bool;
    /// Says which run of a proof comes next.
    fn announce(&mut self, _step: &str) {}
}

/// The signals that a supervisor listens for. A process has only one `Signals`.
pub struct Signals {
    wake: UnixStream,
    stop: Arc<AtomicBool>,
}

impl Signals {
    /// From now on SIGTERM, SIGINT and SIGHUP mean stop.
    pub fn listen() -> io::Result<Self> {
        let (wake, waker) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT, SIGHUP, SIGCHLD] {
            if signal != SIGCHLD {
                signal_hook::flag::register(signal, Arc::clone(&stop))?;
            }
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        Ok(Self { wake, stop })
    }

    pub fn must_stop(&self, owner: &impl Owner) -> bool {
        self.stop.load(Ordering::SeqCst) || owner.is_gone()
    }
}

/// Returns once no process of the turn is left. The calling process must have no other children.
pub fn run(order: &Order, signals: &Signals, owner: &mut impl Owner) -> io::Result<Exit> {
    // `Instant` stands still while the machine sleeps, so every limit counts awake time.
    let launch = &order.launch;
    let collector = launch
        .results
        .as_ref()
        .map(|results| Collector::new(&environment::applied(launch), results))
        .transpose()?;
    let began = Instant::now();
    let supervisor = Supervisor {
        order,
        collector,
        owner,
        signals,
        adopts_orphans: system::adopt_orphans(),
        pipes: [Pipe::new()?, Pipe::new()?],
        buffer: Vec::new(),
        interleaver: Interleaver::default(),
        reader: Reader::of(&order.launch),
        began,
        last_output: began,
        result_at: None,
        current: None,
        runs: Vec::new(),
    };
    Ok(supervisor.run())
}

struct Supervisor<'a, O> {
    order: &'a Order,
    owner: &'a mut O,
    signals: &'a Signals,
    adopts_orphans: bool,
    /// Standard output and standard error.
    pipes: [Pipe; 2],
    buffer: Vec<u8>,
    interleaver: Interleaver,
    reader: Option<Reader>,
    collector: Option<Collector>,
    began: Instant,
    last_output: Instant,
    result_at: Option<Instant>,
    /// The latest command, until it is recorded in `runs`.
    current: Option<Command>,
    runs: Vec<Run>,
}

#[derive(Clone, Copy)]
enum Command {
    Running { pid: u32 },
    Exited { code: i32 },
}

impl<O: Owner> Supervisor<'_, O> {
    fn run(mut self) -> Exit {
        let end = self.run_commands();
        let own_code = self.code();
        self.cancel_session();
        self.end_descendants();
        let ended_after_result = end == End::Finished && own_code.is_none();
        self.record(if ended_after_result { Some(0) } else { self.code() });

        let reader = if self.runs.is_empty() { None } else { self.reader };
        let reading = reader.map(|reader| {
            agent::reading(reader, &self.order.launch, &self.owner.prompt(), own_code, &ZonedDateTime::now)
        });
        let awake_ms = self.began.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Exit {
            version: VERSION,
            at: Timestamp::now(),
            awake_ms,
            end,
            runs: self.runs,
            reading,
            changed: Vec::new(),
            proof: None,
        }
    }

    fn run_commands(&mut self) -> End {
        let launch = &self.order.launch;
        for words in &launch.commands {
            if self.code().is_some_and(|code| code != 0) && !launch.keep_going {
                break;
            }
            if self.must_stop() {
                return End::Stopped;
            }
            self.record(self.code());
            if let Err(error) = self.start(words) {
                return End::Unstartable(format!("{error:#}"));
            }
            if let Some(end) = self.watch() {
                return end;
            }
        }
        End::Finished
    }

    fn start(&mut self, words: &[String]) -> Result<()> {
        let launch = &self.order.launch;
        if launch.dialect.is_none() {
            self.owner.log(format!("$ {}\n", command::show(words)).as_bytes());
        }
        let stdin = if launch.prompt_on_stdin {
            command::prompt(self.owner.open_prompt()?, launch)?.into()
        } else {
            Stdio::null()
        };
        let [stdout, stderr] = &self.pipes;
        // Test tools spread one report over both streams, and only one pipe keeps its order.
        let stderr = match &mut self.collector {
            Some(collector) => collector.begin(words).map(|()| stdout)?,
            None => stderr,
        };
        let mut order = Order { launch: environment::applied(launch), ..self.order.clone() };
        let collecting = self.collector.as_ref().map(|collector| collector.environment(&order.launch));
        order.launch.env.extend(collecting.unwrap_or_default());
        let pid = command::start(&order, words, [stdin, stdout.writer()?.into(), stderr.writer()?.into()])?;
        self.current = Some(Command::Running { pid });
        self.last_output = Instant::now();
        Ok(())
    }

    /// Waits for the command to exit. Returns early, with the reason, if the turn must be cut short.
    fn watch(&mut self) -> Option<End> {
        let cut = loop {
            self.reap();
            self.read();
            match self.code() {
                // A shutdown signals keeper and command together, and that is no failure of the command.
                Some(code) if code != 0 && self.must_stop() => break End::Stopped,
                Some(_) => return None,
                None if self.must_stop() => break End::Stopped,
                None => {}
            }
            match self.nearest_limit() {
                Some((left, end)) if left.is_zero() => break end,
                Some((left, _)) => _ = self.sleep(left.min(OWNER_CHECK)),
                None => _ = self.sleep(OWNER_CHECK),
            }
        };
        // An agent that has given its result counts as finished, whatever ends it afterwards.
        Some(if self.result_at.is_some() { End::Finished } else { cut })
    }

    fn must_stop(&self) -> bool {
        self.signals.must_stop(self.owner)
    }

    fn nearest_limit(&self) -> Option<(Duration, End)> {
        let launch = &self.order.launch;
        let left = |since: Instant, limit: Duration| limit.saturating_sub(since.elapsed());
        let grace = if self.reader.as_ref().is_some_and(Reader::is_busy) { BUSY_GRACE } else { RESULT_GRACE };
        let limits = [
            launch.timeout_seconds.map(|limit| (left(self.began, Duration::from_secs(limit)), End::TimedOut)),
            launch
                .silence_seconds
                .map(|limit| (left(self.last_output, Duration::from_secs(limit)), End::Silent)),
            self.result_at.map(|since| (left(since, grace), End::Finished)),
        ];
        limits.into_iter().flatten().min_by_key(|(left, _)| *left)
    }

    /// Gives an ACP agent the chance to end its turn by the protocol, before it gets a signal.
    fn cancel_session(&mut self) {
        let Some(Command::Running { pid }) = self.current else { return };
        if self.order.launch.dialect != Some(Dialect::Acp) {
            return;
        }
        // The client has not been reaped, so its pid is still its own.
        let _ = process::to_pid(pid).map(|client| rustix::process::kill_process(client, Signal::TERM));
        let deadline = Instant::now() + CANCEL_GRACE;
        while self.reap() && self.code().is_none() && Instant::now() < deadline {
            self.pause(LOOK_AGAIN);
        }
    }

    /// Orphans are reparented to this process, so once it has no child, it has no descendant either.
    fn end_descendants(&mut self) {
        let is_empty = !self.reap() || self.terminate() || self.kill();
        if !is_empty {
            self.owner.log(b"\n[superloop: a process of this turn could not be ended]\n");
        }
        if !self.adopts_orphans {
            leftovers::end(&self.order.id, None);
        }
        self.read();
    }

    /// Asks every descendant to end, and says whether they all did in time.
    fn terminate(&mut self) -> bool {
        let deadline = Instant::now() + TERM_DEADLINE;
        let mut asked = HashSet::new();
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            // After the first round signal only direct children, so that clean-up subprocesses can finish.
            let is_first_round = asked.is_empty();
            for entry in descendants().into_iter().filter(|entry| is_first_round || is_child(entry)) {
                if asked.insert(entry.identity) {
                    entry.identity.ask_to_end();
                }
            }
            self.pause(left.min(LOOK_AGAIN));
            if !self.reap() {
                return true;
            }
        }
        false
    }

    /// Kills every descendant, and says whether they are all gone.
    fn kill(&mut self) -> bool {
        let deadline = Instant::now() + KILL_DEADLINE;
        while Instant::now() < deadline {
            for entry in descendants() {
                // Kill the whole group, which a fork cannot escape. An unreaped child keeps its group's id from
                // being reused, and a group never spans sessions, so all its members are this turn's.
                let group =
                    process::to_pid(entry.group).filter(|group| is_child(&entry) && *group != getpgrp());
                let _ = group.map(|group| kill_process_group(group, Signal::KILL));
                let _ = entry.identity.signal(Signal::KILL);
            }
            if !self.reap() {
                return true;
            }
            self.pause(LOOK_AGAIN);
        }
        false
    }

    /// Keeps reading until a signal arrives, as when a child ends, or the time is over.
    fn pause(&mut self, at_most: Duration) {
        let deadline = Instant::now() + at_most;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            let was_signalled = self.sleep(left);
            self.read();
            if was_signalled {
                break;
            }
        }
    }

    /// Sleeps until there is output or a signal, and says whether there was a signal.
    fn sleep(&mut self, at_most: Duration) -> bool {
        let [stdout, stderr] = &self.pipes;
        let at_most = self.interleaver.patience().map_or(at_most, |patience| patience.min(at_most));
        let third = self.collector.as_ref().map_or(stderr.as_fd(), Collector::as_fd);
        process::wait_readable([self.signals.wake.as_fd(), stdout.as_fd(), third], Some(at_most));
        (&self.signals.wake).read(&mut [0; 256]).is_ok()
    }

    /// Collects the children that have ended, and says whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((ended, status))) => {
                    if matches!(self.current, Some(Command::Running { pid }) if process::to_pid(pid) == Some(ended))
                    {
                        let code =
                            status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                        self.current = Some(Command::Exited { code: code.unwrap_or(KILLED) });
                    }
                }
                Ok(None) => return true,
                Err(Errno::INTR) => {}
                Err(_) => return false,
            }
        }
    }

    fn read(&mut self) {
        for (number, stream) in [Stream::Out, Stream::Err].into_iter().enumerate() {
            self.pipes[number].take(&mut self.buffer);
            if let Some(collector) = &mut self.collector {
                collector.feed(&self.buffer);
            }
            self.interleaver.push(number, &self.buffer, &mut |bytes| self.owner.log(bytes));
            if self.buffer.is_empty() {
                continue;
            }
            self.last_output = Instant::now();
            if let Some(reader) = &mut self.reader {
                let since = self.result_at.filter(|_| !reader.is_busy());
                reader.feed(stream, &self.buffer);
                self.result_at = reader.has_result().then(|| since.unwrap_or(self.last_output));
            }
        }
    }

    /// The latest command's exit code, if it has exited.
    fn code(&self) -> Option<i32> {
        match self.current? {
            Command::Running { .. } => None,
            Command::Exited { code } => Some(code),
        }
    }

    fn record(&mut self, code: Option<i32>) {
        let tail = self.interleaver.finish(&mut |bytes| self.owner.log(bytes));
        if self.current.take().is_some() {
            let results = self.collector.as_mut().map(Collector::finish);
            self.runs.push(Run { code: code.unwrap_or(KILLED), tail, results });
        }
    }
}

fn is_child(entry: &Entry) -> bool {
    entry.parent == std::process::id()
}

fn descendants() -> Vec<Entry> {
    process::families(system::table(), is_child)
}
