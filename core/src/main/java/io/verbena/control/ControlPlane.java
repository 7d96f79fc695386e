package io.verbena.control;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.OptionChecks;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * The store in which the nodes of one deployment publish records for each other. It does not interpret the records, and
 * carries no application data. Implementations are thread-safe, and no method but {@link Claim#close} blocks.
 */
public interface ControlPlane {
    /** The size of the largest record. */
    int MAX_RECORD_BYTES = 4096;

    /** How long a claim lasts after its holder has stopped answering. */
    Duration CLAIM_LIFETIME = Duration.ofSeconds(5);

    /**
     * Takes a node's id. It waits for the control plane to start, and for the claim of a dead holder to lapse. The
     * future fails with an {@link RdmaException}: of kind {@code REFUSED} if the id stays held for twice
     * {@link #CLAIM_LIFETIME} or until the timeout, and {@code TIMED_OUT} if the control plane does not answer.
     */
    CompletableFuture<Claim> claim(int node, Duration timeout);

    /**
     * Validates a record for an implementation: a name has up to 64 lower-case letters, digits and {@code /._-}, and a
     * record is not empty.
     *
     * @throws IllegalArgumentException if the name or the size is invalid
     */
    static void checkRecord(String name, int bytes) {
        if (!name.matches("[a-z0-9/._-]{1,64}")) {
            throw new IllegalArgumentException(
                    "A record's name has up to 64 of a-z, 0-9 and /._-, unlike '" + name + "'.");
        }
        OptionChecks.check("A record's size", bytes, 1, MAX_RECORD_BYTES);
    }

    /**
     * One node's exclusive lease on its id. A claim survives outages of the control plane, and its records last as long
     * as it does.
     */
    interface Claim extends AutoCloseable {
        /**
         * Replaces this node's record of that name, as soon as it can. Readers may miss a record that is soon replaced.
         */
        void publish(String name, byte[] record);

        /** Removes this node's record of that name, if there is one. Watchers are not told. */
        void withdraw(String name);

        /**
         * Returns a node's record once it differs from {@code known}, which may be empty. The result is empty at the
         * timeout. The future fails only when this claim has ended, and cancelling the future ends the wait.
         */
        CompletableFuture<Optional<byte[]>> await(int node, String name, byte[] known, Duration timeout);

        /**
         * Completes with the reason if the claim ends other than by {@link #close}, usually because another node has
         * the id.
         */
        CompletableFuture<RdmaException> lost();

        /** The address by which this host reaches the control plane, and so most likely the other nodes. */
        default Optional<InetAddress> localAddress() {
            return Optional.empty();
        }

        /** Frees the id, and withdraws the records. */
        @Override
        void close();
    }
}
