//! The top-level help: the commands in groups, those for a newcomer first.

use clap::CommandFactory;

const GROUPS: [(&str, &str); 9] = [
    ("Start here", "demo init daemon status why"),
    ("Write a spec", "new import construct lint skill"),
    ("Run", "run start debate stop service"),
    ("Steer", "approve reject note pause resume cancel accept shell"),
    ("Rework", "rewind restart sync rename remove"),
    ("Look", "logs open list tasks usage digest report graph horizons"),
    ("Hand over", "receipt diff verify merge pr clean"),
    ("Check", "validate doctor runner-smoke lifecycle-audit"),
    ("Install", "completions man"),
];

const EXAMPLES: &str = "\
Examples:
  superloop demo
  superloop init && superloop daemon --detach
  echo 'Add a login form.' > .superloop/specs/add-login.md
  superloop note add-login 'Use the session store in src/auth.'
  superloop merge add-login

`superloop COMMAND --help` says more about each.";

pub fn command() -> clap::Command {
    let command = super::Cli::command();
    let line = |name: &str| Some(format!("  {name:<17}{}\n", command.find_subcommand(name)?.get_about()?));
    let group = |(title, names): (&str, &str)| {
        format!("{title}:\n{}\n", names.split(' ').filter_map(line).collect::<String>())
    };
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}Options:\n{{options}}{{after-help}}",
        GROUPS.map(group).concat()
    );
    command.help_template(template).after_help(EXAMPLES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        command().debug_assert();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| names.split(' ')).collect();
        let command = command();
        let mut all: Vec<_> = command.get_subcommands().map(clap::Command::get_name).collect();
        grouped.sort_unstable();
        all.sort_unstable();
        assert_eq!(grouped, all);
    }
}
