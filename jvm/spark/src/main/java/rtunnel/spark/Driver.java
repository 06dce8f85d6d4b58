package rtunnel.spark;

import static rtunnel.spark.SparkWorker.OUTLINE;

import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaSparkContext;

import rtunnel.worker.ClientLink;
import rtunnel.worker.Frame;
import rtunnel.worker.JobFault;

import java.io.IOException;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Takes the job from its survey to its commit. {@code host/src/engine/worker/driver.rs} is its
 * worker, which aborts the sinks if it is closed before that.
 */
final class Driver {
    private static final long POLL_MILLISECONDS = 100;

    /** A task's result is serialised into one array. */
    private static final long MAX_RESULT_BYTES = 1L << 30;

    private final JavaSparkContext spark;
    private final byte[] bundle;
    private final BooleanSupplier isStopped;
    private final int tasks = (int) OUTLINE.number("tasks");

    Driver(JavaSparkContext spark, byte[] bundle, BooleanSupplier isStopped) {
        this.spark = spark;
        this.bundle = bundle;
        this.isStopped = isStopped;
    }

    /** Throws a {@link CancellationException} if the job is stopped before its commit. */
    void run() throws IOException, InterruptedException, ExecutionException {
        try (SparkWorker worker = new SparkWorker(bundle, Collections.emptyMap())) {
            String info = "{\"part\":\"driver\",\"parallelism\":" + tasks + "}";
            worker.open(new Frame(Frame.OPEN, 0).add(Frame.JSON, info));
            for (byte[] piece : runTasks(prepare(worker))) {
                worker.call(new Frame(Frame.TAKE, 0).add(Frame.STATE, piece));
            }
            checkStopped();
            // So the client has the counts and warnings even if they forbid the commit.
            report(worker.call(Frame.SNAPSHOT, 0));
            report(worker.call(Frame.END, 0));
        } catch (SparkWorker.Fatal fault) {
            throw new JobFault(fault.getMessage());
        }
    }

    private void checkStopped() {
        if (isStopped.getAsBoolean()) {
            throw new CancellationException();
        }
    }

    private Chain prepare(SparkWorker worker) {
        do {
            checkStopped();
        } while (worker.call(Frame.WORK, 0).code != Frame.DONE);
        byte[] savedStates = worker.call(Frame.BEGIN, 0).all(Frame.STATE).get(0).bytes;
        Chain chain = new Chain(spark, bundle, savedStates, resultBytes());
        Frame reply;
        do {
            checkStopped();
            reply = worker.call(Frame.NEXT_SPLIT, 0);
            for (Frame.Part chunk : reply.all(Frame.STATE)) {
                chain.addSplits(reply.number, spark.broadcast(chunk.bytes));
            }
        } while (reply.code != Frame.DONE);
        return chain;
    }

    /**
     * One task's share. The driver holds each result more than once while it takes it in, and a
     * local executor holds it as often again in the same heap.
     */
    private long resultBytes() {
        long all = Runtime.getRuntime().maxMemory() / (spark.isLocal() ? 8 : 4);
        long allowed = spark.getConf().getSizeAsBytes("spark.driver.maxResultSize", "1g");
        return Math.min((allowed > 0 ? Math.min(all, allowed) : all) / tasks, MAX_RESULT_BYTES);
    }

    private List<byte[]> runTasks(Chain chain) throws InterruptedException, ExecutionException {
        RunningTasks running = new RunningTasks();
        spark.sc().addSparkListener(running);
        spark.setJobGroup("rtunnel", OUTLINE.text("name"), true);
        List<Integer> numbers = IntStream.range(0, tasks).boxed().collect(Collectors.toList());
        JavaFutureAction<List<byte[]>> job =
                spark.parallelize(numbers, tasks).flatMap(chain).collectAsync();
        List<byte[]> pieces = null;
        try {
            while (pieces == null) {
                pieces = poll(job);
                checkStopped();
                List<String> faults = chain.faults.value();
                if (!faults.isEmpty()) {
                    throw new JobFault(faults.get(0));
                }
            }
            return pieces;
        } finally {
            if (pieces == null) {
                job.cancel(true);
                running.awaitNone();
            }
        }
    }

    /** Null while the job runs. */
    private static List<byte[]> poll(JavaFutureAction<List<byte[]>> job)
            throws InterruptedException, ExecutionException {
        try {
            return job.get(POLL_MILLISECONDS, TimeUnit.MILLISECONDS);
        } catch (TimeoutException stillRunning) {
            return null;
        } catch (ExecutionException failure) {
            if (String.valueOf(failure.getMessage()).contains("TaskResultLost")) {
                throw new JobFault(
                        "a task's result did not reach the driver, so nothing was committed;"
                                + " raise spark.driver.memory and spark.executor.memory");
            }
            throw failure;
        }
    }

    private static void report(Frame reply) {
        if (ClientLink.FOLDER != null) {
            ClientLink.say("report", reply.all(Frame.JSON).get(0).bytes);
        }
    }
}
