package io.verbena.verbs;

import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** The live ledgers of one device, found by tag. No identity is used twice, so a stale tag finds nothing. */
final class Ledgers {
    /** A ledger's place is the low bits of its identity. At most half of the places are taken. */
    private volatile @Nullable Ledger[] table = new Ledger[16];

    private long lastIdentity;
    private int count;

    Ledger.Ordered openOrdered(int depth) {
        return open(identity -> new Ledger.Ordered(identity, depth));
    }

    Ledger.Unordered openUnordered(int depth) {
        return open(identity -> new Ledger.Unordered(identity, depth));
    }

    private synchronized <T extends Ledger> T open(LongFunction<T> factory) {
        @Nullable Ledger[] places = ++count > table.length / 2 ? grown() : table;
        do lastIdentity++;
        while (places[placeOf(lastIdentity, places)] != null);
        T ledger = factory.apply(lastIdentity);
        places[placeOf(lastIdentity, places)] = ledger;
        table = places;
        return ledger;
    }

    private @Nullable Ledger[] grown() {
        @Nullable Ledger[] places = new Ledger[2 * table.length];
        for (Ledger ledger : table) {
            if (ledger != null) places[placeOf(ledger.identity, places)] = ledger;
        }
        return places;
    }

    @Nullable
    Ledger find(long tag) {
        @Nullable Ledger[] places = table;
        long identity = tag >>> Ledger.SLOT_BITS;
        Ledger ledger = places[placeOf(identity, places)];
        return ledger != null && ledger.identity == identity ? ledger : null;
    }

    synchronized void close(Ledger ledger) {
        @Nullable Ledger[] places = table;
        places[placeOf(ledger.identity, places)] = null;
        table = places;
        count--;
    }

    private static int placeOf(long identity, @Nullable Ledger[] places) {
        return (int) identity & (places.length - 1);
    }
}
