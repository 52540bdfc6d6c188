use super::*;

fn parse(text: &str) -> Checked<Machine> {
    Machine::parse(Path::new("superloop.toml"), text.as_bytes())
}

#[test]
fn the_example_holds_the_defaults_and_its_comments_work() {
    let example = include_str!("../../../superloop.toml");
    assert_eq!(parse(example), Ok((Machine::default(), vec![])));
    assert_eq!(parse(""), Ok((Machine::default(), vec![])));

    let switch_on = |line: &'static str| {
        line.strip_prefix("# ").filter(|rest| rest.contains(" = ") || rest.starts_with('[')).unwrap_or(line)
    };
    let (machine, warnings) = parse(&example.lines().map(switch_on).collect::<Vec<_>>().join("\n")).unwrap();
    assert_eq!(warnings, []);
    assert_eq!(
        machine.daily_budget,
        Budget { usd: Some(50.0), tokens: Some(20_000_000), minutes: Some(600.0) }
    );
    assert_eq!(machine.notify.webhooks[0].format, WebhookFormat::Slack);
    assert_eq!(machine.web.listen, "127.0.0.1:7777".parse().ok());
}

#[test]
fn mistakes_are_named_at_their_line() {
    for (text, line, said) in [
        ("\nslots = 0", 2, "at least 1"),
        ("\nslot = 4", 2, "did you mean `slots`?"),
        ("[notify]\nslots = 4", 2, "move it out to the top level"),
        ("\nlisten = '127.0.0.1:0'", 2, "move it into `web`"),
        ("[web]\nlisten = 'localhost'", 2, "not an IP address with a port"),
        ("\nmax_iterations = 4", 2, "config.json"),
        ("\n[[notify.webhooks]]\nformat = 'ntfy'", 2, "exactly one address"),
        ("\n[notify.webhooks]\nurl_env = 'HOOK'", 2, "must be a list"),
    ] {
        let problems = parse(text).unwrap_err();
        assert!(problems[0].line == line && problems[0].to_string().contains(said), "{problems:#?}");
    }
}

#[test]
fn no_problem_shows_a_webhook_address() {
    for text in [
        "[[notify.webhooks]]\nurl = https://example.com/SECRET",
        "[[notify.webhooks]]\nurl = \"https://example.com/SECRET",
        "[[notify.webhooks]]\nurl = 'example.com/SECRET'",
        "[[notify.webhooks]]\nuri = 'example.com/SECRET'",
        "[[notify.webhooks]]\nurl_env = 'https://example.com/SECRET'",
        "[[notify.webhooks]]\nformat = 'https://example.com/SECRET'",
        "notify.webhooks = [{url = 'https://example.com/SECRET', retries = -1}]",
        "notify.webhooks = [\n'example.com/SECRET']",
        "[notify]\nslack = 'https://example.com/SECRET'",
    ] {
        let problems = parse(text).map_or_else(|problems| problems, |(_, warnings)| warnings);
        assert!(!problems.is_empty() && !format!("{problems:?}").contains("SECRET"), "{problems:#?}");
    }
    let machine = parse("[[notify.webhooks]]\nurl = 'https://example.com/SECRET'").unwrap();
    assert!(!format!("{machine:?}").contains("SECRET"));
    assert_eq!(parse("slots = 0").unwrap_err()[0].text.as_deref(), Some("slots = 0"));
}

#[test]
fn absurd_durations_are_cut() {
    let (machine, _) = parse("rescan_seconds = 9223372036854775807").unwrap();
    assert_eq!(machine.rescan_seconds, MAX_SECONDS);
}
