package io.verbena.examples.parameters;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.memory.Lane;
import io.verbena.memory.LaneHandler;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.memory.OperationFailure;
import io.verbena.memory.Signaling;
import io.verbena.transport.Context;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;

/**
 * Holds a table of embeddings in a mapped file. Trainers read the table without this process's help. The server only
 * applies their gradients, each batch exactly once, even if it is killed at any point.
 */
public final class ParameterServer implements LaneHandler {
    private final MemorySegment memory;
    private final Lane lane;

    private ParameterServer(MemorySegment memory, Lane lane) {
        this.memory = memory;
        this.lane = lane;
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        try (Arena arena = Arena.ofShared();
                FileChannel file =
                        FileChannel.open(Path.of(arguments[2]), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            MemorySegment memory = file.map(FileChannel.MapMode.READ_WRITE, 0, RegionLayout.BYTES, arena);
            replayJournal(memory);
            try (Context context = Context.open();
                    MemoryNode node = RegionLayout.join(
                            context, arguments, NodeOptions.builder().region(memory));
                    Lane lane = node.openLane(0)) {
                var server = new ParameterServer(memory, lane);
                for (Thread input = RegionLayout.watchInput(); input.isAlive(); )
                    lane.await(server, 16, Duration.ofMillis(100));
                // A trainer that misses its answer asks again, so there is nothing to deliver.
                lane.abort();
            }
        }
    }

    /** Called when a trainer has filled its mailbox. A trainer that misses the answer sends the same step again. */
    @Override
    public void onImmediate(int trainer, int step, long length) {
        if (step > memory.get(JAVA_LONG, RegionLayout.stepOf(trainer))) {
            writeJournal(trainer, step);
            replayJournal(memory);
        }
        // A trainer has one step in flight, so there is always room, unless its lane is breaking.
        var _ = lane.tryDoorbell(step, trainer, step, Signaling.UNSIGNALED);
    }

    /** The journal holds the new rows rather than the gradients, so that replaying it twice does no harm. */
    private void writeJournal(int trainer, int step) {
        for (long entry = 0; entry < RegionLayout.BATCH_BYTES; entry += RegionLayout.ENTRY_BYTES) {
            long row = memory.get(JAVA_LONG, RegionLayout.mailboxOf(trainer) + entry);
            memory.set(JAVA_LONG, RegionLayout.JOURNAL + entry, row);
            for (long at = 0; at < RegionLayout.ROW_BYTES; at += Float.BYTES) {
                float gradient = memory.get(JAVA_FLOAT, RegionLayout.mailboxOf(trainer) + entry + Long.BYTES + at);
                memory.set(
                        JAVA_FLOAT,
                        RegionLayout.JOURNAL + entry + Long.BYTES + at,
                        memory.get(JAVA_FLOAT, row * RegionLayout.ROW_BYTES + at) - gradient);
            }
        }
        setMark(memory, (long) trainer << 32 | step);
    }

    private static void replayJournal(MemorySegment memory) {
        long mark = memory.get(JAVA_LONG, RegionLayout.JOURNAL_MARK);
        if (mark == 0) return;
        for (long entry = RegionLayout.JOURNAL; entry < RegionLayout.JOURNAL_MARK; entry += RegionLayout.ENTRY_BYTES) {
            MemorySegment.copy(
                    memory,
                    entry + Long.BYTES,
                    memory,
                    memory.get(JAVA_LONG, entry) * RegionLayout.ROW_BYTES,
                    RegionLayout.ROW_BYTES);
        }
        memory.set(JAVA_LONG, RegionLayout.stepOf((int) (mark >>> 32)), mark & Integer.MAX_VALUE);
        setMark(memory, 0);
    }

    private static void setMark(MemorySegment memory, long mark) {
        VarHandle.storeStoreFence();
        memory.set(JAVA_LONG, RegionLayout.JOURNAL_MARK, mark);
        VarHandle.storeStoreFence();
    }

    @Override
    public void onFailed(OperationFailure failure) {
        // An answer was lost. Its trainer will rebuild the lane, and ask again.
    }
}
