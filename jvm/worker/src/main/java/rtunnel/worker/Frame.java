package rtunnel.worker;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * What the jar and a worker say to each other. {@code host/src/engine/worker/frame.rs} explains the
 * codes.
 */
public final class Frame {
    static final long PROTOCOL = 4;

    // Requests.
    public static final int OPEN = 1;
    public static final int WORK = 2;
    public static final int BEGIN = 3;
    public static final int NEXT_SPLIT = 4;
    public static final int TAKE = 5;
    public static final int END = 6;
    public static final int BARRIER = 7;
    public static final int SNAPSHOT = 8;
    public static final int COMPLETE = 9;

    // Replies.
    public static final int DONE = 1;
    public static final int NEEDS_SPLIT = 2;
    public static final int FAILED = 3;
    public static final int FAILED_FOR_NOW = 4;

    // Tags.
    public static final int BUNDLE = 1;
    public static final int JSON = 2;
    public static final int TEXT = 3;
    public static final int RECORD = 4;
    public static final int STATE = 5;
    public static final int KEPT = 6;
    public static final int PRINTED = 7;
    public static final int METRIC = 8;

    public static final class Part {
        public final int tag;
        public final byte[] bytes;

        Part(int tag, byte[] bytes) {
            this.tag = tag;
            this.bytes = bytes;
        }

        public String text() {
            return new String(bytes, StandardCharsets.UTF_8);
        }
    }

    public final int code;
    public final long number;
    public final List<Part> parts = new ArrayList<>();

    public Frame(int code, long number) {
        this.code = code;
        this.number = number;
    }

    public Frame add(int tag, byte[] bytes) {
        parts.add(new Part(tag, bytes));
        return this;
    }

    public Frame add(int tag, String text) {
        return add(tag, text.getBytes(StandardCharsets.UTF_8));
    }

    public List<Part> all(int tag) {
        List<Part> found = new ArrayList<>(parts);
        found.removeIf(part -> part.tag != tag);
        return found;
    }

    public static Frame read(DataInputStream input) throws IOException {
        Frame frame = new Frame(input.readUnsignedByte(), input.readLong());
        for (int left = input.readInt(); left > 0; left--) {
            int tag = input.readUnsignedByte();
            byte[] bytes = new byte[input.readInt()];
            input.readFully(bytes);
            frame.add(tag, bytes);
        }
        return frame;
    }

    public void write(DataOutputStream output) throws IOException {
        output.writeByte(code);
        output.writeLong(number);
        output.writeInt(parts.size());
        for (Part part : parts) {
            output.writeByte(part.tag);
            output.writeInt(part.bytes.length);
            output.write(part.bytes);
        }
        output.flush();
    }
}
