package io.verbena.examples.parameters;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
import io.verbena.memory.MemoryNode;
import io.verbena.memory.NodeOptions;
import io.verbena.memory.Role;
import io.verbena.transport.Context;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.time.Duration;

/** What servers and trainers agree on: the deployment, and the layout of a server's region. */
final class RegionLayout {
    static final int SERVERS = 2;
    static final int TRAINERS = 2;
    static final int ROWS = 4096;
    static final int WIDTH = 16;
    static final int ROW_BYTES = WIDTH * Float.BYTES;
    static final int BATCH = 32;

    /** An entry is a row's number, and a value for each of the row's weights. A batch has {@link #BATCH} entries. */
    static final int ENTRY_BYTES = Long.BYTES + ROW_BYTES;

    static final int BATCH_BYTES = BATCH * ENTRY_BYTES;

    // The table comes first. Each trainer has a mailbox for its gradients, and a word with its last step.
    static final long MAILBOXES = (long) ROWS * ROW_BYTES;
    static final long STEPS = MAILBOXES + TRAINERS * BATCH_BYTES;
    static final long JOURNAL = STEPS + TRAINERS * Long.BYTES;
    static final long JOURNAL_MARK = JOURNAL + BATCH_BYTES;
    static final long BYTES = JOURNAL_MARK + Long.BYTES;

    static final Duration TIMEOUT = Duration.ofSeconds(30);

    private static final Deployment DEPLOYMENT = Deployment.builder("embeddings")
            .servers(SERVERS)
            .clients(TRAINERS)
            .connect(Role.SERVER, Role.SERVER, false)
            .connect(Role.CLIENT, Role.CLIENT, false)
            .configuration(ROWS + " rows of " + WIDTH)
            .build();

    private RegionLayout() {}

    static long mailboxOf(int trainer) {
        return MAILBOXES + (long) (trainer - SERVERS) * BATCH_BYTES;
    }

    static long stepOf(int trainer) {
        return STEPS + (long) (trainer - SERVERS) * Long.BYTES;
    }

    /** A process's first two arguments are the coordinator's port and its own id. */
    static MemoryNode join(Context context, String[] arguments, NodeOptions.Builder options)
            throws InterruptedException {
        ControlPlane plane = Coordinator.at(context, "localhost", Integer.parseInt(arguments[0]));
        return MemoryNode.join(
                context,
                DEPLOYMENT,
                Integer.parseInt(arguments[1]),
                plane,
                options.joinTimeout(TIMEOUT).build());
    }

    /** Returns a thread that ends when standard input does, which is how the demo stops this process. */
    static Thread watchInput() {
        return Thread.startVirtualThread(() -> {
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        });
    }
}
