package rtunnel.flink;

import static rtunnel.flink.FlinkJob.OUTLINE;

import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;

import rtunnel.worker.ClientLink;

import java.io.IOException;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/** Builds the job's graph and runs it. The job is in the jar, so the arguments are not needed. */
public final class Main {
    private static final TypeInformation<byte[]> RECORDS =
            PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;

    private static final String SLOTS = "taskmanager.numberOfTaskSlots";

    private final StreamExecutionEnvironment environment;
    private final Map<String, String> options;
    private final boolean finalCheckpoint =
            OUTLINE.is("checkpoints") && Versions.hasFinalCheckpoint();

    private Main() {
        Configuration configuration = new Configuration();
        // A record is never changed, so it need not be copied from operator to operator.
        configuration.setString("pipeline.object-reuse", "true");
        OUTLINE.engineOptions().forEach(configuration::setString);
        Map<String, String> given =
                Versions.options(StreamExecutionEnvironment.getExecutionEnvironment(configuration));
        if (isLocal(given) && checkpointFolder(given) == null && ClientLink.FOLDER != null) {
            configuration.setString(
                    "state.checkpoints.dir",
                    Paths.get(ClientLink.FOLDER, "checkpoints").toUri().toString());
        }
        // The streaming runtime starts all subtasks at once, and would wait for slots for minutes.
        if (isLocal(given) && OUTLINE.is("checkpoints")) {
            configuration.setString(SLOTS, String.valueOf(slotsNeeded(given)));
        }
        environment = StreamExecutionEnvironment.getExecutionEnvironment(configuration);
        options = Versions.options(environment);
    }

    public static void main(String[] arguments) throws Exception {
        if (ClientLink.FOLDER == null) {
            new Main().buildGraph().execute(OUTLINE.text("name"));
            return;
        }
        try {
            new Main().runForClient();
        } catch (Exception failure) {
            Client.exitWith(failure);
        }
    }

    private void runForClient() throws Exception {
        if (OUTLINE.is("exactlyOnce") && filesFolder() == null) {
            System.err.println(
                    "warning: with no folder for checkpoints, an exactly-once sink writes about a megabyte at each; set flink.state.checkpoints.dir in env");
        }
        if ("false".equals(options.get("execution.attached")) && !isLocal(options)) {
            buildGraph().executeAsync(OUTLINE.text("name"));
            return;
        }
        String report =
                Client.follow(buildGraph().executeAsync(OUTLINE.text("name")), savepointFolder());
        ClientLink.say("report", report);
        if (filesFolder() != null && report.contains("\"ended\":true")) {
            removeCheckpointFiles();
        }
    }

    private void removeCheckpointFiles() {
        try {
            Path folder = new Path(filesFolder());
            folder.getFileSystem().delete(folder, true);
        } catch (IOException error) {
            System.err.println(
                    "warning: "
                            + filesFolder()
                            + " is no longer needed, but cannot be removed from here: "
                            + error);
        }
    }

    private static boolean isLocal(Map<String, String> options) {
        return "local".equals(options.get("execution.target"));
    }

    /** As many as the widest stage may have subtasks. */
    private static long slotsNeeded(Map<String, String> options) {
        long slots = Math.max(1, Long.parseLong(options.getOrDefault("parallelism.default", "1")));
        for (int stage = 0; stage < OUTLINE.number("stages"); stage++) {
            slots = Math.max(slots, OUTLINE.number(stage + ".parallelism"));
        }
        return slots;
    }

