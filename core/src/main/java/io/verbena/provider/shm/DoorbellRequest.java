package io.verbena.provider.shm;

/**
 * The word in which one end of a channel asks for its bell to be rung. The sleeper sets it, fences and checks again.
 *
 * <p>The other end would need a fence between its news and its look at this word, which would cost more than the rest
 * of a send. So it looks without one, and goes on looking until it has looked after a fence, which its worker makes
 * within two ticks and before any sleep. A wake-up that the first look misses is late, but never lost.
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

    /** The caller has fenced since its last news. */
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
