//! What is started for a runner's entry.

use super::*;
use crate::format::cast::{PromptMode, Thinking};

const CLAUDE: &str = "--print --output-format stream-json --verbose";
const CODEX: &str = "--json --skip-git-repo-check";

fn line(cast: &Cast, runner: &Runner, place: &Place<'_>) -> String {
    invocation(cast, runner, place).argv.join(" ")
}

fn choosy(runner: &str) -> Cast {
    Cast { model: Some("M".into()), thinking: Some(Thinking::Max), ..cast(runner) }
}

#[test]
fn built_in_runners_name_a_model_only_when_asked() {
    let sandbox = "--sandbox workspace-write -c sandbox_workspace_write.network_access=true";
    for (name, start, choices, end) in [
        (
            "claude",
            format!("claude {CLAUDE}"),
            "--model M --effort max",
            "--dangerously-skip-permissions".into(),
        ),
        (
            "codex",
            format!("codex exec {CODEX}"),
            "--model M -c model_reasoning_effort=max",
            format!("-c approval_policy=never {sandbox}"),
        ),
        (
            "gemini",
            "gemini --output-format stream-json --skip-trust".into(),
            "--model M",
            "--approval-mode yolo".into(),
        ),
        ("opencode", "opencode run --format json".into(), "--model M --variant max", "--auto".into()),
    ] {
        let bare = invocation(&cast(name), &Runner::default(), &place());
        assert_eq!(bare.argv.join(" "), format!("{start} {end}"));
        assert!(bare.warnings.is_empty() && bare.prompt_on_stdin && bare.dialect != Dialect::Plain);
        assert_eq!(line(&choosy(name), &Runner::default(), &place()), format!("{start} {choices} {end}"));
        assert_eq!(program(name, &Runner::default()), name);
    }
}

#[test]
fn codex_leaves_confinement_to_superloops_sandbox() {
    let line = line(&cast("codex"), &Runner::default(), &Place { sandboxed: true, ..place() });
    assert!(line.ends_with("--sandbox danger-full-access"), "{line}");
}

#[test]
fn claude_is_never_asked_to_skip_permissions_as_root() {
    for (runner, warnings) in [
        (Runner::default(), 0),
        (runner("claude", "--dangerously-skip-permissions"), 1),
        (runner("claude --permission-mode=bypassPermissions", ""), 1),
    ] {
        let call = invocation(&cast("claude"), &runner, &Place { as_root: true, ..place() });
        assert_eq!(call.argv[..7].join(" "), format!("claude {CLAUDE} --permission-mode dontAsk"));
        assert_eq!((call.argv.len(), call.warnings.len()), (8, warnings));
    }
}

#[test]
fn legacy_lines_become_their_modern_equivalents() {
    let never = "-c approval_policy=never";
    let claude = "--dangerously-skip-permissions --print -C {repo} -";
    let modern = "--output-format stream-json --verbose --dangerously-skip-permissions --print";
    for (command, args, expected) in [
        ("claude", claude, format!("claude {modern}")),
        ("claude-vanilla", claude, format!("claude-vanilla {modern}")),
        (
            "codex exec",
            "--full-auto -C {repo} -",
            format!("codex exec {CODEX} {never} --sandbox workspace-write -C /w -"),
        ),
        (
            "orb -m codex2 codex exec",
            "--full-auto --sandbox danger-full-access -o {last_message_file} -",
            format!("orb -m codex2 codex exec {CODEX} {never} --sandbox danger-full-access -o /l -"),
        ),
    ] {
        let call = invocation(&cast("mine"), &runner(command, args), &place());
        assert_eq!((call.argv.join(" "), call.warnings.len()), (expected, 1));
    }
}

#[test]
fn a_users_own_choices_stand() {
    for (command, args, expected) in [
        ("claude -p --model=own --effort low", "--permission-mode plan --output-format text", None),
        ("gemini -m own -y --skip-trust", "-o json", None),
        ("opencode run -m own --variant low", "--format=default", None),
        (
            "codex exec --json --skip-git-repo-check -mown",
            "-s read-only -c 'model_reasoning_effort=\"low\"'",
            None,
        ),
        (
            "codex exec",
            "-c model=own --yolo",
            Some(format!("codex exec {CODEX} -c model_reasoning_effort=max -c model=own --yolo")),
        ),
    ] {
        let expected = expected.unwrap_or_else(|| words(&format!("{command} {args}")).join(" "));
        assert_eq!(line(&choosy("mine"), &runner(command, args), &place()), expected);
    }
}

#[test]
fn a_users_own_line_gains_no_permissions() {
    let call = invocation(&cast("claude"), &runner("claude", ""), &place());
    assert_eq!((call.argv.join(" "), call.warnings.len()), (format!("claude {CLAUDE}"), 1));
}

#[test]
fn a_cli_is_recognised_however_it_is_called() {
    for (command, expected) in [
        ("/opt/bin/claude", Dialect::Claude),
        ("env A=b B=/x/codex claude", Dialect::Claude),
        ("npx -y @anthropic-ai/claude-code@2", Dialect::Claude),
        ("./with-secrets claude -p", Dialect::Claude),
        ("orb -m claude codex exec", Dialect::Codex),
        ("docker run -i --name gemini image codex exec -p claude", Dialect::Codex),
        ("npx @google/gemini-cli", Dialect::Gemini),
        ("npx opencode-ai run", Dialect::Opencode),
        ("claude -p --output-format text", Dialect::Plain),
        ("./agent.sh claude", Dialect::Plain),
        ("./claude-agent.sh", Dialect::Plain),
        ("sh -c 'cd x && /bin/claude -p'", Dialect::Plain),
    ] {
        assert_eq!(dialect("claude", &runner(command, "")), expected, "{command}");
    }
}

#[test]
fn added_flags_stand_where_the_cli_reads_them() {
    for (command, args, expected) in [
        ("npx", "@openai/codex exec -", format!("npx @openai/codex exec {CODEX} -")),
        ("codex", "-", format!("codex exec {CODEX} -")),
        ("codex exec -- -", "", format!("codex exec {CODEX} -- -")),
        ("orb -m codex codex", "", format!("orb -m codex codex exec {CODEX}")),
    ] {
        assert_eq!(line(&cast("mine"), &runner(command, args), &place()), expected);
    }
}

#[test]
fn a_plain_command_gets_its_model_and_its_placeholders_once() {
    let mine = Runner {
        fast_args: words("--quick"),
        prompt_mode: PromptMode::File,
        ..runner("{repo}/agent.sh", "--io={prompt_file},{last_message_file} {other}")
    };
    let odd = Place { workspace: Path::new("/a {prompt_file}"), ..place() };
    let call = invocation(&choosy("mine"), &mine, &odd);
    assert_eq!(call.argv, ["/a {prompt_file}/agent.sh", "--model", "M", "--io=/p,/l", "{other}"]);
    assert!(!call.prompt_on_stdin);

    // These arguments name no prompt file, and the prompt must still arrive.
    let fast = invocation(&cast("mine"), &mine, &Place { fast: true, ..place() });
    assert_eq!(fast.argv, ["/w/agent.sh", "--quick"]);
    assert!(fast.prompt_on_stdin && fast.warnings.len() == 1);
}
