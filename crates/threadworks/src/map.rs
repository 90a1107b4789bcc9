//! A streaming, parallel `map` with a bounded window.

use std::collections::VecDeque;
use std::fmt;
use std::iter::Fuse;
use std::sync::Arc;
use std::time::Duration;

use crate::batch::InOrder;
use crate::completion::CompletionQueue;
use crate::pool::PoolHandle;
use crate::scope::Scope;
use crate::sync::Stamp;
use crate::task::{
    Header, RawHandle, RejectReason, Rejected, RunError, TaskError, ThreadRole, WhenFull, is_cancelled,
    passing_requests_on,
};

const WINDOW_PER_THREAD: usize = 32;
/// A default window grows to this while items are so quick that the threads would mostly be waking each other.
const QUICK_WINDOW_PER_THREAD: usize = 128;
/// Items are quick if a whole window of them is yielded in this time.
const QUICK_WINDOW_TIME: Duration = Duration::from_micros(500);
const LARGEST_DEFAULT_WINDOW: usize = 4096;
/// The longest that a result is kept back so that one wake-up of the consumer serves several.
const GATHER: Duration = Duration::from_millis(2);
const WAIT_FOR_ROOM: WhenFull = WhenFull::Batch(Stamp::NEVER);

type Start<'a, Item, T> = Box<dyn Fn(Item) -> Result<RawHandle<'a, T>, RejectReason> + Send + 'a>;

/// An iterator over the results of [`PoolHandle::map`] or [`Scope::map`].
///
/// Nothing runs until the first `next`. Dropping it cancels the tasks that are left.
#[must_use = "a map does nothing until it is iterated"]
pub struct Map<'a, I: Iterator, T> {
    /// `None` once an item could not be started.
    input: Option<Fuse<I>>,
    start: Start<'a, I::Item, T>,
    window: Window,
    in_flight: InFlight<'a, T>,
    /// Why that was. It is the last thing to be yielded.
    failure: Option<RunError>,
}

/// The most items that are taken from the input and not yet yielded.
struct Window {
    size: usize,
    smallest: usize,
    largest: usize,
    /// The items yielded since `since`.
    yielded: usize,
    since: Stamp,
}

impl Window {
    fn between(smallest: usize, largest: usize) -> Self {
        Self { size: smallest, smallest, largest, yielded: 0, since: Stamp::now() }
    }

    fn note_yield(&mut self) {
        self.yielded += 1;
        if self.yielded >= self.size {
            let now = Stamp::now();
            let size =
                if now.since(self.since) < QUICK_WINDOW_TIME { self.size.saturating_mul(2) } else { self.size / 2 };
            (self.size, self.yielded, self.since) = (size.clamp(self.smallest, self.largest), 0, now);
        }
    }
}

enum InFlight<'a, T> {
    InOrder(InOrder<'a, T>),
    AsFinished(CompletionQueue<'a, T>),
}

impl<'a, T> InFlight<'a, T> {
    fn len(&self) -> usize {
        match self {
            Self::InOrder(tasks) => tasks.0.len(),
            Self::AsFinished(tasks) => tasks.len(),
        }
    }

    fn push(&mut self, handle: RawHandle<'a, T>) {
        match self {
            Self::InOrder(tasks) => tasks.0.push_back(handle),
            Self::AsFinished(tasks) => tasks.push(handle),
        }
    }

    fn has_result(&self) -> bool {
        match self {
            Self::InOrder(tasks) => tasks.0.front().is_some_and(|handle| handle.header().is_resolved()),
            Self::AsFinished(tasks) => tasks.has_finished(),
        }
    }

    fn interrupt(&self) {
        match self {
            Self::InOrder(tasks) => tasks.interrupt(),
            Self::AsFinished(tasks) => tasks.interrupt(),
        }
    }

    /// Waits for the next task whose result is to be yielded.
    fn next(&mut self) -> Option<RawHandle<'a, T>> {
        match self {
            Self::InOrder(tasks) => {
                let first = tasks.0.front()?.header();
                if !first.is_resolved() {
                    if tasks.0.len() > 2 && !ThreadRole::is_any_worker() {
                        tasks.0[tasks.0.len() / 2].header().park_until(Header::is_resolved, Stamp::after(GATHER));
                    }
                    passing_requests_on(|| tasks.interrupt(), || first.finish());
                }
                tasks.0.pop_front()
            }
            Self::AsFinished(tasks) => tasks.next(Stamp::NEVER),
        }
    }
}

impl<'a, I: Iterator, T> Map<'a, I, T> {
    fn new(pool: &PoolHandle, input: I, start: Start<'a, I::Item, T>) -> Self {
        let settings = pool.settings();
        let most = settings.max_threads.saturating_add(settings.queue_capacity).min(LARGEST_DEFAULT_WINDOW);
        let size = |per_thread| settings.max_threads.saturating_mul(per_thread).min(most);
        let window = Window::between(size(WINDOW_PER_THREAD), size(QUICK_WINDOW_PER_THREAD));
        let in_flight = InFlight::InOrder(InOrder(VecDeque::new()));
        Self { input: Some(input.fuse()), start, window, in_flight, failure: None }
    }

