//! How this process's threads share cores with others.

/// Keeps this thread, and those that it starts, from interrupting another whenever it wakes. Their
/// share of the cores stays the same. Without this, a Redis on the same machine loses a tenth of
/// its time to threads that it has itself woken with a reply.
pub fn wake_politely() {
    #[cfg(target_os = "linux")]
    // SAFETY: both calls concern the calling thread only, and zeros are a valid `sched_param`.
    unsafe {
        // A policy that the user has chosen stays.
        if libc::sched_getscheduler(0) == libc::SCHED_OTHER {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &std::mem::zeroed());
        }
    }
}
