//! Lets a command clean up before a signal ends the program.

use crate::Cancel;

/// Runs `work`, which a signal to end the program cancels. The signal takes effect afterwards, when
/// `work` has ended its children and removed its files. For one thread at a time.
#[cfg(unix)]
pub fn interruptible<T>(work: impl FnOnce(&Cancel) -> T) -> T {
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicI32, Ordering};

    static CANCEL: OnceLock<Cancel> = OnceLock::new();
    static CAUGHT: AtomicI32 = AtomicI32::new(0);

    extern "C" fn catch(signal: libc::c_int) {
        CAUGHT.store(signal, Ordering::Relaxed);
        CANCEL.get().into_iter().for_each(Cancel::cancel);
    }

    // SAFETY: Each handler is either `catch`, which only uses atomics, or the one that was there.
    let handle = |signal, handler| unsafe { libc::signal(signal, handler) };
    let cancel = CANCEL.get_or_init(Cancel::default);
    let before = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(|signal| {
        let handler = handle(signal, catch as *const () as libc::sighandler_t);
        // As under `nohup`.
        if handler == libc::SIG_IGN {
            handle(signal, handler);
        }
        (signal, handler)
    });
    let result = work(cancel);
    for (signal, handler) in before {
        handle(signal, handler);
    }
    if let signal @ 1.. = CAUGHT.load(Ordering::Relaxed) {
        // SAFETY: This takes a plain value.
        unsafe { libc::raise(signal) };
    }
    result
}

#[cfg(not(unix))]
pub fn interruptible<T>(work: impl FnOnce(&Cancel) -> T) -> T {
    work(&Cancel::default())
}
