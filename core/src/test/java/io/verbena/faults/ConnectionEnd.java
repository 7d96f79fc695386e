package io.verbena.faults;

import io.verbena.base.Poller;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.function.Function;
import java.util.function.IntSupplier;

/** One end of a connection of any transport. Sends the queued bytes, and records the bytes that arrive. */
abstract class ConnectionEnd {
    static final int MAX_BYTES = 100_000;

    final Context context;
    final Queue<ByteBuffer> unsent = new ArrayDeque<>();
    final ByteArrayOutputStream arrived = new ByteArrayOutputStream();
    boolean isConnected;
    int ends;
    boolean hasFailed;
    /** The number of accepted sends that have no result yet. */
    int pending;

    int failedSends;

    /** Stops polling this end, as a process does that is busy with something else. */
    Runnable stopPolling;

    Runnable startPolling;

    ConnectionEnd(Context context) {
        this.context = context;
    }

    /** Tries to send the bytes, and returns whether the transport accepted all of them. */
    abstract boolean offer(ByteBuffer bytes);

    abstract ChosenPath path();

    /** Connects again after the connection has ended. */
    abstract void connectTo(Testbed bed, ConnectionEnd far) throws IOException;

    /** Begins a graceful close. */
    abstract void close();

    /** Closes the endpoint, whatever has become of the peer. */
    abstract void abort();

    final void keepPolling(Testbed bed, IntSupplier poll, Function<Poller, Poller.Membership> join) {
        startPolling = () -> stopPolling = bed.keepPolling(() -> poll.getAsInt() + pump(), join);
        startPolling.run();
    }

    private int pump() {
        int work = 0;
        for (; isConnected && ends == 0 && !unsent.isEmpty() && offer(unsent.element()); work++) unsent.remove();
        return work;
    }

    final boolean count(boolean isAccepted) {
        if (isAccepted) pending++;
        return isAccepted;
    }

    final void onResult(boolean isSuccess) {
        pending--;
        if (!isSuccess) failedSends++;
    }

    final void onEnded(boolean isFailure) {
        ends++;
        hasFailed = isFailure;
    }
}
