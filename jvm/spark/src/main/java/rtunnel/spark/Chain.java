package rtunnel.spark;

import static rtunnel.spark.SparkWorker.OUTLINE;

import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.FlatMapFunction;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.util.CollectionAccumulator;
import org.apache.spark.util.LongAccumulator;

import rtunnel.worker.Frame;
import rtunnel.worker.JobFault;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;

/**
 * One task: gives its worker the splits that it asks for, and returns the pieces of its result.
 * {@code host/src/engine/worker/chain.rs} is that worker.
 */
final class Chain implements FlatMapFunction<Integer, byte[]> {
    private static final long serialVersionUID = 1;

    private static final String[] COUNTERS = {"rowsRead", "rowsWritten", "rowsRejected"};

    /** The messages of the failures that must not be retried. */
    final CollectionAccumulator<String> faults;

    private final HashMap<String, LongAccumulator> counters = new HashMap<>();
    private final Broadcast<byte[]> bundle;
    private final Broadcast<byte[]> savedStates;

    /** By the reader's number. Inside a task they would all have to fit its heap at once. */
    private final HashMap<Long, ArrayList<Broadcast<byte[]>>> splits = new HashMap<>();

    private final long resultBytes;

    Chain(JavaSparkContext spark, byte[] bundle, byte[] savedStates, long resultBytes) {
        this.faults = spark.sc().collectionAccumulator();
        this.bundle = spark.broadcast(bundle);
        this.savedStates = spark.broadcast(savedStates);
        this.resultBytes = resultBytes;
        for (String name : COUNTERS) {
            counters.put(name, spark.sc().longAccumulator(name));
        }
    }

    void addSplits(long reader, Broadcast<byte[]> chunk) {
        splits.computeIfAbsent(reader, none -> new ArrayList<>()).add(chunk);
    }

    @Override
    public Iterator<byte[]> call(Integer task) throws IOException {
        TaskContext context = TaskContext.get();
        String info =
                "{\"part\":\"chain\",\"subtask\":"
                        + task
                        + ",\"parallelism\":"
                        + OUTLINE.number("tasks")
                        + ",\"attempt\":"
                        + (context.attemptNumber() + context.stageAttemptNumber())
                        + ",\"uncommittedBytes\":"
                        + resultBytes
                        + "}";
        try (SparkWorker worker = new SparkWorker(bundle.value(), counters)) {
            Frame request = new Frame(Frame.OPEN, 0).add(Frame.JSON, info);
            worker.open(request.add(Frame.STATE, savedStates.value()));
            return follow(worker, context).iterator();
        } catch (SparkWorker.Fatal fault) {
            faults.add(fault.getMessage());
            return Collections.emptyIterator();
        }
    }

    private List<byte[]> follow(SparkWorker worker, TaskContext context) {
        Map<Long, Iterator<Broadcast<byte[]>>> unsent = new HashMap<>();
        splits.forEach((reader, chunks) -> unsent.put(reader, chunks.iterator()));
        List<byte[]> pieces = new ArrayList<>();
        while (!context.isInterrupted()) {
            Frame reply = worker.call(Frame.WORK, 0);
            reply.all(Frame.STATE).forEach(piece -> pieces.add(piece.bytes));
            if (reply.code == Frame.DONE) {
                return pieces;
            } else if (reply.code == Frame.NEEDS_SPLIT) {
                deal(worker, reply.number, unsent.get(reply.number));
            }
        }
        throw new JobFault("the task was cancelled");
    }

    /** {@code chunks} is null for a reader without splits. */
    private static void deal(SparkWorker worker, long reader, Iterator<Broadcast<byte[]>> chunks) {
        if (chunks != null && chunks.hasNext()) {
            worker.call(new Frame(Frame.TAKE, reader).add(Frame.STATE, chunks.next().value()));
        } else {
            worker.call(Frame.END, reader);
        }
    }
}
