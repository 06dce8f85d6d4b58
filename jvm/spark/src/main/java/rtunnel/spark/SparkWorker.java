package rtunnel.spark;

import org.apache.spark.util.LongAccumulator;

import rtunnel.worker.Outline;
import rtunnel.worker.Worker;

import java.io.IOException;
import java.util.Map;

/** A worker whose counts go to Spark's accumulators. */
final class SparkWorker extends Worker {
    static final Outline OUTLINE = new Outline("Spark");

    /** A failure that would only come again. Spark retries every task that throws. */
    static final class Fatal extends RuntimeException {
        private static final long serialVersionUID = 1;

        Fatal(String message) {
            super(message, null, false, false);
        }
    }

    private final byte[] bundle;
    private final Map<String, LongAccumulator> counters;

    SparkWorker(byte[] bundle, Map<String, LongAccumulator> counters) throws IOException {
        super(OUTLINE);
        this.bundle = bundle;
        this.counters = counters;
    }

    @Override
    protected RuntimeException fatal(String message) {
        return new Fatal(message);
    }

    @Override
    protected byte[] bundle() {
        return bundle;
    }

    @Override
    protected void count(String metric, long amount) {
        counters.get(metric).add(amount);
    }
}
