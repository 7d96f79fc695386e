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

/**
 * Pulls rows, pushes gradients for them, and checks each row that it pulls against a local copy. Each of the two
 * trainers trains every other row.
 */
public final class Trainer implements LaneHandler {
    private static final float LEARNING_RATE = 0.25f;
    private static final int STEPS_TO_WARM_UP = 200;

    private final int id;
    private final Lane lane;
    private final MemorySegment pulled;
    private final MemorySegment gradients;
    private final float[][][] expected = new float[RegionLayout.SERVERS][RegionLayout.ROWS][RegionLayout.WIDTH];
    private final ReadBatch batch = new ReadBatch();
    private int currentServer;
    private long awaited;
    private boolean isAnswered;
    private boolean isBroken;

    private Trainer(MemoryNode node, Lane lane) {
        this.id = node.id();
        this.lane = lane;
        this.pulled = node.allocateBuffer(RegionLayout.MAILBOXES);
        this.gradients = node.allocateBuffer(RegionLayout.BATCH_BYTES);
    }

    public static void main(String[] arguments) throws InterruptedException {
        try (Context context = Context.open();
                MemoryNode node = RegionLayout.join(
                        context, arguments, NodeOptions.builder().regionBytes(4096));
                Lane lane = node.openLane(0)) {
            lane.awaitConnected(RegionLayout.TIMEOUT);
            new Trainer(node, lane).train(RegionLayout.watchInput());
        }
    }

    private void train(Thread input) throws InterruptedException {
        var random = new Random(id);
        List<Integer> own = new ArrayList<>(IntStream.range(0, RegionLayout.ROWS)
                .filter(row -> row % 2 == id % 2)
                .boxed()
                .toList());
        for (int step = 1; input.isAlive(); step++) {
            Collections.shuffle(own, random);
            pull(step % RegionLayout.SERVERS, own.subList(0, RegionLayout.BATCH));
            push(step % RegionLayout.SERVERS, own.subList(0, RegionLayout.BATCH), step, random);
            if (step == STEPS_TO_WARM_UP) log("training");
        }
        for (int server = 0; server < RegionLayout.SERVERS; server++) pull(server, own);
        log("every row is right");
    }

    private void pull(int server, List<Integer> rows) throws InterruptedException {
        batch.clear();
        for (long row : rows)
            batch.add(
                    pulled,
                    row * RegionLayout.ROW_BYTES,
                    RegionLayout.ROW_BYTES,
                    GlobalAddress.of(server, row * RegionLayout.ROW_BYTES));
        retryUntilAnswered(server, -1, () -> lane.tryRead(-1, batch, Signaling.SIGNALED));
        for (int row : rows) {
            float[] weights = pulled.asSlice((long) row * RegionLayout.ROW_BYTES, RegionLayout.ROW_BYTES)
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
            for (int i = 0; i < RegionLayout.WIDTH; i++) {
                float gradient = LEARNING_RATE * (weights[i] - random.nextFloat());
                gradients.set(JAVA_FLOAT, entry + Long.BYTES + (long) i * Float.BYTES, gradient);
                weights[i] -= gradient;
            }
            entry += RegionLayout.ENTRY_BYTES;
        }
        long mailbox = GlobalAddress.of(server, RegionLayout.mailboxOf(id));
        retryUntilAnswered(
                server,
                step,
                () -> lane.tryWriteWithImmediate(
                        step, gradients, 0, RegionLayout.BATCH_BYTES, mailbox, step, Signaling.UNSIGNALED));
    }

    /** Pulls and pushes are idempotent, so after any break this rebuilds the lane and tries again. */
    private void retryUntilAnswered(int server, long answer, BooleanSupplier operation) throws InterruptedException {
        awaited = answer;
        currentServer = server;
        isAnswered = false;
        while (!isAnswered) {
            isBroken = false;
            while (!operation.getAsBoolean()) poll();
            while (!isAnswered && !isBroken) poll();
            if (isBroken) lane.rebuild(server, RegionLayout.TIMEOUT);
        }
    }

    private void poll() throws InterruptedException {
        long start = System.nanoTime();
        if (lane.await(this, 16, RegionLayout.TIMEOUT) == 0
                && System.nanoTime() - start >= RegionLayout.TIMEOUT.toNanos())
            throw new IllegalStateException("Server " + currentServer + " does not answer");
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
        isBroken |= server == currentServer;
    }

    @Override
    public void onConnected(int server, long generation) {
        if (generation > 1) log("rejoined server " + server);
    }

    private void log(String event) {
        System.out.println("trainer " + id + ": " + event);
    }
}
