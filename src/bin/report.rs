//! The `report` command.

// Maps are large, short-lived buffers. This allocator reuses them, where the system's maps fresh pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    psigan::cli::report()
}
