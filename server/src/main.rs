fn main() -> std::process::ExitCode {
    fleetwatch::cli::main()
}
