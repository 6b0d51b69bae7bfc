//! What rquickjs has no safe way to do.

#![expect(unsafe_code, reason = "each use says why it is sound")]

use std::ptr::null_mut;
use std::sync::Arc;

use rquickjs::allocator::{Allocator, RustAllocator};
use rquickjs::{Ctx, JsLifetime, qjs};

use super::handle::Handle;
use super::meter::Meter;
use super::workspace::Workspace;

// SAFETY: it has no lifetime.
unsafe impl JsLifetime<'_> for Handle {
    type Changed<'to> = Self;
}

// SAFETY: `Changed` is the same type, with only its one lifetime changed.
unsafe impl<'js> JsLifetime<'js> for Workspace<'js> {
    type Changed<'to> = Workspace<'to>;
}

/// QuickJS's own limit on memory would not tell us that a script ran out and caught the error.
pub(super) struct MeteredAllocator(pub Arc<Meter>);

impl MeteredAllocator {
    /// Runs `allocate`, which gives what `RustAllocator` gave, if the meter allows it.
    fn grow(&self, from: usize, to: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        if to > from && !self.0.allows(to - from) {
            return null_mut();
        }
        let block = allocate();
        if !block.is_null() {
            // SAFETY: the block has just come from that allocator.
            let size = unsafe { RustAllocator::usable_size(block) };
            self.0.count_heap(size, from);
        }
        block
    }
}

// SAFETY: every block comes from `RustAllocator` and goes back to it, under the same contract.
unsafe impl Allocator for MeteredAllocator {
    fn alloc(&mut self, size: usize) -> *mut u8 {
        self.grow(0, size, || RustAllocator.alloc(size))
    }

    fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        let bytes = count.saturating_mul(size);
        self.grow(0, bytes, || RustAllocator.calloc(count, size))
    }

    unsafe fn dealloc(&mut self, block: *mut u8) {
        unsafe {
            self.0.count_heap(0, RustAllocator::usable_size(block));
            RustAllocator.dealloc(block);
        }
    }

    unsafe fn realloc(&mut self, block: *mut u8, size: usize) -> *mut u8 {
        let before = unsafe { RustAllocator::usable_size(block) };
        self.grow(before, size, || unsafe {
            RustAllocator.realloc(block, size)
        })
    }

    unsafe fn usable_size(block: *mut u8) -> usize {
        unsafe { RustAllocator::usable_size(block) }
    }
}

/// The stack of the last value that was thrown and not caught. One that is no `Error` has none of
/// its own.
pub(super) fn take_backtrace(ctx: &Ctx) -> Option<String> {
    const ERROR_BACK_TRACE: std::ffi::c_int = 2;

    let mut trace = qjs::JS_UNDEFINED;
    // SAFETY: this command takes a context and a place, and moves a value of that context there.
    // QuickJS's own shell reports errors by it.
    let trace = unsafe {
        qjs::js_std_cmd(ERROR_BACK_TRACE, ctx.as_raw().as_ptr(), &raw mut trace);
        rquickjs::Value::from_raw(ctx.clone(), trace)
    };
    trace.as_string()?.to_string_lossy().ok()
}