    private static String first(Map<String, String> options, String... keys) {
        return Arrays.stream(keys)
                .map(options::get)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private static String checkpointFolder(Map<String, String> options) {
        return first(options, "execution.checkpointing.dir", "state.checkpoints.dir");
    }

    private String filesFolder() {
        String folder = checkpointFolder(options);
        return folder == null ? null : folder + "/rtunnel-" + OUTLINE.text("id");
    }

    /** Flink drains a job only with a savepoint, so it needs some place for that. */
    private String savepointFolder() {
        String folder =
                first(options, "execution.checkpointing.savepoint-dir", "state.savepoints.dir");
        folder = folder == null ? checkpointFolder(options) : folder;
        return folder == null ? "file://" + DrainFolder.path() : folder;
    }

    private StreamExecutionEnvironment buildGraph() {
        if (OUTLINE.is("exactlyOnce") && !finalCheckpoint) {
            throw FlinkJob.fatal("`is_exactly_once` needs Flink 1.15 or later");
        }
        // No operator changes a record, so Flink need not copy it for the next.
        environment.getConfig().enableObjectReuse();
        List<DataStream<byte[]>> streams = new ArrayList<>();
        List<DataStream<byte[]>> writers = new ArrayList<>();
        for (int stage = 0; stage < OUTLINE.number("stages"); stage++) {
            String role = OUTLINE.text(stage + ".role");
            String name = role + " " + OUTLINE.text(stage + ".plugin");
            int own = (int) OUTLINE.number(stage + ".parallelism");
            SingleOutputStreamOperator<byte[]> stream;
            if (OUTLINE.isSource(stage)) {
                Setup setup =
                        setup(stage, own > 0 ? own : Math.max(1, environment.getParallelism()));
                stream =
                        environment
                                .fromSource(
                                        new StageSource(setup),
                                        WatermarkStrategy.noWatermarks(),
                                        name,
                                        RECORDS)
                                .setParallelism(setup.parallelism);
            } else {
                List<DataStream<byte[]>> inputs = new ArrayList<>();
                Arrays.stream(OUTLINE.text(stage + ".inputs").split(" "))
                        .forEach(input -> inputs.add(streams.get(Integer.parseInt(input))));
                int inherited =
                        inputs.stream().mapToInt(DataStream::getParallelism).max().orElse(1);
                // The plan cannot know Flink's default parallelism, so its limit is applied here.
                boolean spreads = OUTLINE.is(stage + ".spreads");
                int asked = own > 0 ? own : inherited;
                Setup setup = setup(stage, spreads ? asked : Math.min(asked, inherited));
                stream = operate(inputs, name, setup, "operator", spreads);
            }
            // A savepoint finds each stage's state by this.
            streams.add(stream.uid("rtunnel " + stage + " " + name));
            if ("sink".equals(role)) {
                writers.add(stream);
            }
        }
        SingleOutputStreamOperator<byte[]> committer =
                operate(writers, "committer", setup(0, 1), "committer", false);
        committer.uid("rtunnel committer");
        // Left unset, the maximum is the savepoint's. That is 1, or the writer's if the two were
        // chained. Reactive mode scales up to the maximum, and there must be one committer.
        if (first(options, "scheduler-mode", "pipeline.max-parallelism") != null) {
            committer.setMaxParallelism(1);
        }
        return environment;
    }

    private Setup setup(int stage, int parallelism) {
        return new Setup(stage, parallelism, filesFolder(), finalCheckpoint);
    }

    /** As on the built-in engine, all that one subtask sends goes to one, unless it may spread. */
    private static DataStream<byte[]> route(
            DataStream<byte[]> input, int parallelism, boolean spreads) {
        if (input.getParallelism() == parallelism) {
            return input;
        }
        // Where there are fewer receivers than senders, rescale gives each sender just one.
        return spreads || input.getParallelism() > parallelism
                ? input.rescale()
                : input.partitionCustom(new BySender(), new BySender());
    }

    private static SingleOutputStreamOperator<byte[]> operate(
            List<DataStream<byte[]>> inputs,
            String name,
            Setup setup,
            String part,
            boolean spreads) {
        DataStream<byte[]> input =
                inputs.stream()
                        .map(each -> route(each, setup.parallelism, spreads))
                        .reduce((all, next) -> all.union(next))
                        .orElseThrow(IllegalStateException::new);
        SingleOutputStreamOperator<byte[]> stream =
                input.transform(name, RECORDS, new StageOperator(setup, part))
                        .setParallelism(setup.parallelism);
        // Flink 1.x starts a new chain at a custom operator unless told otherwise.
        ((PhysicalTransformation<byte[]>) stream.getTransformation())
                .setChainingStrategy(ChainingStrategy.ALWAYS);
        return stream;
    }
}