    /// The most items that are taken from the input and not yet yielded. Zero is taken as one.
    ///
    /// Default: 32 times `max_threads`, growing to 128 times while items take only microseconds. The default is at most
    /// 4,096, and no more than the pool can hold.
    pub fn window(mut self, items: usize) -> Self {
        self.window = Window::between(items.max(1), items.max(1));
        self
    }

    /// Yields results as they finish, so that one slow item does not hold up the rest.
    pub fn unordered(mut self) -> Self {
        if let InFlight::InOrder(tasks) = &mut self.in_flight {
            let mut as_finished = CompletionQueue::new();
            tasks.0.drain(..).for_each(|handle| as_finished.push(handle));
            self.in_flight = InFlight::AsFinished(as_finished);
        }
        self
    }

    /// Stops early once a result is ready, so that it does not wait for the whole window to fill. Two items still go in
    /// for each that comes out, so the window does fill in the end.
    fn fill(&mut self) {
        let mut added = 0;
        while self.in_flight.len() < self.window.size && (added < 2 || !self.in_flight.has_result()) {
            let Some(item) = self.input.as_mut().and_then(Iterator::next) else { return };
            match self.start_item(item) {
                Ok(handle) => self.in_flight.push(handle),
                Err(error) => (self.input, self.failure) = (None, Some(error)),
            }
            added += 1;
        }
    }

    fn start_item(&self, item: I::Item) -> Result<RawHandle<'a, T>, RunError> {
        let (in_flight, start) = (&self.in_flight, || (!is_cancelled()).then(|| (self.start)(item)));
        match passing_requests_on(|| in_flight.interrupt(), start) {
            Some(Ok(handle)) => Ok(handle),
            Some(Err(reason)) if !is_cancelled() => Err(RunError::Rejected(reason)),
            _ => Err(TaskError::Cancelled.into()),
        }
    }
}

impl<I: Iterator, T> Iterator for Map<'_, I, T> {
    type Item = Result<T, RunError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.fill();
        self.window.note_yield();
        match self.in_flight.next() {
            Some(handle) => Some(handle.join().map_err(RunError::Task)),
            None => self.failure.take().map(Err),
        }
    }
}

impl<I: Iterator, T> std::iter::FusedIterator for Map<'_, I, T> {}

impl<I: Iterator, T> fmt::Debug for Map<'_, I, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("window", &self.window.size).field("in_flight", &self.in_flight.len()).finish()
    }
}

impl PoolHandle {
    /// Applies `function` to each item on the pool, and yields the results in input order.
    ///
    /// The calling thread reads the input only a [window](Map::window) ahead, so the input may be endless. If the pool
    /// is full, the map waits for room under any policy. For a function that borrows, use [`Scope::map`].
    ///
    /// An item whose task panics or is dropped yields an error in its place. A rejection, as after a shutdown, yields
    /// one error and ends the map. A request to cancel the calling task does the same, and also cancels the items in
    /// flight.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let squares: Vec<u64> = pool.map(1_u64.., |n| n * n).take(4).collect::<Result<_, _>>()?;
    /// assert_eq!(squares, [1, 4, 9, 16]);
    /// # Ok::<(), threadworks::RunError>(())
    /// ```
    pub fn map<I, T>(
        &self,
        input: I,
        function: impl Fn(I::Item) -> T + Send + Sync + 'static,
    ) -> Map<'static, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'static>,
        T: Send + 'static,
    {
        let (pool, function) = (self.clone(), Arc::new(function));
        let start = move |item| {
            let function = Arc::clone(&function);
            pool.submit_with(move || function(item), None, WAIT_FOR_ROOM)
                .map(|handle| handle.0)
                .map_err(Rejected::into_reason)
        };
        Map::new(self, input.into_iter(), Box::new(start))
    }
}

impl<'scope> Scope<'scope, '_> {
    /// As [`PoolHandle::map`], but the function, the items and the results may borrow.
    ///
    /// ```
    /// let pool = threadworks::ThreadPool::fixed(4);
    /// let (lines, wanted) = (["ab", "cd", "bb"], String::from("b"));
    /// let hits: Result<Vec<_>, _> = pool.scope(|s| s.map(&lines, |line| line.matches(&wanted).count()).collect());
    /// assert_eq!(hits?, [1, 0, 2]);
    /// # Ok::<(), threadworks::RunError>(())
    /// ```
    pub fn map<I, T>(
        &'scope self,
        input: I,
        function: impl Fn(I::Item) -> T + Send + Sync + 'scope,
    ) -> Map<'scope, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'scope>,
        T: Send + 'scope,
    {
        let function = Arc::new(function);
        let start = move |item| {
            let function = Arc::clone(&function);
            self.start(move || function(item), None, WAIT_FOR_ROOM).map_err(RejectReason::from)
        };
        Map::new(self.pool(), input.into_iter(), Box::new(start))
    }
}
