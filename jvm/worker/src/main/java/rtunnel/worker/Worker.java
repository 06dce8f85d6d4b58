package rtunnel.worker;

import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

import java.io.BufferedReader;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** A child process that runs one part of the job. Each engine has a subclass. */
public abstract class Worker implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Worker.class);

    private static final int KEPT_LINES = 10;

    /** The time to abort, and to push back what was popped. */
    private static final int CLOSING_SECONDS = 5;

    /** A worker that keeps dying, as for lack of memory, must not restart the job for ever. */
    private static final int TOLERATED_DEATHS = 3;

    private static final AtomicInteger DEATHS = new AtomicInteger();

    /** The process's own. Its checkpoint files are here. */
    protected final Path folder;

    private final Outline outline;

    /**
     * Waiting here can be interrupted, as an engine does to cancel a task; reading a pipe cannot.
     */
    private final BlockingQueue<Optional<Frame>> replies = new LinkedBlockingQueue<>();

    private final Deque<String> lastLines = new ArrayDeque<>();
    private final Object lifetime = new Object();
    private Process process;
    private Thread errorReader;
    private boolean closed;

    protected Worker(Outline outline) throws IOException {
        this.outline = outline;
        this.folder = Binary.acquire(outline);
    }

    /** A failure that the engine must not retry, since it would only come again. */
    protected abstract RuntimeException fatal(String message);

    protected abstract void count(String metric, long amount);

    /** The planned job. */
    protected abstract byte[] bundle() throws IOException;

    /** Starts the process, and sends it the job and what {@code request} holds. */
    public Frame open(Frame request) throws IOException {
        start();
        if (!nextReply().isPresent()) {
            throw cannotRun(exitReport());
        }
        return call(request.add(Frame.BUNDLE, bundle()));
    }

    /** An enumerator may be closed while another thread is opening it. */
    private void start() {
        synchronized (lifetime) {
            if (closed) {
                throw new JobFault("the task was cancelled");
            }
            try {
                process = Binary.start(folder);
            } catch (IOException error) {
                throw cannotRun(error.getMessage());
            }
            errorReader = daemon(this::readErrors);
            daemon(this::readReplies);
        }
    }

    private RuntimeException cannotRun(String cause) {
        return fatal(
                "a "
                        + outline.engine
                        + " worker ("
                        + System.getProperty("os.name")
                        + " on "
                        + System.getProperty("os.arch")
                        + ") cannot run the rtunnel binary that was submitted (for "
                        + outline.text("platform")
                        + "): "
                        + cause
                        + "\nSubmit with a binary for the workers' processor, built against a libc no newer than theirs."
                        + " Their java.io.tmpdir must allow programs to run.");
    }

    public synchronized Frame call(Frame request) {
        send(request);
        return receive();
    }

    /** The caller must {@link #receive} the reply before it makes a {@link #call}. */
    public synchronized void send(Frame request) {
        try {
            request.write(new DataOutputStream(process.getOutputStream()));
        } catch (IOException error) {
            LOG.debug("the worker is gone, and the end of its output will say so", error);
        }
    }

    /** Whether {@link #receive} would return at once. */
    public boolean hasReply() {
        return !replies.isEmpty();
    }

    /** The reply to the oldest request that has had none. */
    public synchronized Frame receive() {
        Frame reply = nextReply().orElseThrow(this::died);
        reply.all(Frame.PRINTED).forEach(part -> ClientLink.print(part.bytes));
        for (Frame.Part metric : reply.all(Frame.METRIC)) {
            String[] nameAndAmount = metric.text().split(" ");
            count(nameAndAmount[0], Long.parseLong(nameAndAmount[1]));
        }
        if (reply.code == Frame.FAILED || reply.code == Frame.FAILED_FOR_NOW) {
            String message = reply.all(Frame.TEXT).get(0).text();
            throw reply.code == Frame.FAILED ? fatal(message) : new JobFault(message);
        }
        return reply;
    }

    public Frame call(int code, long number) {
        return call(new Frame(code, number));
    }

    private Optional<Frame> nextReply() {
        try {
            Optional<Frame> reply = replies.take();
            if (!reply.isPresent()) {
                replies.add(reply);
            }
            return reply;
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            throw new JobFault("the task was cancelled");
        }
    }

    private RuntimeException died() {
        String message =
                "an rtunnel process on a " + outline.engine + " worker has died: " + exitReport();
        return DEATHS.incrementAndGet() > TOLERATED_DEATHS ? fatal(message) : new JobFault(message);
    }

    private String exitReport() {
        String status =
                awaitEnd() ? "exit status " + process.exitValue() : "it has closed its output";
        synchronized (lastLines) {
            return (status + "\n" + String.join("\n", lastLines)).trim();
        }
    }

    /** Also where the task has been interrupted, which is passed on. */
    private boolean awaitEnd() {
        boolean interrupted = Thread.interrupted();
        try {
            errorReader.join(TimeUnit.SECONDS.toMillis(CLOSING_SECONDS));
            return process.waitFor(1, TimeUnit.SECONDS);
        } catch (InterruptedException again) {
            interrupted = true;
            return false;
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static Thread daemon(Runnable work) {
        Thread thread = new Thread(work, "rtunnel worker");
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    private void readReplies() {
        try (DataInputStream input = new DataInputStream(process.getInputStream())) {
            while (true) {
                replies.add(Optional.of(Frame.read(input)));
            }
        } catch (IOException end) {
            LOG.debug("the worker's output has ended", end);
        } finally {
            replies.add(Optional.empty());
        }
    }

    private void readErrors() {
        try (BufferedReader errors =
                new BufferedReader(
                        new InputStreamReader(process.getErrorStream(), StandardCharsets.UTF_8))) {
            for (String line = errors.readLine(); line != null; line = errors.readLine()) {
                LOG.warn("{}", line);
                synchronized (lastLines) {
                    lastLines.add(line);
                    if (lastLines.size() > KEPT_LINES) {
                        lastLines.remove();
                    }
                }
            }
        } catch (IOException end) {
            LOG.debug("the worker's standard error has ended", end);
        }
    }

    /** The end of its input tells the process to end. */
    @Override
    public void close() {
        synchronized (lifetime) {
            if (closed) {
                return;
            }
            closed = true;
        }
        if (process != null) {
            try {
                process.getOutputStream().close();
            } catch (IOException error) {
                LOG.debug("the worker is gone already", error);
            }
            awaitEnd();
            process.destroyForcibly();
        }
        Binary.release(folder);
    }
}
