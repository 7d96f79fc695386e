package io.verbena.verbs;

import io.verbena.provider.spi.WorkRequest;

/** The target of a datagram: an address handle, the number of a remote queue pair, and that queue pair's Q_Key. */
public final class Destination {
    private final AddressHandle addressHandle;
    private final int queuePairNumber;
    private final int queueKey;

    Destination(AddressHandle addressHandle, int queuePairNumber, int queueKey) {
        this.addressHandle = addressHandle;
        this.queuePairNumber = queuePairNumber;
        this.queueKey = queueKey;
    }

    public AddressHandle addressHandle() {
        return addressHandle;
    }

    public int queuePairNumber() {
        return queuePairNumber;
    }

    public int queueKey() {
        return queueKey;
    }

    @SuppressWarnings("ReferenceEquality")
    void checkUsableIn(ProtectionDomain sender) {
        addressHandle.entry.checkOpen();
        if (addressHandle.domain != sender) {
            throw new IllegalArgumentException(
                    "This address handle belongs to another domain. Make one in the queue pair's.");
        }
    }

    void applyTo(WorkRequest request) {
        request.route(addressHandle.handle);
        request.remoteQueuePair = queuePairNumber;
        request.remoteKey = queueKey;
    }
}
