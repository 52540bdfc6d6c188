//! The daemon as a service of the user's: the unit's text, and the commands that load and unload it.

use std::path::{Path, PathBuf};

use crate::format::text::without_markup;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Manager {
    Systemd,
    Launchd,
}

pub struct Service {
    pub manager: Manager,
    /// Unique to the repository.
    pub name: String,
    pub argv: Vec<String>,
    /// Variables copied from the current environment, since a service starts with almost none.
    pub environment: Vec<(String, String)>,
    pub log: PathBuf,
}

impl Service {
    /// The path of the unit file. `config_home` is `$XDG_CONFIG_HOME`, or else `~/.config`.
    pub fn file(&self, home: &Path, config_home: &Path) -> PathBuf {
        match self.manager {
            Manager::Systemd => config_home.join(format!("systemd/user/{}.service", self.name)),
            Manager::Launchd => home.join(format!("Library/LaunchAgents/{}.plist", self.name)),
        }
    }

    pub fn text(&self) -> String {
        match self.manager {
            Manager::Systemd => self.unit(),
            Manager::Launchd => self.plist(),
        }
    }

    pub fn load(&self, file: &Path, uid: u32) -> Vec<Vec<String>> {
        let (unit, domain, file) =
            (format!("{}.service", self.name), format!("gui/{uid}"), file.to_string_lossy());
        match self.manager {
            Manager::Systemd => commands(&[
                &["systemctl", "--user", "daemon-reload"],
                &["systemctl", "--user", "enable", "--now", &unit],
                // Without this, logging out ends the service and its turns.
                &["loginctl", "enable-linger"],
            ]),
            Manager::Launchd => commands(&[&["launchctl", "bootstrap", &domain, &file]]),
        }
    }

    /// Makes a service that is installed already run with its new file.
    pub fn reload(&self, file: &Path, uid: u32) -> Vec<Vec<String>> {
        match self.manager {
            Manager::Systemd => {
                let restart =
                    commands(&[&["systemctl", "--user", "restart", &format!("{}.service", self.name)]]);
                [self.load(file, uid), restart].concat()
            }
            Manager::Launchd => [self.unload(uid), self.load(file, uid)].concat(),
        }
    }

    pub fn unload(&self, uid: u32) -> Vec<Vec<String>> {
        match self.manager {
            Manager::Systemd => {
                commands(&[&["systemctl", "--user", "disable", "--now", &format!("{}.service", self.name)]])
            }
            Manager::Launchd => commands(&[&["launchctl", "bootout", &format!("gui/{uid}/{}", self.name)]]),
        }
    }

    fn unit(&self) -> String {
        let quoted = |word: &str| {
            format!(
                "\"{}\"",
                word.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('%', "%%")
            )
        };
        let start: Vec<_> = self.argv.iter().map(|word| quoted(word).replace('$', "$$")).collect();
        let environment: String = self
            .environment
            .iter()
            .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
            .collect();
        format!(
            "[Unit]\nDescription=Superloop ({name})\n\n\
             [Service]\nType=notify\nExecStart={start}\n{environment}\
             # For API keys and webhook secrets.\nEnvironmentFile=-%h/.config/superloop/env\n\
             # A restart leaves the turns running, and the next daemon adopts them.\nKillMode=process\nRestartKillSignal=SIGUSR1\n\
             # A test that runs out of memory is no reason to end the others.\nOOMPolicy=continue\n\
             Restart=always\nRestartSec=2\nWatchdogSec=120\n\n\
             [Install]\nWantedBy=default.target\n",
            name = self.name,
            start = start.join(" "),
        )
    }

    fn plist(&self) -> String {
        let string = |text: &str| format!("<string>{}</string>", without_markup(text));
        let arguments: String = self.argv.iter().map(|word| format!("    {}\n", string(word))).collect();
        let environment: String = self
            .environment
            .iter()
            .map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value)))
            .collect();
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n  <key>Label</key>{label}\n  \
             <key>ProgramArguments</key>\n  <array>\n{arguments}  </array>\n  \
             <key>EnvironmentVariables</key>\n  <dict>\n{environment}  </dict>\n  \
             <key>StandardErrorPath</key>{log}\n  <key>RunAtLoad</key><true/>\n  <key>KeepAlive</key><true/>\n  \
             <key>AbandonProcessGroup</key><true/>\n</dict>\n</plist>\n",
            label = string(&self.name),
            log = string(&self.log.to_string_lossy()),
        )
    }
}

fn commands(lines: &[&[&str]]) -> Vec<Vec<String>> {
    lines.iter().map(|line| line.iter().map(|word| (*word).to_owned()).collect()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_one_plain_word() {
        let argv = ["/bin/superloop", "--repo", "/a \"b\" 100% $HOME <&>"].map(str::to_owned).into();
        let service = Service {
            manager: Manager::Systemd,
            name: "n".into(),
            argv,
            environment: Vec::new(),
            log: PathBuf::new(),
        };
        assert!(
            service.unit().contains(r#"ExecStart="/bin/superloop" "--repo" "/a \"b\" 100%% $$HOME <&>""#)
        );
        assert!(service.plist().contains("<string>/a \"b\" 100% $HOME &lt;&amp;&gt;</string>"));
    }
}
