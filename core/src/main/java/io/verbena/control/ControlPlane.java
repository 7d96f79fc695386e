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

    /** How the name of a folder that can be {@link Claim#watch watched} begins. A store may index such records by name. */
    String WATCHABLE_PREFIX = "to/";

    /** How long a claim lasts after its holder has stopped answering. */
    Duration CLAIM_LIFETIME = Duration.ofSeconds(5);

    /**
     * Takes a node's id. It waits for the control plane to start, and for the claim of a dead holder to lapse. The
     * future fails with an {@link RdmaException}: of kind {@code REFUSED} if the id stays held for twice
     * {@link #CLAIM_LIFETIME} or until the timeout, and {@code TIMED_OUT} if the control plane does not answer.
     */
    CompletableFuture<Claim> claim(int node, Duration timeout);

    /**
     * Takes any free id among the {@code count} ids from {@code first} on, which {@link Claim#node} then tells. The
     * future fails with an {@link RdmaException}: of kind {@code EXHAUSTED} at once if all are held, {@code TIMED_OUT}
     * if the control plane does not answer, and {@code UNSUPPORTED} unless the implementation overrides this method.
     */
    default CompletableFuture<Claim> claimAny(int first, int count, Duration timeout) {
        return CompletableFuture.failedFuture(unsupported("claimAny"));
    }

    private static RdmaException unsupported(String method) {
        return new RdmaException(
                RdmaException.Kind.UNSUPPORTED,
                "This control plane does not implement %s. Implement it, or use the coordinator or etcd."
                        .formatted(method));
    }

    /** Hears of the records in a folder. Calls come one at a time, and must not block. */
    @FunctionalInterface
    interface RecordListener {
        /** The record is new, has changed or, if it is empty, has gone. A call may repeat what an earlier one told. */
        void onRecord(int node, String name, byte[] record);
    }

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
     * Validates a folder for an implementation of {@link Claim#watch}.
     *
     * @throws IllegalArgumentException unless it is a valid name that begins with {@link #WATCHABLE_PREFIX}
     */
    static void checkFolder(String folder) {
        checkRecord(folder, 1);
        if (!folder.startsWith(WATCHABLE_PREFIX)) {
            throw new IllegalArgumentException(
                    "A watched folder's name begins with %s, unlike '%s'.".formatted(WATCHABLE_PREFIX, folder));
        }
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

        /** Removes this node's record of that name, if there is one. That does not end an {@link #await}. */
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

        /** The id that this claim holds. Only a claim from {@link #claimAny} must implement this. */
        default int node() {
            throw unsupported("Claim.node");
        }

        /** Whether {@link #watch} is implemented. Remote memory needs it for lanes that only one end opens. */
        default boolean canWatch() {
            return false;
        }

        /**
         * Tells the listener, until this claim ends, of every node's records that are named {@code folder/NAME}, with no
         * further slash: first of those that exist, and then of each change. A record goes when it is withdrawn, or
         * when its node's claim ends. An outage after which the control plane still has the record does not count as that. A claim watches each folder at most once.
         *
         * @param folder a name that begins with {@link #WATCHABLE_PREFIX}
         */
        default void watch(String folder, RecordListener listener) {
            throw unsupported("Claim.watch");
        }

        /** The address by which this host reaches the control plane, and so most likely the other nodes. */
        default Optional<InetAddress> localAddress() {
            return Optional.empty();
        }

        /** Frees the id, and withdraws the records. */
        @Override
        void close();
    }
}
