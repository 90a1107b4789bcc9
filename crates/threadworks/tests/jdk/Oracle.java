import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

/** Plays the steps on standard input against the JDK's pool, and prints the pool's state at rest after each. */
public final class Oracle {
    private final Thread main = Thread.currentThread();
    private final ThreadPoolExecutor pool;
    private final List<Thread> threads = new CopyOnWriteArrayList<>();
    /** The workers that are inside a blocking call to the queue. */
    private final Map<Thread, Boolean> taking = new ConcurrentHashMap<>();
    private final ConcurrentSkipListMap<Integer, Job> running = new ConcurrentSkipListMap<>();
    private int nextId;
    private int unfinished;
    private String outcome;

    private final class Job implements Runnable {
        final int id = nextId++;
        final Semaphore gate = new Semaphore(0);
        final CompletableFuture<Boolean> interrupted = new CompletableFuture<>();

        @Override
        public void run() {
            if (Thread.currentThread() == main) {
                outcome = "ran on the caller";
                return;
            }
            running.put(id, this);
            gate.acquireUninterruptibly();
            running.remove(id);
            interrupted.complete(Thread.currentThread().isInterrupted());
        }

        @Override
        public String toString() {
            return Integer.toString(id);
        }
    }

    private interface Wait {
        Runnable forTask() throws InterruptedException;
    }

    private Runnable noted(Wait wait) throws InterruptedException {
        taking.put(Thread.currentThread(), true);
        try {
            return wait.forTask();
        } finally {
            taking.remove(Thread.currentThread());
        }
    }

    private final class HandOff extends SynchronousQueue<Runnable> {
        @Override
        public Runnable take() throws InterruptedException {
            return noted(super::take);
        }

        @Override
        public Runnable poll(long time, TimeUnit unit) throws InterruptedException {
            return noted(() -> super.poll(time, unit));
        }
    }

    private Oracle(int core, int max, int capacity, String policy) {
        RejectedExecutionHandler handler = switch (policy) {
            case "abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "caller-runs" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "discard" -> new ThreadPoolExecutor.DiscardPolicy();
            // A documented difference: with nothing to evict, the JDK's policy retries until its stack overflows.
            case "discard-oldest" -> capacity == 0
                    ? new ThreadPoolExecutor.DiscardPolicy()
                    : new ThreadPoolExecutor.DiscardOldestPolicy();
            default -> throw new IllegalArgumentException(policy);
        };
        BlockingQueue<Runnable> queue = capacity == 0 ? new HandOff() : new ArrayBlockingQueue<>(capacity);
        ThreadFactory factory = worker -> {
            Thread thread = new Thread(worker);
            thread.setDaemon(true);
            threads.add(thread);
            return thread;
        };
        pool = new ThreadPoolExecutor(core, max, 1, TimeUnit.DAYS, queue, factory, (job, executor) -> {
            // Whatever the policy does, one task will never reach a worker: this one, or the one that it evicts.
            unfinished--;
            // A documented difference: after a shutdown, three of the JDK's policies drop the task without a word.
            if (executor.isShutdown()) {
                throw new RejectedExecutionException();
            }
            handler.rejectedExecution(job, executor);
        });
    }

    private String submit() {
        outcome = "accepted";
        unfinished++;
        try {
            pool.execute(new Job());
        } catch (RejectedExecutionException refusal) {
            outcome = pool.isShutdown() ? "refused as Shutdown" : "refused as Saturated";
        }
        return outcome;
    }

    private String finish(int choice) {
        List<Job> jobs = new ArrayList<>(running.values());
        if (jobs.isEmpty()) {
            return "nothing runs";
        }
        Job job = jobs.get(choice % jobs.size());
        unfinished--;
        job.gate.release();
        return "finished " + job + (job.interrupted.join() ? ", asked to stop" : "");
    }

    private String step(String[] words) {
        switch (words[0]) {
            case "submit":
                return submit();
            case "finish":
                return finish(Integer.parseInt(words[1]));
            case "shutdown":
                pool.shutdown();
                return "shut down";
            case "shutdown-now":
                List<Runnable> returned = pool.shutdownNow();
                unfinished -= returned.size();
                return "returned " + returned;
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    /** Tasks only move from the queue to a worker, and they are counted in the opposite order, so none counts twice. */
    private boolean isAtRest() {
        int busy = running.size();
        int queued = pool.getQueue().size();
        long alive = threads.stream().filter(Thread::isAlive).count();
        if (busy + queued != unfinished) {
            return false;
        }
        if (queued > 0 || pool.isShutdown()) {
            return alive == busy && (busy > 0 || pool.isTerminated());
        }
        if (!(pool.getQueue() instanceof HandOff)) {
            return pool.getActiveCount() == busy;
        }
        // A hand-off reaches only a worker that is already parked in the queue.
        return taking.keySet().stream().filter(Oracle::isParked).count() == alive - busy;
    }

    private static boolean isParked(Thread thread) {
        Thread.State state = thread.getState();
        return state == Thread.State.WAITING || state == Thread.State.TIMED_WAITING;
    }

    private String stateAtRest() {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
        while (!isAtRest()) {
            if (System.nanoTime() - deadline > 0) {
                throw new IllegalStateException("never came to rest: " + pool);
            }
            LockSupport.parkNanos(50_000);
        }
        String phase = pool.isTerminated() ? "terminated" : pool.isShutdown() ? "closing" : "open";
        return "running " + running.keySet() + ", queued " + List.copyOf(pool.getQueue())
                + ", active " + pool.getActiveCount() + ", waiting " + pool.getQueue().size()
                + ", workers " + pool.getPoolSize() + ", largest " + pool.getLargestPoolSize()
                + ", completed " + pool.getCompletedTaskCount() + ", " + phase;
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        Oracle oracle = null;
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            if (words[0].equals("pool")) {
                oracle = new Oracle(
                        Integer.parseInt(words[1]), Integer.parseInt(words[2]), Integer.parseInt(words[3]), words[4]);
            } else {
                System.out.println(oracle.step(words) + "; " + oracle.stateAtRest());
            }
        }
    }
}
