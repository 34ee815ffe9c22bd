//! The `lowerlens` binary: the language server and the command line.

mod cli;
mod lsp;
mod settings;
mod study;
mod toolchains;

use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    cli::run()
}

/// A panic costs one request, so what it held stays usable.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
