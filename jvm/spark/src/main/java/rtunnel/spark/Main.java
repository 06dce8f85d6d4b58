package rtunnel.spark;

import static rtunnel.spark.SparkWorker.OUTLINE;

import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

import rtunnel.worker.ClientLink;
import rtunnel.worker.Frame;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.regex.Pattern;

/** What {@code spark-submit} runs. */
public final class Main {
    private static final Logger LOG = LoggerFactory.getLogger(Main.class);

    /** The name of the planned job and its secret options, in the jar or the client's folder. */
    private static final String JOB = "job";

    private static final String REDACTION = "spark.redaction.regex";
    private static final String USUAL_REDACTION = "(?i)secret|password|token|access[.]?key";

    private static volatile boolean hasBegun;
    private static volatile boolean isStopped;

    private Main() {}

    public static void main(String[] arguments)
            throws IOException, InterruptedException, ExecutionException {
        if (ClientLink.FOLDER == null) {
            run(OUTLINE.bytes(JOB));
            return;
        }
        ClientLink.say("following", "");
        Thread listener = new Thread(Main::obey, "rtunnel client");
        listener.setDaemon(true);
        listener.start();
        try {
            run(takeFromClient());
            System.exit(0);
        } catch (CancellationException stopped) {
            ClientLink.say("stopped", "");
        } catch (IOException | ExecutionException | RuntimeException failure) {
            LOG.info("the job has failed", failure);
            ClientLink.sayFailure(OUTLINE, failure);
        }
        // spark-submit would add pages of stack traces.
        System.exit(1);
    }

    /** A client that is killed cannot remove the file itself. */
    private static byte[] takeFromClient() throws IOException {
        Path file = Paths.get(ClientLink.FOLDER, JOB);
        byte[] job = Files.readAllBytes(file);
        Files.delete(file);
        return job;
    }

    private static void run(byte[] planned)
            throws IOException, InterruptedException, ExecutionException {
        Frame job = Frame.read(new DataInputStream(new ByteArrayInputStream(planned)));
        try (JavaSparkContext spark = new JavaSparkContext(withSecrets(job.all(Frame.TEXT)))) {
            hasBegun = true;
            new Driver(spark, job.all(Frame.BUNDLE).get(0).bytes, () -> isStopped).run();
        }
    }

    /** Takes names and values by turns, and has Spark mask them in its logs and pages. */
    private static SparkConf withSecrets(List<Frame.Part> options) {
        SparkConf configuration = new SparkConf();
        for (int index = 0; index < options.size(); index += 2) {
            String name = options.get(index).text();
            String masked = configuration.get(REDACTION, USUAL_REDACTION);
            configuration.set(REDACTION, masked + "|" + Pattern.quote(name));
            configuration.set(name, options.get(index + 1).text());
        }
        return configuration;
    }

    /** A word from the client stops the job, and so does the client's end. */
    private static void obey() {
        try {
            LOG.info("the client {}", System.in.read() < 0 ? "is gone" : "stops the job");
        } catch (IOException error) {
            LOG.warn("cannot hear the client", error);
        }
        isStopped = true;
        // Spark may wait for its master for long, and there is nothing to undo yet.
        if (!hasBegun) {
            ClientLink.say("stopped", "");
            System.exit(1);
        }
    }
}
