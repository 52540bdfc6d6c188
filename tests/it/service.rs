//! Running in the background, with or without a service manager.

use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crate::support::{Project, assert_has, write_program};

#[test]
fn a_detached_daemon_runs_until_stop_and_can_leave_its_turns_running() {
    let project = Project::new();
    project.roles("implementer() { hold working; work; tick; }").spec("a", "Do it.");
    project.ok(&["daemon", "--detach"]);
    assert_has(&project.fails(&["daemon", "--detach"]), "already running");
    project.wait_at("working");
    project.ok(&["stop", "--keep-turns"]);
    assert_eq!(
        (&project.overview()["daemon"]["running"], project.state("a").as_str()),
        (&false.into(), "running")
    );

    project.ok(&["daemon", "--detach"]);
    project.release("working");
    project.wait_for("a", "complete");
    project.ok(&["stop"]);
    assert_has(&project.ok(&["stop"]), "No daemon");
    assert_eq!(project.played("a"), "planner implementer tester reviewer");
    assert_has(&project.read(".superloop/daemon/daemon.log"), "a: complete");
}

#[test]
fn install_writes_and_loads_the_unit_and_uninstall_removes_it() {
    let mut project = Project::new();
    let bin = project.stage.join("bin");
    for name in ["systemctl", "loginctl"] {
        write_program(&bin.join(name), "#!/bin/sh\necho \"$*\" >> \"$STAGE/managed\"\n");
    }
    project.env.push(("PATH".into(), format!("{}:{}", bin.display(), std::env::var("PATH").unwrap())));
    let service = |action| project.ok(&["service", action, "--manager", "systemd"]);
    let units = || {
        std::fs::read_dir(project.home.join(".config/systemd/user"))
            .unwrap()
            .map(|it| std::fs::read_to_string(it.unwrap().path()).unwrap())
    };

    let unit = service("print");
    for line in [
        "KillMode=process",
        "RestartKillSignal=SIGUSR1",
        "Type=notify",
        &format!("PATH={}", bin.display()),
        "my repo\"",
    ] {
        assert_has(&unit, line);
    }
    service("install");
    assert_eq!(units().collect::<Vec<_>>(), [unit]);
    service("uninstall");
    assert_eq!(units().count(), 0);
    let managed = std::fs::read_to_string(project.stage.join("managed")).unwrap();
    ["enable --now", "enable-linger", "disable --now"]
        .into_iter()
        .for_each(|words| assert_has(&managed, words));
}

#[test]
fn systemd_hears_of_readiness_and_is_fed() {
    let project = Project::new();
    let path = project.stage.join("socket");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut shell = project.program("sh");
    shell
        .args(["-c", "WATCHDOG_PID=$$ exec \"$SUPERLOOP_BINARY\" daemon 2>/dev/null"])
        .env("NOTIFY_SOCKET", &path)
        .env("WATCHDOG_USEC", "200000");
    let _daemon = crate::support::Daemon(shell.spawn().unwrap());
    for wanted in ["READY=1", "WATCHDOG=1", "WATCHDOG=1"] {
        let mut heard = [0; 64];
        let length = socket.recv(&mut heard).unwrap();
        assert_has(&String::from_utf8_lossy(&heard[..length]), wanted);
    }
}
