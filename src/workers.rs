//! Threads for one piece of work, which can be told to stop.

use crate::error::ensure;
use crate::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

thread_local! {
    static STOP: RefCell<Arc<AtomicBool>> = RefCell::default();
}

fn pool(threads: usize, stop: Arc<AtomicBool>) -> Result<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(8 << 20);
    builder.start_handler(move |_| STOP.set(stop.clone())).build().map_err(Error::new)
}

/// Does `work` on new threads, which are safe to start in a forked process, and asks `go_on` twenty times
/// a second. Once that fails, the work ends with an error at its next map or step.
///
/// # Errors
/// That of `go_on`, or else that of `work`.
pub fn interruptible<T: Send, E>(
    work: impl FnOnce() -> Result<T> + Send,
    mut go_on: impl FnMut() -> std::result::Result<(), E>,
    convert: impl Fn(Error) -> E,
) -> std::result::Result<T, E> {
    let (stop, (sender, receiver)) = (Arc::new(AtomicBool::new(false)), channel());
    pool(0, stop.clone()).map_err(&convert)?.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(work())));
        loop {
            match receiver.recv_timeout(Duration::from_millis(50)) {
                Ok(outcome) => return outcome.map_err(convert),
                // The work has panicked, and the scope passes that on.
                Err(RecvTimeoutError::Disconnected) => return Err(convert(Error::new("the work failed"))),
                Err(RecvTimeoutError::Timeout) => {
                    go_on().inspect_err(|_| stop.store(true, Ordering::Relaxed))?
                }
            }
        }
    })
}

/// Fails if the work that this thread does has been interrupted.
pub(crate) fn check() -> Result<()> {
    ensure!(!STOP.with_borrow(|stop| stop.load(Ordering::Relaxed)), "interrupted");
    Ok(())
}

/// `work(thread, item)` for `count` items shared between threads, in order. burn locks a graph while it
/// differentiates it, so a thread that waits inside one item must not pick up another, as rayon's would.
#[cfg(feature = "nn")]
pub(crate) fn on_own_threads<T: Send>(
    count: usize,
    threads: usize,
    work: impl Fn(usize, usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    // On a GPU each new thread would get a stream of its own, and with it a pool of memory.
    let (each, stream) = (count.div_ceil(threads), burn::tensor::StreamId::current());
    let share = |thread: usize| -> Result<Vec<T>> {
        stream.executes(|| {
            (thread * each..count.min((thread + 1) * each)).map(|item| work(thread, item)).collect()
        })
    };
    let shares = count.div_ceil(each);
    if shares == 1 {
        return share(0);
    }
    let (helpers, stop) = (rayon::current_num_threads().div_ceil(shares), STOP.with_borrow(Arc::clone));
    let on_a_pool = |thread: usize| pool(helpers, stop.clone())?.install(|| share(thread));
    std::thread::scope(|scope| {
        let started: Vec<_> = (0..shares).map(|thread| scope.spawn(move || on_a_pool(thread))).collect();
        let done = started.into_iter().map(|thread| thread.join().expect("an item does not panic"));
        Ok(done.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}
