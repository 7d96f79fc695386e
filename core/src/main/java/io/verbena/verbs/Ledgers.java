package io.verbena.verbs;

import io.verbena.spi.LongMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The live ledgers of one device, found by tag. No identity is used twice, so a stale tag finds nothing. */
final class Ledgers {
    private final LongMap<Ledger> live = new LongMap<>();
    private final AtomicLong lastIdentity = new AtomicLong();

    Ledger.Ordered openOrdered(int depth) {
        return enter(new Ledger.Ordered(lastIdentity.incrementAndGet(), depth));
    }

    Ledger.Unordered openUnordered(int depth) {
        return enter(new Ledger.Unordered(lastIdentity.incrementAndGet(), depth));
    }

    private <T extends Ledger> T enter(T ledger) {
        live.add(ledger.identity, ledger);
        return ledger;
    }

    @Nullable
    Ledger find(long tag) {
        return live.get(tag >>> Ledger.SLOT_BITS);
    }

    void close(Ledger ledger) {
        live.remove(ledger.identity);
    }
}
