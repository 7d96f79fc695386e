package io.verbena.examples.parameters;

import io.verbena.control.ControlPlane;
import io.verbena.control.Coordinator;
import io.verbena.memory.Deployment;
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

    // The table comes first. Each trainer has a mailbox for its gradients, and words for its last pushed and applied
    // steps.
    static final long MAILBOXES = (long) ROWS * ROW_BYTES;
    static final long STEPS = MAILBOXES + TRAINERS * BATCH_BYTES;
    static final long JOURNAL = STEPS + TRAINERS * 2 * Long.BYTES;
    static final long JOURNAL_MARK = JOURNAL + BATCH_BYTES;
    static final long BYTES = JOURNAL_MARK + Long.BYTES;

    static final Duration TIMEOUT = Duration.ofSeconds(30);
    static final long POLL_NANOS = 50_000;

    static final Deployment DEPLOYMENT = Deployment.builder("embeddings")
            .servers(SERVERS)
            .dynamicClients(TRAINERS)
            .configuration(ROWS + " rows of " + WIDTH)
            .build();

    private RegionLayout() {}

    static long mailboxOf(int trainer) {
        return MAILBOXES + (long) (trainer - SERVERS) * BATCH_BYTES;
    }

    static long pushedStepOf(int trainer) {
        return STEPS + (long) (trainer - SERVERS) * 2 * Long.BYTES;
    }

    static long appliedStepOf(int trainer) {
        return pushedStepOf(trainer) + Long.BYTES;
    }

    /** A process's first argument is the coordinator's port. */
    static ControlPlane plane(Context context, String[] arguments) {
        return Coordinator.at(context, "localhost", Integer.parseInt(arguments[0]));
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
