package io.verbena.stream;

/**
 * The flow control of one end, by brpc's rules. A message with data costs a credit, and the peer returns credits in the
 * immediate of its own messages. This class only counts; {@link StreamSender} does the sending.
 */
final class CreditWindow {
    private static final int MAX_UNSOLICITED_BYTES = 1 << 20;

    private final int window;
    private final int peerWindow;
    private int left;
    private int owed;

    // These count what has been sent since the last solicited message.
    private int unsolicitedMessages;
    private int unsolicitedCredits;
    private int unsolicitedBytes;

    CreditWindow(StreamQueueSizes own, StreamQueueSizes peer) {
        this.window = own.windowTo(peer);
        this.peerWindow = peer.windowTo(own);
        this.left = window;
    }

    int left() {
        return left;
    }

    /** Whether the peer has returned the credit of every message, and so has received them all. */
    boolean areAllBack() {
        return left == window;
    }

    /** Returns false if the peer has returned more credits than were spent. */
    boolean onReturned(int credits) {
        if (credits < 0 || credits > window - left) return false;
        left += credits;
        return true;
    }

    void onReceiveReposted() {
        owed++;
    }

    /**
     * Waiting for more than half the window keeps at most one acknowledgement in flight, which a spare receive takes.
     */
    boolean isAcknowledgementDue() {
        return owed - 1 > peerWindow / 2;
    }

    /** Returns the credits to put in the next immediate, and counts them as returned. */
    int takeOwed() {
        int credits = owed;
        owed = 0;
        return credits;
    }

    /**
     * Spends a credit; call it before {@link #takeOwed}. Returns whether the message must be solicited, to wake a peer
     * that waits only for solicited completions.
     */
    boolean spend(int bytes, boolean endsBurst) {
        left--;
        unsolicitedCredits += owed;
        unsolicitedBytes += bytes;
        if (!endsBurst
                && ++unsolicitedMessages <= window / 4
                && unsolicitedCredits <= peerWindow / 4
                && unsolicitedBytes <= MAX_UNSOLICITED_BYTES) return false;
        unsolicitedMessages = 0;
        unsolicitedCredits = 0;
        unsolicitedBytes = 0;
        return true;
    }
}
