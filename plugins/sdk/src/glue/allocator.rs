//! An allocator that gives very large blocks back to the host when they are freed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use super::bindings::rtunnel::plugin::memory;
use crate::limits::LARGE_BYTES;

#[global_allocator]
static ALLOCATOR: Discarding = Discarding;

thread_local! {
    /// The host must not be called while it allocates arguments or frees a result.
    static MAY_CALL_HOST: Cell<bool> = const { Cell::new(false) };
    /// Blocks that were freed at such a time.
    static POSTPONED: [Cell<Option<(*mut u8, Layout)>>; 8] =
        const { [const { Cell::new(None) }; 8] };
}

/// Runs the body of an export.
pub fn in_call<T>(body: impl FnOnce() -> T) -> T {
    MAY_CALL_HOST.set(true);
    POSTPONED.with(|places| {
        for (block, layout) in places.iter().filter_map(Cell::take) {
            // SAFETY: `dealloc` was given this block, and has left it allocated.
            unsafe { free_large(block, layout) };
        }
    });
    let result = body();
    MAY_CALL_HOST.set(false);
    result
}

#[cold]
unsafe fn free_large(block: *mut u8, layout: Layout) {
    if MAY_CALL_HOST.get() {
        // SAFETY: the block is still allocated, and the host reads none of it.
        memory::discard(unsafe { std::slice::from_raw_parts(block, layout.size()) });
    } else if POSTPONED.with(|places| {
        let vacant = places.iter().find(|place| place.get().is_none());
        vacant.map(|place| place.set(Some((block, layout)))).is_some()
    }) {
        return;
    }
    // SAFETY: it came from `System` with this layout.
    unsafe { System.dealloc(block, layout) }
}

struct Discarding;

// SAFETY: every block comes from `System`, and goes back there once, with its own layout.
unsafe impl GlobalAlloc for Discarding {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match layout.size() {
            ..LARGE_BYTES => unsafe { System.dealloc(block, layout) },
            _ => unsafe { free_large(block, layout) },
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if layout.size() < LARGE_BYTES || size <= layout.size() {
            return unsafe { System.realloc(block, layout, size) };
        }
        // `System` may move the block, and would keep the old one's pages.
        let larger =
            unsafe { System.alloc(Layout::from_size_align_unchecked(size, layout.align())) };
        if !larger.is_null() {
            unsafe {
                larger.copy_from_nonoverlapping(block, layout.size());
                free_large(block, layout);
            }
        }
        larger
    }
}
