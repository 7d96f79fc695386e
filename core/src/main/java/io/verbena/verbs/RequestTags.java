package io.verbena.verbs;

import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** The live ledgers of one device, found by tag. No identity is used twice, so a stale tag finds nothing. */
final class RequestTags {
    /** A ledger's place is the low bits of its identity. At most half of the places are taken. */
    private volatile @Nullable OutstandingRequests[] table = new OutstandingRequests[16];

    private long lastIdentity;
    private int count;

    OutstandingRequests.Ordered openOrdered(int depth) {
        return open(identity -> new OutstandingRequests.Ordered(identity, depth));
    }

    OutstandingRequests.Unordered openUnordered(int depth) {
        return open(identity -> new OutstandingRequests.Unordered(identity, depth));
    }

    private synchronized <T extends OutstandingRequests> T open(LongFunction<T> factory) {
        @Nullable OutstandingRequests[] places = ++count > table.length / 2 ? grown() : table;
        do lastIdentity++;
        while (places[placeOf(lastIdentity, places)] != null);
        T ledger = factory.apply(lastIdentity);
        places[placeOf(lastIdentity, places)] = ledger;
        table = places;
        return ledger;
    }

    private @Nullable OutstandingRequests[] grown() {
        @Nullable OutstandingRequests[] places = new OutstandingRequests[2 * table.length];
        for (OutstandingRequests ledger : table) {
            if (ledger != null) places[placeOf(ledger.identity, places)] = ledger;
        }
        return places;
    }

    @Nullable
    OutstandingRequests find(long tag) {
        @Nullable OutstandingRequests[] places = table;
        long identity = tag >>> OutstandingRequests.SLOT_BITS;
        OutstandingRequests ledger = places[placeOf(identity, places)];
        return ledger != null && ledger.identity == identity ? ledger : null;
    }

    synchronized void close(OutstandingRequests ledger) {
        @Nullable OutstandingRequests[] places = table;
        places[placeOf(ledger.identity, places)] = null;
        table = places;
        count--;
    }

    private static int placeOf(long identity, @Nullable OutstandingRequests[] places) {
        return (int) identity & (places.length - 1);
    }
}
