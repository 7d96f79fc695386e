package io.verbena.provider.shm;

import io.verbena.internal.util.SharedWords;

/**
 * The shared word in which one end of a channel asks the other end to ring its doorbell. The end that is about to sleep
 * arms the word, fences, and checks for work again.
 *
 * <p>The notifying end would need a fence between publishing its work and reading this word, which would cost more than
 * the rest of a send. So it reads the word without a fence, and keeps rechecking until one check has followed a fence.
 * Its worker fences within two ticks and before any sleep. A wake-up that the first check misses is late, but never
 * lost.
 */
final class DoorbellRequest {
    private final long address;
    private final PeerLink link;
    private boolean isNotifyPending;

    DoorbellRequest(long address, PeerLink link) {
        this.link = link;
        this.address = address;
    }

    void arm(int doorbellId) {
        SharedWords.release(address, doorbellId + 1L);
    }

    void notifyPeer() {
        if (!isNotifyPending) isNotifyPending = true;
        recheck();
    }

    void recheck() {
        if (isNotifyPending && SharedWords.acquire(address) != 0) ring();
    }

    /** Makes the final check. The caller has fenced since its last {@link #notifyPeer}. */
    void recheckAfterFence() {
        recheck();
        isNotifyPending = false;
    }

    private void ring() {
        long doorbellId = SharedWords.take(address) - 1;
        if (doorbellId >= 0) link.ring(doorbellId);
        isNotifyPending = false;
    }
}
