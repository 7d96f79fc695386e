package io.verbena.control;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.OptionChecks;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Where the nodes of one deployment leave records for each other. It knows nothing of what is in them, and carries no
 * data. Implementations are thread-safe, and no method but {@link Claim#close} blocks.
 */
public interface ControlPlane {
    /** The size of the largest record. */
    int MAX_RECORD_BYTES = 4096;

    /** How long a claim outlasts a holder that has fallen silent. */
    Duration CLAIM_LIFETIME = Duration.ofSeconds(5);

    /**
     * Takes a node's id. It waits for the control plane to start, and for the claim of a dead holder to lapse. The future
     * fails with an {@link RdmaException}: of kind {@code REFUSED} if the id stays held for twice {@link #CLAIM_LIFETIME}
     * or until the timeout, and {@code TIMED_OUT} if the control plane does not answer.
     */
    CompletableFuture<Claim> claim(int node, Duration timeout);

    /**
     * For implementations: a name has up to 64 lower-case letters, digits and {@code /._-}, and a record is not empty.
     *
     * @throws IllegalArgumentException if they are otherwise
     */
    static void checkRecord(String name, int bytes) {
        if (!name.matches("[a-z0-9/._-]{1,64}")) {
            throw new IllegalArgumentException(
                    "A record's name has up to 64 of a-z, 0-9 and /._-, unlike '" + name + "'.");
        }
        OptionChecks.check("A record's size", bytes, 1, MAX_RECORD_BYTES);
    }

    /** One node's hold on its id. It rides out outages of the control plane, and its records last as long as it does. */
    interface Claim extends AutoCloseable {
        /** Replaces this node's record of that name, as soon as it can. Readers may miss a record that is soon replaced. */
        void publish(String name, byte[] record);

        /** Takes back this node's record of that name, if it has one. Those who wait are not told. */
        void withdraw(String name);

        /**
         * A node's record, once it has one that differs from {@code known}, which may be empty. The result is empty at the
         * timeout. The future fails only when this claim has ended, and cancelling it ends the wait.
         */
        CompletableFuture<Optional<byte[]>> await(int node, String name, byte[] known, Duration timeout);

        /** Completes, with the reason, if the claim ends other than by {@link #close}: above all, when another has the id. */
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
