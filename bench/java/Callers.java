import java.util.Scanner;
import java.util.StringJoiner;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * Arguments: WORKERS TASK_NANOS CALLS. Reads each call's time and patience, in nanoseconds. Plays them against a
 * ThreadPoolExecutor with a queue of 1,024, and prints how and when each ended, as JSON.
 */
public final class Callers {
    public static void main(String[] args) throws Exception {
        int workers = Integer.parseInt(args[0]), calls = Integer.parseInt(args[2]);
        long taskTime = Long.parseLong(args[1]);
        long[] times = new long[calls], patience = new long[calls];
        Scanner input = new Scanner(System.in);
        for (int call = 0; call < calls; call++) {
            times[call] = input.nextLong();
            patience[call] = input.nextLong();
        }

        var pool = new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(1024));
        var timer = Executors.newSingleThreadScheduledExecutor();
        var ended = new CountDownLatch(calls);
        String[] outcomes = new String[calls];
        long[] ends = new long[calls];
        long start = System.nanoTime();
        for (int next = 0; next < calls; next++) {
            int call = next;
            Peer.sleep(start + times[call] - System.nanoTime());
            var task = new FutureTask<Void>(() -> Peer.sleep(taskTime), null) {
                @Override
                protected void done() {
                    end(isCancelled() ? "GaveUp" : "Served");
                }

                void end(String outcome) {
                    outcomes[call] = outcome;
                    ends[call] = System.nanoTime() - start;
                    ended.countDown();
                }
            };
            try {
                pool.execute(task);
                timer.schedule(() -> task.cancel(false) && pool.remove(task), patience[call], TimeUnit.NANOSECONDS);
            } catch (RejectedExecutionException refusal) {
                task.end("Refused");
            }
        }
        ended.await();
        pool.shutdownNow();
        timer.shutdownNow();

        var json = new StringJoiner(",", "[", "]");
        for (int call = 0; call < calls; call++) json.add("{\"outcome\":\"" + outcomes[call] + "\",\"at\":" + ends[call] / 1e9 + "}");
        System.out.println(json);
    }
}
