//! What must not compile. Each case has a twin that differs in one place and does compile, so that the case is known to
//! fail for its own reason.

/// A task must be `Send`.
///
/// ```compile_fail,E0277
/// let pool = threadworks::ThreadPool::single();
/// let shared = std::rc::Rc::new(1);
/// pool.execute(move || drop(shared)).ok();
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let shared = std::sync::Arc::new(1);
/// pool.execute(move || drop(shared)).ok();
/// ```
struct ExecuteNeedsSend;

/// So must its result.
///
/// ```compile_fail,E0277
/// let pool = threadworks::ThreadPool::single();
/// pool.submit(|| std::rc::Rc::new(1)).ok();
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// pool.submit(|| std::sync::Arc::new(1)).ok();
/// ```
struct SubmitNeedsSendResult;

/// So must a task that is made outside a pool.
///
/// ```compile_fail,E0277
/// let shared = std::rc::Rc::new(1);
/// threadworks::Task::new(move || drop(shared));
/// ```
/// ```
/// let shared = std::sync::Arc::new(1);
/// threadworks::Task::new(move || drop(shared));
/// ```
struct LooseTaskNeedsSend;

/// Outside a scope, a task cannot borrow.
///
/// ```compile_fail,E0373
/// let pool = threadworks::ThreadPool::single();
/// let local = 1;
/// pool.execute(|| println!("{local}")).ok();
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let local = 1;
/// pool.execute(move || println!("{local}")).ok();
/// ```
struct ExecuteCannotBorrow;

/// Nor can a `run` future's, since the future may be forgotten.
///
/// ```compile_fail,E0373
/// let pool = threadworks::ThreadPool::single();
/// let local = 1;
/// drop(pool.run(|| local + 1));
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let local = 1;
/// drop(pool.run(move || local + 1));
/// ```
struct RunCannotBorrow;

/// Nor can a map's function, for the same reason.
///
/// ```compile_fail,E0373
/// let pool = threadworks::ThreadPool::single();
/// let local = 1;
/// drop(pool.map(0..3, |n| n + local));
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let local = 1;
/// drop(pool.map(0..3, move |n| n + local));
/// ```
struct MapCannotBorrow;

/// A task's closure need not be `Sync`, so a `Task` is not.
///
/// ```compile_fail,E0277
/// fn check(_: impl Sync) {}
/// check(threadworks::Task::new(|| ()));
/// ```
/// ```
/// fn check(_: impl Send) {}
/// check(threadworks::Task::new(|| ()));
/// ```
struct TaskIsNotSync;

/// A refusal is `Sync` whatever it holds, but only if that is `Send`.
///
/// ```compile_fail,E0277
/// fn check(_: impl Sync) {}
/// check(threadworks::Rejected::new(std::rc::Rc::new(1), threadworks::RejectReason::Saturated));
/// ```
/// ```
/// fn check(_: impl Sync) {}
/// check(threadworks::Rejected::new(std::cell::Cell::new(1), threadworks::RejectReason::Saturated));
/// ```
struct RejectedIsSyncOnlyIfSend;

/// An offer cannot outlive the handler's call; the task taken from it can.
///
/// ```compile_fail,E0521
/// threadworks::ThreadPool::builder().on_rejected(|_, offer| {
///     let kept = offer;
///     std::thread::spawn(move || drop(kept));
/// });
/// ```
/// ```
/// threadworks::ThreadPool::builder().on_rejected(|_, offer| {
///     let kept = offer.take();
///     std::thread::spawn(move || drop(kept));
/// });
/// ```
struct OfferCannotBeKept;

/// What a scoped task shares must be `Sync`.
///
/// ```compile_fail,E0277
/// let pool = threadworks::ThreadPool::single();
/// let shared = std::cell::Cell::new(1);
/// pool.scope(|s| s.execute(|| println!("{shared:?}"))).ok();
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let shared = std::sync::Mutex::new(1);
/// pool.scope(|s| s.execute(|| println!("{shared:?}"))).ok();
/// ```
struct ScopedTaskNeedsSync;

/// A scoped task's result must be `Send`.
///
/// ```compile_fail,E0277
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| drop(s.submit(|| std::rc::Rc::new(1))));
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| drop(s.submit(|| std::sync::Arc::new(1))));
/// ```
struct ScopedResultNeedsSend;

/// A scoped task cannot borrow from the scope's body, which ends before it does.
///
/// ```compile_fail,E0373
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| {
///     let local = 1;
///     s.execute(|| println!("{local}")).ok();
/// });
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| {
///     let local = 1;
///     s.execute(move || println!("{local}")).ok();
/// });
/// ```
struct ScopedTaskCannotBorrowFromTheBody;

/// Nor from the task that submitted it.
///
/// ```compile_fail,E0373
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| {
///     s.execute(|| {
///         let local = 1;
///         s.execute(|| println!("{local}")).ok();
///     })
///     .ok();
/// });
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| {
///     s.execute(|| {
///         let local = 1;
///         s.execute(move || println!("{local}")).ok();
///     })
///     .ok();
/// });
/// ```
struct ScopedTaskCannotBorrowFromItsParent;

/// Two scoped tasks cannot change the same thing.
///
/// ```compile_fail,E0499
/// let pool = threadworks::ThreadPool::single();
/// let (mut a, mut b) = (0, 0);
/// pool.scope(|s| {
///     s.execute(|| a += 1).ok();
///     s.execute(|| a += 1).ok();
/// });
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let (mut a, mut b) = (0, 0);
/// pool.scope(|s| {
///     s.execute(|| a += 1).ok();
///     s.execute(|| b += 1).ok();
/// });
/// ```
struct ScopedTasksCannotShareMutably;

/// A scoped handle cannot leave its scope.
///
/// ```compile_fail,E0521
/// let pool = threadworks::ThreadPool::single();
/// let mut kept = None;
/// pool.scope(|s| kept = Some(s.submit(|| 1).unwrap()));
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let mut kept = None;
/// pool.scope(|s| kept = Some(s.submit(|| 1).unwrap().join()));
/// ```
struct ScopedHandleCannotEscape;

/// Nor can a scoped map.
///
/// ```compile_fail,E0521
/// let pool = threadworks::ThreadPool::single();
/// let mut kept = None;
/// pool.scope(|s| kept = Some(s.map(0..3, |n| n)));
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let mut kept = None;
/// pool.scope(|s| kept = Some(s.map(0..3, |n| n).count()));
/// ```
struct ScopedMapCannotEscape;

/// Nor can the scope itself.
///
/// ```compile_fail,E0521
/// let pool = threadworks::ThreadPool::single();
/// let mut kept = None;
/// pool.scope(|s| kept = Some(s));
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// let mut kept = None;
/// pool.scope(|s| kept = Some(format!("{s:?}")));
/// ```
struct ScopeCannotEscape;

/// Not even into an ordinary task of the same pool.
///
/// ```compile_fail,E0521
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| pool.execute(move || _ = s.execute(|| ())).is_ok());
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|s| s.execute(move || _ = s.execute(|| ())).is_ok());
/// ```
struct ScopeCannotEnterAnUnscopedTask;

/// An outer scope's task cannot use an inner scope, which ends first.
///
/// ```compile_fail,E0521
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|outer| {
///     pool.scope(|inner| outer.execute(move || _ = inner.execute(|| ())).is_ok());
/// });
/// ```
/// ```
/// let pool = threadworks::ThreadPool::single();
/// pool.scope(|outer| {
///     pool.scope(|inner| inner.execute(move || _ = inner.execute(|| ())).is_ok());
/// });
/// ```
struct OuterScopeCannotBorrowFromAnInnerOne;
