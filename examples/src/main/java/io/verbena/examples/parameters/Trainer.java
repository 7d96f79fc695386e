package io.verbena.examples.parameters;

import io.verbena.base.RdmaException;
import io.verbena.memory.GlobalAddress;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeRestartedException;
import io.verbena.memory.ReadBatch;
import io.verbena.memory.RemoteMemory;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/**
 * Pulls rows, pushes gradients for them, and checks each row that it pulls against a local copy. Each of the two
 * trainers trains every other row.
 */
public final class Trainer {
    private static final float LEARNING_RATE = 0.25f;
    private static final int STEPS_TO_WARM_UP = 20;

    private interface Call {
        void run() throws InterruptedException;
    }

    private final int id;
    private final RemoteMemory memory;
    private final float[][][] expected = new float[RegionLayout.SERVERS][RegionLayout.ROWS][RegionLayout.WIDTH];

    private Trainer(MemoryNode node) {
        this.id = node.id();
        this.memory = node.remoteMemory();
    }

    public static void main(String[] arguments) throws InterruptedException {
        try (Context context = Context.open();
                MemoryNode node = MemoryNode.joinAsClient(
                        context, RegionLayout.DEPLOYMENT, RegionLayout.plane(context, arguments))) {
            new Trainer(node).train(RegionLayout.watchInput());
        }
    }

    private void train(Thread input) throws InterruptedException {
        var random = new Random(id);
        List<Integer> own = new ArrayList<>();
        for (int row = id % 2; row < RegionLayout.ROWS; row += 2) own.add(row);
        // An earlier trainer with this id may have left steps and trained rows behind.
        long[] steps = new long[RegionLayout.SERVERS];
        for (int server = 0; server < RegionLayout.SERVERS; server++) {
            steps[server] = readWord(server, RegionLayout.pushedStepOf(id));
            awaitApplied(server, steps[server]);
            float[][] rows = read(server, own);
            for (int i = 0; i < rows.length; i++) expected[server][own.get(i)] = rows[i];
        }
        for (int round = 1; input.isAlive(); round++) {
            Collections.shuffle(own, random);
            for (int server = 0; server < RegionLayout.SERVERS; server++) {
                pull(server, own.subList(0, RegionLayout.BATCH));
                push(server, own.subList(0, RegionLayout.BATCH), ++steps[server], random);
            }
            if (round == STEPS_TO_WARM_UP) log("training");
        }
        for (int server = 0; server < RegionLayout.SERVERS; server++) pull(server, own);
        log("every row is right");
    }

    private float[][] read(int server, List<Integer> rows) throws InterruptedException {
        float[][] pulled = new float[rows.size()][RegionLayout.WIDTH];
        var batch = new ReadBatch();
        for (int i = 0; i < rows.size(); i++) {
            long source = GlobalAddress.of(server, (long) rows.get(i) * RegionLayout.ROW_BYTES);
            batch.add(MemorySegment.ofArray(pulled[i]), 0, RegionLayout.ROW_BYTES, source);
        }
        repeat(() -> memory.read(batch, RegionLayout.TIMEOUT));
        return pulled;
    }

    private void pull(int server, List<Integer> rows) throws InterruptedException {
        float[][] pulled = read(server, rows);
        for (int i = 0; i < rows.size(); i++) {
            if (!Arrays.equals(pulled[i], expected[server][rows.get(i)]))
                throw new IllegalStateException("Row %d of server %d is wrong".formatted(rows.get(i), server));
        }
    }

    /** Fills the mailbox, tells the server by raising a word to this step, and waits until the server has applied it. */
    private void push(int server, List<Integer> rows, long step, Random random) throws InterruptedException {
        ByteBuffer gradients = ByteBuffer.allocate(RegionLayout.BATCH_BYTES).order(ByteOrder.nativeOrder());
        for (int row : rows) {
            gradients.putLong(row);
            float[] weights = expected[server][row];
            for (int i = 0; i < RegionLayout.WIDTH; i++) {
                float gradient = LEARNING_RATE * (weights[i] - random.nextFloat());
                gradients.putFloat(gradient);
                weights[i] -= gradient;
            }
        }
        long origin = GlobalAddress.of(server, 0);
        repeat(() -> memory.write(origin + RegionLayout.mailboxOf(id), gradients.array(), RegionLayout.TIMEOUT));
        repeat(() ->
                memory.compareAndSwap(origin + RegionLayout.pushedStepOf(id), step - 1, step, RegionLayout.TIMEOUT));
        awaitApplied(server, step);
    }

    private void awaitApplied(int server, long step) throws InterruptedException {
        long start = System.nanoTime();
        while (readWord(server, RegionLayout.appliedStepOf(id)) != step) {
            if (System.nanoTime() - start > RegionLayout.TIMEOUT.toNanos())
                throw new IllegalStateException("Server " + server + " is stuck");
            LockSupport.parkNanos(RegionLayout.POLL_NANOS);
        }
    }

    private long readWord(int server, long offset) throws InterruptedException {
        long[] word = new long[1];
        repeat(() -> memory.read(GlobalAddress.of(server, offset), MemorySegment.ofArray(word), RegionLayout.TIMEOUT));
        return word[0];
    }

    /** Each call here does no harm twice, and a server keeps its table in a file, so a restart loses nothing. */
    private void repeat(Call call) throws InterruptedException {
        long start = System.nanoTime();
        while (true) {
            try {
                call.run();
                return;
            } catch (NodeRestartedException restart) {
                memory.acceptRestart(restart.node());
                log("rejoined server " + restart.node());
            } catch (RdmaException failure) {
                boolean isLate = System.nanoTime() - start > RegionLayout.TIMEOUT.toNanos();
                if (isLate || failure.kind() != RdmaException.Kind.DISCONNECTED) throw failure;
            }
        }
    }

    private void log(String event) {
        System.out.println("trainer " + id + ": " + event);
    }
}
