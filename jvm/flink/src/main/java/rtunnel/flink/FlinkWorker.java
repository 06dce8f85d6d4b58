package rtunnel.flink;

import static rtunnel.flink.FlinkJob.OUTLINE;

import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.MetricGroup;

import rtunnel.worker.Worker;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/** A worker whose failures, metrics and checkpoint files go to Flink. */
final class FlinkWorker extends Worker {
    final CheckpointFiles checkpointFiles;

    private final MetricGroup metrics;
    private final Map<String, Counter> counters = new HashMap<>();

    /** {@code metrics} may be null. */
    FlinkWorker(Setup setup, MetricGroup metrics) throws IOException {
        super(OUTLINE);
        this.checkpointFiles = new CheckpointFiles(folder, setup.filesFolder);
        this.metrics = metrics;
        if (OUTLINE.is("streaming")) {
            DrainFolder.make();
        }
    }

    @Override
    protected RuntimeException fatal(String message) {
        return FlinkJob.fatal(message);
    }

    @Override
    protected byte[] bundle() throws IOException {
        return OUTLINE.bytes("bundle");
    }

    @Override
    protected void count(String metric, long amount) {
        if (metrics != null) {
            counters.computeIfAbsent(metric, metrics::counter).inc(amount);
        }
    }
}
