package rtunnel.flink;

import static rtunnel.flink.FlinkJob.OUTLINE;

import org.apache.flink.api.common.accumulators.ListAccumulator;
import org.apache.flink.api.common.state.BroadcastState;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.OperatorStateStore;
import org.apache.flink.api.common.typeutils.base.LongSerializer;
import org.apache.flink.api.common.typeutils.base.StringSerializer;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.core.io.SimpleVersionedSerialization;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

import rtunnel.worker.Frame;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/**
 * A transform, a sink's writer, or the job's committer.
 *
 * <p>Sinks are operators and not Flink's {@code Sink}, whose committer has no state of its own and
 * never sees all writers' commits together. Operators are also the same from Flink 1.12 to 2.x.
 */
final class StageOperator extends AbstractStreamOperator<byte[]>
        implements OneInputStreamOperator<byte[], byte[]>, BoundedOneInput {
    private static final long serialVersionUID = 1;

    /** The accumulator in which the committer leaves its report for the client. */
    static final String REPORT = "rtunnel";

    private static final String JOB_ID = "job id";

    /**
     * 0 if the job stops at the checkpoint, and otherwise 1. The first release did not store it.
     */
    private static final String RUNS_ON = "runs on";

    /** So many records may be on their way, so that the worker works while its input is read. */
    private static final int MAX_UNANSWERED = 8;

    /** The same in bytes. */
    private static final int MAX_UNANSWERED_BYTES = 4 << 20;

    /** The longest that a reply waits if no further record comes. */
    private static final int COLLECTING_MILLISECONDS = 20;

    private final Setup setup;
    private final String part;

    private transient ListState<byte[]> states;

    /** Broadcast, so that the subtasks that a restore adds have it too. */
    private transient BroadcastState<String, Long> facts;

    private transient FlinkWorker worker;
    private transient ListAccumulator<String> report;

    /** The size of each record whose reply has not been taken. */
    private transient Deque<Integer> unanswered;

    private transient boolean timerIsSet;
    private transient boolean collectingIsDue;
    private transient boolean ended;

    StageOperator(Setup setup, String part) {
        this.setup = setup;
        this.part = part;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        OperatorStateStore store = context.getOperatorStateStore();
        states =
                store.getListState(
                        new ListStateDescriptor<>("states", BytePrimitiveArraySerializer.INSTANCE));
        facts =
                store.getBroadcastState(
                        new MapStateDescriptor<>(
                                "facts", StringSerializer.INSTANCE, LongSerializer.INSTANCE));
        if (!facts.contains(JOB_ID)) {
            facts.put(JOB_ID, OUTLINE.number("id"));
        }
    }

    @Override
    public void open() throws Exception {
        unanswered = new ArrayDeque<>();
        List<WorkerState> restored = new ArrayList<>();
        for (byte[] state : states.get()) {
            restored.add(
                    SimpleVersionedSerialization.readVersionAndDeSerialize(
                            new WorkerState.Serializer(), state));
        }
        Object task = Versions.call(getContainingTask().getEnvironment(), "getTaskInfo");
        int subtask = (Integer) Versions.call(task, "getIndexOfThisSubtask");
        int attempt = (Integer) Versions.call(task, "getAttemptNumber");
        boolean ranOn = facts.contains(RUNS_ON) && facts.get(RUNS_ON) == 1;
        String taskInfo = setup.taskInfo(part, subtask, attempt, ranOn, facts.get(JOB_ID));
        Frame request = new Frame(Frame.OPEN, 0).add(Frame.JSON, taskInfo);
        worker = new FlinkWorker(setup, (MetricGroup) Versions.call(this, "getMetricGroup"));
        act(worker.open(worker.checkpointFiles.unpack(restored, request)));
    }

    private void act(Frame reply) {
        reply.all(Frame.RECORD).forEach(record -> output.collect(new StreamRecord<>(record.bytes)));
        for (Frame.Part json : reply.all(Frame.JSON)) {
            if (report == null) {
                report = new ListAccumulator<>();
                getRuntimeContext().addAccumulator(REPORT, report);
            }
            report.resetLocal();
            report.add(json.text());
        }
        if (reply.number >= 0 && !timerIsSet && !ended) {
            timerIsSet = true;
            Versions.setTimer(getProcessingTimeService(), reply.number, this::onTimer);
        }
    }

    private void onTimer() {
        timerIsSet = false;
        if (!ended) {
            act(call(Frame.WORK, 0));
        }
    }

    @Override
    public void processElement(StreamRecord<byte[]> record) {
        worker.send(new Frame(Frame.TAKE, 0).add(Frame.RECORD, record.getValue()));
        unanswered.add(record.getValue().length);
        collect();
    }

    /** Takes the replies that are there, and waits only if too many are not. */
    private void collect() {
        while (!unanswered.isEmpty() && (worker.hasReply() || isFull())) {
            takeReply();
        }
        if (!unanswered.isEmpty() && !collectingIsDue) {
            collectingIsDue = true;
            Versions.setTimer(
                    getProcessingTimeService(), COLLECTING_MILLISECONDS, this::onCollecting);
        }
    }

    private void onCollecting() {
        collectingIsDue = false;
        if (worker != null) {
            collect();
        }
    }

    private boolean isFull() {
        return unanswered.size() >= MAX_UNANSWERED
                || unanswered.stream().mapToLong(size -> size).sum() >= MAX_UNANSWERED_BYTES;
    }

    private void takeReply() {
        unanswered.remove();
        act(worker.receive());
    }

    /** What earlier records have given goes ahead of whatever this gives. */
    private Frame call(int code, long number) {
        while (!unanswered.isEmpty()) {
            takeReply();
        }
        return worker.call(code, number);
    }

    @Override
    public void endInput() {
        ended = true;
        act(call(Frame.END, 0));
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
        act(call(Frame.BARRIER, checkpoint));
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        facts.put(RUNS_ON, Versions.isStopping(getContainingTask()) ? 0L : 1L);
        states.clear();
        for (WorkerState state :
                worker.checkpointFiles.pack(call(Frame.SNAPSHOT, context.getCheckpointId()))) {
            states.add(
                    SimpleVersionedSerialization.writeVersionAndSerialize(
                            new WorkerState.Serializer(), state));
        }
    }

    @Override
    public void notifyCheckpointComplete(long checkpoint) throws Exception {
        super.notifyCheckpointComplete(checkpoint);
        // Flink also tells an operator that it never opened, having restored it as finished.
        if (worker != null) {
            act(call(Frame.COMPLETE, checkpoint));
        }
    }

    @Override
    public void close() throws Exception {
        closeWorker();
        super.close();
    }

    /** Up to Flink 1.13, this and not {@code close} is called when a task fails. */
    public void dispose() throws Throwable {
        closeWorker();
        MethodHandles.lookup()
                .findSpecial(
                        AbstractStreamOperator.class,
                        "dispose",
                        MethodType.methodType(void.class),
                        StageOperator.class)
                .invoke(this);
    }

    private void closeWorker() {
        if (worker != null) {
            worker.close();
            worker = null;
        }
    }
}
