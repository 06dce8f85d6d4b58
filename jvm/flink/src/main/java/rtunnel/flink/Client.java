package rtunnel.flink;

import static rtunnel.flink.FlinkJob.OUTLINE;

import org.apache.flink.core.execution.JobClient;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

import rtunnel.worker.ClientLink;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.ExecutionException;

/** Follows and stops the job for the rtunnel process that started this JVM. */
final class Client {
    private static final Logger LOG = LoggerFactory.getLogger(Client.class);

    private static final long RETRY_MILLISECONDS = 500;

    private static volatile boolean cancelled;

    private Client() {}

    /** Flink's client would add pages of stack traces, so the JVM ends here. */
    static void exitWith(Throwable failure) {
        LOG.error("the job has failed", failure);
        if (cancelled) {
            ClientLink.say("stopped", "");
        } else {
            ClientLink.sayFailure(OUTLINE, failure);
        }
        System.exit(1);
    }

    /** Waits for the job's end, and gives the committer's report. */
    static String follow(JobClient job, String savepoints)
            throws ExecutionException, InterruptedException {
        ClientLink.say("following", "");
        Thread listener = new Thread(() -> obey(job, savepoints), "rtunnel client");
        listener.setDaemon(true);
        listener.start();
        List<String> report =
                job.getJobExecutionResult().get().getAccumulatorResult(StageOperator.REPORT);
        return report == null || report.isEmpty() ? "" : report.get(0);
    }

    private static void obey(JobClient job, String savepoints) {
        try (BufferedReader input =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8))) {
            if (input.readLine() != null) {
                Thread stopper = new Thread(() -> stop(job, savepoints), "rtunnel stop");
                stopper.setDaemon(true);
                stopper.start();
                input.readLine();
            }
        } catch (IOException error) {
            LOG.warn("cannot hear rtunnel", error);
        }
        // rtunnel is gone. A local cluster ends with this JVM, and any other goes on.
        System.exit(1);
    }

    /** Flink refuses to drain a job until all its tasks run, so this keeps trying. */
    private static void stop(JobClient job, String savepoints) {
        cancelled = !OUTLINE.is("streaming");
        try {
            while (true) {
                try {
                    (cancelled ? job.cancel() : Versions.drain(job, savepoints)).get();
                    return;
                } catch (ExecutionException | RuntimeException refused) {
                    LOG.info("cannot stop the job yet", refused);
                    Thread.sleep(RETRY_MILLISECONDS);
                }
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
