fn main() -> std::process::ExitCode {
    rtunnel::main()
}
