package io.verbena.examples.parameters;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.transport.Context;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.locks.LockSupport;

/**
 * Holds a table of embeddings in a mapped file. Trainers read the table without this process's help. The server only
 * applies their gradients, each batch exactly once, even if it is killed at any point.
 */
public final class ParameterServer {

    private ParameterServer() {}

    /** The arguments are the coordinator's port, the server's id and its file. */
    public static void main(String[] arguments) throws IOException, InterruptedException {
        try (Arena arena = Arena.ofShared();
                FileChannel file =
                        FileChannel.open(Path.of(arguments[2]), StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            MemorySegment memory = file.map(FileChannel.MapMode.READ_WRITE, 0, RegionLayout.BYTES, arena);
            replayJournal(memory);
            NodeOptions options = NodeOptions.builder()
                    .region(memory)
                    .joinTimeout(RegionLayout.TIMEOUT)
                    .build();
            try (Context context = Context.open();
                    MemoryNode _ = MemoryNode.join(
                            context,
                            RegionLayout.DEPLOYMENT,
                            Integer.parseInt(arguments[1]),
                            RegionLayout.plane(context, arguments),
                            options)) {
                for (Thread input = RegionLayout.watchInput();
                        input.isAlive();
                        LockSupport.parkNanos(RegionLayout.POLL_NANOS)) applyMailboxes(memory);
            }
        }
    }

    private static void applyMailboxes(MemorySegment memory) {
        for (int trainer = RegionLayout.SERVERS; trainer < RegionLayout.SERVERS + RegionLayout.TRAINERS; trainer++) {
            long step = memory.get(JAVA_LONG, RegionLayout.pushedStepOf(trainer));
            VarHandle.acquireFence();
            if (step <= memory.get(JAVA_LONG, RegionLayout.appliedStepOf(trainer))) continue;
            writeJournal(memory, trainer, step);
            replayJournal(memory);
        }
    }

    /** The journal holds the new rows rather than the gradients, so that replaying it twice does no harm. */
    private static void writeJournal(MemorySegment memory, int trainer, long step) {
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
        VarHandle.storeStoreFence(); // A trainer that sees its step applied reads the rows at once.
        memory.set(JAVA_LONG, RegionLayout.appliedStepOf((int) (mark >>> 32)), mark & Integer.MAX_VALUE);
        setMark(memory, 0);
    }

    private static void setMark(MemorySegment memory, long mark) {
        VarHandle.storeStoreFence();
        memory.set(JAVA_LONG, RegionLayout.JOURNAL_MARK, mark);
        VarHandle.storeStoreFence();
    }
}
