package rtunnel.worker;

import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/**
 * The job's shape and its engine's options, which rtunnel puts into the jar beside the job itself.
 */
public final class Outline {
    /** The engine's name, as messages spell it. */
    final String engine;

    private final Map<String, String> facts = new HashMap<>();

    public Outline(String engine) {
        this.engine = engine;
        try (DataInputStream input = new DataInputStream(resource("outline"))) {
            Frame outline = Frame.read(input);
            if (outline.number != Frame.PROTOCOL) {
                throw new IOException(
                        "this jar is for another version of rtunnel; run `make "
                                + engineId()
                                + "`");
            }
            List<Frame.Part> texts = outline.parts;
            for (int index = 0; index < texts.size(); index += 2) {
                facts.put(texts.get(index).text(), texts.get(index + 1).text());
            }
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** The engine's name, as commands and options spell it. */
    private String engineId() {
        return engine.toLowerCase(Locale.ROOT);
    }

    InputStream resource(String name) throws IOException {
        InputStream input = Outline.class.getResourceAsStream("/rtunnel/" + name);
        if (input == null) {
            throw new IOException(
                    "this jar holds no job; submit one with `rtunnel run JOB --engine "
                            + engineId()
                            + "`");
        }
        return input;
    }

    /** The whole of something that rtunnel has put into the jar. */
    public byte[] bytes(String name) throws IOException {
        try (InputStream input = resource(name)) {
            ByteArrayOutputStream content = new ByteArrayOutputStream();
            byte[] buffer = new byte[8192];
            for (int length = input.read(buffer); length >= 0; length = input.read(buffer)) {
                content.write(buffer, 0, length);
            }
            return content.toByteArray();
        }
    }

    public String text(String name) {
        return facts.get(name);
    }

    public long number(String name) {
        return Long.parseLong(text(name));
    }

    public boolean is(String name) {
        return Boolean.parseBoolean(text(name));
    }

    public boolean isSource(int stage) {
        return "source".equals(text(stage + ".role"));
    }

    public Map<String, String> engineOptions() {
        String prefix = engineId() + ".";
        Map<String, String> options = new HashMap<>();
        facts.forEach(
                (name, value) -> {
                    if (name.startsWith(prefix)) {
                        options.put(name.substring(prefix.length()), value);
                    }
                });
        return options;
    }
}
