package io.verbena.examples.parameters;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.RdmaException;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.memory.OperationFailure;
import io.verbena.memory.ReadBatch;
import io.verbena.memory.Signaling;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/** Pulls rows, pushes gradients for them, and checks all that it pulls against a copy of its own. It trains every other row. */
public final class Trainer implements LaneHandler {
    private static final float LEARNING_RATE = 0.25f;
    private static final int STEPS_TO_WARM_UP = 200;

    private final int id;
    private final Lane lane;
    private final MemorySegment pulled;
    private final MemorySegment gradients;
    private final float[][][] expected = new float[Layout.SERVERS][Layout.ROWS][Layout.WIDTH];
    private final ReadBatch batch = new ReadBatch();
    private int asked;
    private long awaited;
    private boolean isAnswered;
    private boolean isBroken;

    private Trainer(MemoryNode node, Lane lane) {
        this.id = node.id();
        this.lane = lane;
        this.pulled = node.allocateBuffer(Layout.MAILBOXES);
        this.gradients = node.allocateBuffer(Layout.BATCH_BYTES);
    }

    public static void main(String[] arguments) throws InterruptedException {
        try (Context context = Context.open();
                MemoryNode node =
                        Layout.join(context, arguments, NodeOptions.builder().regionBytes(4096));
                Lane lane = node.openLane(0)) {
            lane.awaitConnected(Layout.PATIENCE);
            new Trainer(node, lane).train(Layout.watchInput());
        }
    }

    private void train(Thread input) throws InterruptedException {
        var random = new Random(id);
        List<Integer> own = new ArrayList<>(IntStream.range(0, Layout.ROWS)
                .filter(row -> row % 2 == id % 2)
                .boxed()
                .toList());
        for (int step = 1; input.isAlive(); step++) {
            Collections.shuffle(own, random);
            pull(step % Layout.SERVERS, own.subList(0, Layout.BATCH));
            push(step % Layout.SERVERS, own.subList(0, Layout.BATCH), step, random);
            if (step == STEPS_TO_WARM_UP) say("training");
        }
        for (int server = 0; server < Layout.SERVERS; server++) pull(server, own);
        say("every row is right");
    }

    private void pull(int server, List<Integer> rows) throws InterruptedException {
        batch.clear();
        for (long row : rows)
            batch.add(
                    pulled, row * Layout.ROW_BYTES, Layout.ROW_BYTES, GlobalAddress.of(server, row * Layout.ROW_BYTES));
        untilAnswered(server, -1, () -> lane.tryRead(-1, batch, Signaling.SIGNALED));
        for (int row : rows) {
            float[] weights = pulled.asSlice((long) row * Layout.ROW_BYTES, Layout.ROW_BYTES)
                    .toArray(JAVA_FLOAT);
            if (!Arrays.equals(weights, expected[server][row]))
                throw new IllegalStateException("Row %d of server %d is wrong".formatted(row, server));
        }
    }

    private void push(int server, List<Integer> rows, int step, Random random) throws InterruptedException {
        long entry = 0;
        for (int row : rows) {
            gradients.set(JAVA_LONG, entry, row);
            float[] weights = expected[server][row];
            for (int i = 0; i < Layout.WIDTH; i++) {
                float gradient = LEARNING_RATE * (weights[i] - random.nextFloat());
                gradients.set(JAVA_FLOAT, entry + Long.BYTES + (long) i * Float.BYTES, gradient);
                weights[i] -= gradient;
            }
            entry += Layout.ENTRY_BYTES;
        }
        long mailbox = GlobalAddress.of(server, Layout.mailboxOf(id));
        untilAnswered(
                server,
                step,
                () -> lane.tryWriteWithImmediate(
                        step, gradients, 0, Layout.BATCH_BYTES, mailbox, step, Signaling.UNSIGNALED));
    }

    /** Both operations may be repeated, so after any break it rebuilds the lane and tries again. */
    private void untilAnswered(int server, long answer, BooleanSupplier operation) throws InterruptedException {
        awaited = answer;
        asked = server;
        isAnswered = false;
        while (!isAnswered) {
            isBroken = false;
            while (!operation.getAsBoolean()) poll();
            while (!isAnswered && !isBroken) poll();
            if (isBroken) lane.rebuild(server, Layout.PATIENCE);
        }
    }

    private void poll() throws InterruptedException {
        long start = System.nanoTime();
        if (lane.await(this, 16, Layout.PATIENCE) == 0 && System.nanoTime() - start >= Layout.PATIENCE.toNanos())
            throw new IllegalStateException("Server " + asked + " does not answer");
    }

    @Override
    public void onCompleted(int server, long read) {
        isAnswered |= read == awaited;
    }

    @Override
    public void onImmediate(int server, int step, long length) {
        isAnswered |= step == awaited;
    }

    @Override
    public void onFailed(OperationFailure failure) {
        if (failure.remedy() == OperationFailure.Remedy.FIX_PROGRAM) throw failure;
        onBroken(failure.node(), failure);
    }

    @Override
    public void onBroken(int server, RdmaException cause) {
        isBroken |= server == asked;
    }

    @Override
    public void onConnected(int server, long generation) {
        if (generation > 1) say("rejoined server " + server);
    }

    private void say(String news) {
        System.out.println("trainer " + id + ": " + news);
    }
}
