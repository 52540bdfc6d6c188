fn main() -> std::process::ExitCode {
    superloop::main()
}
