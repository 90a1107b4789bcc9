//! A closure of any type in 48 bytes, without an allocation if it is small.
//!
//! 1. `InlineClosure::storage` holds exactly one initialised value, of the type that `InlineClosure::table` was made for. That is
//!    the closure if it fits, and a `Box` of it otherwise.
//! 2. The value leaves once: by `call`, by `downcast` or by `drop`. The first two disarm the third beforehand, so a
//!    panic cannot make it leave twice.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};

type Storage = MaybeUninit<[u64; 5]>;

pub(crate) struct InlineClosure {
    table: &'static Table,
    storage: Storage,
    /// `Send` and not `Sync`, like the closure.
    marker: PhantomData<Box<dyn FnOnce() + Send>>,
}

struct Table {
    call: unsafe fn(*mut Storage),
    drop: unsafe fn(*mut Storage),
    stored_type: fn() -> TypeId,
}

/// The table of a closure that has been called: it stands for `()`, which any storage holds.
static SPENT: Table = Table { call: |_| {}, drop: |_| {}, stored_type: TypeId::of::<()> };

/// # Safety
/// `storage` holds an `S`, which the caller does not use again.
unsafe fn call_stored<S: FnOnce()>(storage: *mut Storage) {
    // SAFETY: the caller hands over the `S`.
    let closure = unsafe { storage.cast::<S>().read() };
    closure();
}

/// # Safety
/// As for [`call_stored`].
unsafe fn drop_stored<S>(storage: *mut Storage) {
    // SAFETY: the caller hands over the `S`.
    unsafe { storage.cast::<S>().drop_in_place() }
}

impl InlineClosure {
    /// Whether a `T` is stored inline.
    const fn fits<T>() -> bool {
        size_of::<T>() <= size_of::<Storage>() && align_of::<T>() <= align_of::<Storage>()
    }

    pub fn new<F: FnOnce() + Send + 'static>(closure: F) -> Self {
        if Self::fits::<F>() { Self::store(closure) } else { Self::store(Box::new(closure)) }
    }

    fn store<S: FnOnce() + Send + 'static>(value: S) -> Self {
        assert!(Self::fits::<S>());
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large and aligned enough, as just asserted. This establishes rule 1.
        unsafe { storage.as_mut_ptr().cast::<S>().write(value) };
        let table = &const { Table { call: call_stored::<S>, drop: drop_stored::<S>, stored_type: TypeId::of::<S> } };
        Self { table, storage, marker: PhantomData }
    }

    /// Calls the closure where it lies, and leaves one that does nothing.
    pub fn call(&mut self) {
        let table = std::mem::replace(&mut self.table, &SPENT);
        // SAFETY: `table` matches the value (rule 1), and the one put in its place never touches it (rule 2).
        unsafe { (table.call)(&raw mut self.storage) }
    }

    /// Gives the closure back, if it is an `F`.
    pub fn downcast<F: 'static>(self) -> Option<F> {
        if Self::fits::<F>() { self.take() } else { self.take::<Box<F>>().map(|boxed| *boxed) }
    }

    fn take<S: 'static>(self) -> Option<S> {
        if (self.table.stored_type)() != TypeId::of::<S>() {
            return None;
        }
        let this = ManuallyDrop::new(self);
        // SAFETY: the value is an `S` (rule 1 and the check above), and the drop is disarmed (rule 2).
        Some(unsafe { this.storage.as_ptr().cast::<S>().read() })
    }
}

impl Drop for InlineClosure {
    fn drop(&mut self) {
        // SAFETY: the table matches the value (rule 1), which has not left, or this would not run (rule 2).
        unsafe { (self.table.drop)(&raw mut self.storage) }
    }
}
