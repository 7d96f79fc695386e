package io.verbena.verbs;

import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** Maps a completion's tag to its queue's {@link OutstandingRequests}. Ids are never reused, so stale tags miss. */
final class RequestTagTable {
    /** Indexed by the low bits of the queue id, and at most half full. */
    private volatile @Nullable OutstandingRequests[] table = new OutstandingRequests[16];

    private long lastQueueId;
    private int count;

    OutstandingRequests.Ordered openOrdered(int depth) {
        return open(queueId -> new OutstandingRequests.Ordered(queueId, depth));
    }

    OutstandingRequests.Unordered openUnordered(int depth) {
        return open(queueId -> new OutstandingRequests.Unordered(queueId, depth));
    }

    private synchronized <T extends OutstandingRequests> T open(LongFunction<T> factory) {
        @Nullable OutstandingRequests[] slots = ++count > table.length / 2 ? grown() : table;
        do lastQueueId++;
        while (slots[indexOf(lastQueueId, slots)] != null);
        T outstanding = factory.apply(lastQueueId);
        slots[indexOf(lastQueueId, slots)] = outstanding;
        table = slots;
        return outstanding;
    }

    private @Nullable OutstandingRequests[] grown() {
        @Nullable OutstandingRequests[] slots = new OutstandingRequests[2 * table.length];
        for (OutstandingRequests outstanding : table) {
            if (outstanding != null) slots[indexOf(outstanding.queueId, slots)] = outstanding;
        }
        return slots;
    }

    @Nullable
    OutstandingRequests find(long tag) {
        @Nullable OutstandingRequests[] slots = table;
        long queueId = tag >>> OutstandingRequests.SLOT_BITS;
        OutstandingRequests outstanding = slots[indexOf(queueId, slots)];
        return outstanding != null && outstanding.queueId == queueId ? outstanding : null;
    }

    synchronized void close(OutstandingRequests outstanding) {
        @Nullable OutstandingRequests[] slots = table;
        slots[indexOf(outstanding.queueId, slots)] = null;
        table = slots;
        count--;
    }

    private static int indexOf(long queueId, @Nullable OutstandingRequests[] slots) {
        return (int) queueId & (slots.length - 1);
    }
}
