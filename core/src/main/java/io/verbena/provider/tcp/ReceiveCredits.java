package io.verbena.provider.tcp;

import io.verbena.provider.soft.ReceiveFiller;

/**
 * The end-to-end credits of an RC queue pair that has receives of its own. As on InfiniBand, each frame tells how many
 * receives its sender has posted, and a request that needs one waits at the requester. It would otherwise wait in the
 * connection, where it holds up the acknowledgements and responses behind it. Counts are modulo 2^16.
 */
final class ReceiveCredits {
    private static final int MASK = 0xFFFF;

    private final ReceiveFiller receives;
    private final boolean isEnabled;

    // These count this end's receives: used up by the peer, and announced to the peer.
    private int consumed;
    private int announced;

    // These count the peer's receives in the same way.
    private int spent;
    private int granted;

    ReceiveCredits(TcpQueuePair pair) {
        this.receives = pair.receiver;
        this.isEnabled = pair.isReliable && !receives.isShared();
    }

    /** Returns the count for a frame that is about to be sent. */
    int announce() {
        if (isEnabled) announced = (consumed + receives.available()) & MASK;
        return announced;
    }

    void onConsumed() {
        consumed = (consumed + 1) & MASK;
    }

    /** Returns whether the peer has no credit left, and could get some. If it could not, the next receive signals the pair. */
    boolean isAnnouncementDue() {
        return isEnabled && consumed == announced && receives.claim();
    }

    void onAnnounced(int count) {
        granted = count;
    }

    boolean trySpend() {
        if (isEnabled && spent == granted) return false;
        spent = (spent + 1) & MASK;
        return true;
    }
}
