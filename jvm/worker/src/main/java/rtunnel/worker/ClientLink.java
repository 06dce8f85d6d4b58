package rtunnel.worker;

import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.concurrent.ExecutionException;

/**
 * Talks to the rtunnel process that started this JVM, where there is one, in marked lines on
 * standard output. A line on standard input asks the job to stop, and the end of that input says
 * that the process is gone. {@code host/src/engine/submit/client.rs} is the other side.
 */
public final class ClientLink {
    /** That process's private folder; null on a cluster. */
    public static final String FOLDER = System.getenv("RTUNNEL_CLIENT");

    private ClientLink() {}

    public static void say(String kind, byte[] content) {
        System.out.println(
                "\u001ertunnel " + kind + " " + Base64.getEncoder().encodeToString(content));
    }

    public static void say(String kind, String content) {
        say(kind, content.getBytes(StandardCharsets.UTF_8));
    }

    /** What a sink prints. */
    static void print(byte[] text) {
        if (FOLDER == null) {
            System.out.write(text, 0, text.length);
            System.out.flush();
        } else {
            say("printed", text);
        }
    }

    /** In rtunnel's words or else the engine's, and with no stack trace. */
    public static void sayFailure(Outline outline, Throwable failure) {
        String own = JobFault.messageIn(failure);
        say("failure", own == null ? outline.engine + ": " + causes(failure) : own);
    }

    private static String causes(Throwable failure) {
        StringBuilder text = new StringBuilder();
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            String line =
                    String.valueOf(cause.getMessage()).split("\n(\tat |Driver stacktrace)")[0];
            boolean isWrapper = cause.getCause() != null && line.contains("Exception: ");
            if (text.indexOf(line) < 0 && !isWrapper && !(cause instanceof ExecutionException)) {
                text.append(text.length() == 0 ? "" : "\n  because: ").append(line.trim());
            }
        }
        return text.length() == 0 ? failure.toString().split("\n")[0] : text.toString();
    }
}
