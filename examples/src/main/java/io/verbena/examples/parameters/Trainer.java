package io.verbena.examples.parameters;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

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
        for (int step = 1; input.isAlive(); step++) {
            Collections.shuffle(own, random);
            for (int server = 0; server < RegionLayout.SERVERS; server++) {
                pull(server, own.subList(0, RegionLayout.BATCH));
                push(server, own.subList(0, RegionLayout.BATCH), step, random);
            }
            if (step == STEPS_TO_WARM_UP) log("training");
        }
        for (int server = 0; server < RegionLayout.SERVERS; server++) pull(server, own);
        log("every row is right");
    }

    private void pull(int server, List<Integer> rows) throws InterruptedException {
        float[][] pulled = new float[rows.size()][RegionLayout.WIDTH];
        var batch = new ReadBatch();
        for (int i = 0; i < rows.size(); i++) {
            long source = GlobalAddress.of(server, (long) rows.get(i) * RegionLayout.ROW_BYTES);
            batch.add(MemorySegment.ofArray(pulled[i]), 0, RegionLayout.ROW_BYTES, source);
        }
        repeat(() -> memory.read(batch, RegionLayout.TIMEOUT));
        for (int i = 0; i < rows.size(); i++) {
            if (!Arrays.equals(pulled[i], expected[server][rows.get(i)]))
                throw new IllegalStateException("Row %d of server %d is wrong".formatted(rows.get(i), server));
        }
    }

    /** Fills the mailbox, tells the server by raising a word to this step, and waits until the server has applied it. */
    private void push(int server, List<Integer> rows, int step, Random random) throws InterruptedException {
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
        var applied = MemorySegment.ofArray(new long[1]);
        for (long start = System.nanoTime();
                applied.get(JAVA_LONG, 0) != step;
                LockSupport.parkNanos(RegionLayout.POLL_NANOS)) {
            if (System.nanoTime() - start > RegionLayout.TIMEOUT.toNanos())
                throw new IllegalStateException("Server " + server + " is stuck");
            repeat(() -> memory.read(origin + RegionLayout.appliedStepOf(id), applied, RegionLayout.TIMEOUT));
        }
    }

    /** Each call here does no harm twice, and a server keeps its table in a file, so a restart loses nothing. */
    private void repeat(Call call) throws InterruptedException {
        while (true) {
            try {
                call.run();
                return;
            } catch (NodeRestartedException restart) {
                memory.acceptRestart(restart.node());
                log("rejoined server " + restart.node());
            } catch (RdmaException failure) {
                if (failure.kind() != RdmaException.Kind.DISCONNECTED) throw failure;
            }
        }
    }

    private void log(String event) {
        System.out.println("trainer " + id + ": " + event);
    }
}
