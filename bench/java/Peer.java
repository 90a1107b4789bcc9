import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** Arguments: POOL WORKERS PRODUCERS TASKS BATCH NAP_NANOS. Prints nanoseconds per task, once warm. */
public final class Peer {
    /** Each thread counts into the middle of an array of its own, clear of its neighbours' cache lines. */
    static final int TASKS = 16, SUM = 17;
    static final List<AtomicLongArray> SHEETS = new CopyOnWriteArrayList<>();
    static final ThreadLocal<AtomicLongArray> OWN = ThreadLocal.withInitial(() -> {
        AtomicLongArray sheet = new AtomicLongArray(34);
        SHEETS.add(sheet);
        return sheet;
    });

    static void mark(long number) {
        AtomicLongArray sheet = OWN.get();
        sheet.setPlain(SUM, sheet.getPlain(SUM) + number);
        sheet.setRelease(TASKS, sheet.getPlain(TASKS) + 1);
    }

    static long total(int column) {
        long total = 0;
        for (AtomicLongArray sheet : SHEETS) total += sheet.get(column);
        return total;
    }

    /** Returns the sum of the numbers of the tasks that ran. */
    static long flood(ExecutorService pool, int producers, long tasks, long nap) throws Exception {
        long target = total(TASKS) + tasks, before = total(SUM);
        List<Thread> threads = new ArrayList<>();
        for (int producer = 0; producer < producers; producer++) {
            long first = producer;
            Thread thread = new Thread(() -> {
                for (long next = first; next < tasks; next += producers) {
                    long number = next;
                    if (nap == 0) pool.execute(() -> mark(number));
                    else pool.execute(() -> { sleep(nap); mark(number); });
                }
            });
            thread.start();
            threads.add(thread);
        }
        for (Thread thread : threads) thread.join();
        while (total(TASKS) < target) LockSupport.parkNanos(200_000);
        return total(SUM) - before;
    }

    /** A park may end early, as when the pool has left this thread a permit. */
    static void sleep(long nanos) {
        long end = System.nanoTime() + nanos;
        for (long left = nanos; left > 0; left = end - System.nanoTime()) LockSupport.parkNanos(left);
    }

    static long join(ExecutorService pool, long tasks, long batch) throws Exception {
        List<Future<Long>> handles = new ArrayList<>();
        long sum = 0;
        for (long first = 0; first < tasks; first += batch) {
            for (long next = first; next < first + batch; next++) {
                long number = next;
                handles.add(pool.submit(() -> number));
            }
            for (Future<Long> handle : handles) sum += handle.get();
            handles.clear();
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        int workers = Integer.parseInt(args[1]), producers = Integer.parseInt(args[2]);
        long tasks = Long.parseLong(args[3]), batch = Long.parseLong(args[4]), nap = Long.parseLong(args[5]);
        ExecutorService pool = args[0].equals("fork-join") ? new ForkJoinPool(workers) : Executors.newFixedThreadPool(workers);
        try {
            // Whole runs until a second has passed, for the compiler's sake. The run after that counts.
            long warmAt = System.nanoTime() + 1_000_000_000L, start, end;
            do {
                start = System.nanoTime();
                long sum = batch > 0 ? join(pool, tasks, batch) : flood(pool, producers, tasks, nap);
                end = System.nanoTime();
                if (sum != tasks * (tasks - 1) / 2) throw new IllegalStateException("the wrong tasks ran");
            } while (start < warmAt);
            System.out.println((double) (end - start) / tasks);
        } finally {
            pool.shutdownNow();
        }
    }
}
