package rtunnel.spark;

import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;

import java.util.concurrent.TimeUnit;

/** Spark calls a job cancelled at once, while its tasks may still be writing. */
final class RunningTasks extends SparkListener {
    /** A worker has five seconds to abort, and is then killed. */
    private static final long PATIENCE_SECONDS = 10;

    private int count;

    @Override
    public synchronized void onTaskStart(SparkListenerTaskStart start) {
        count++;
    }

    @Override
    public synchronized void onTaskEnd(SparkListenerTaskEnd end) {
        count--;
        notifyAll();
    }

    /** Gives up on tasks whose executors do not answer. */
    synchronized void awaitNone() throws InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(PATIENCE_SECONDS);
        while (count > 0 && System.nanoTime() < deadline) {
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
    }
}
