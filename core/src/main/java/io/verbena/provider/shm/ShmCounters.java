package io.verbena.provider.shm;

import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.soft.DeviceCounters;
import io.verbena.provider.spi.SystemErrors;
import java.lang.System.Logger.Level;
import java.util.concurrent.atomic.AtomicLong;

/** What the device counts. None of it happens on the way of an ordinary request. */
final class ShmCounters {
    final AtomicLong wakeUpsSent;
    final AtomicLong peersLost;
    final AtomicLong peersRefused;
    final AtomicLong filesMapped;
    final AtomicLong borrowed;
    final AtomicLong malformed;
    final AtomicLong withoutReceive;
    final AtomicLong forbidden;
    final AtomicLong undeliverable;

    private final AtomicLong shortages;

    ShmCounters(DeviceCounters tally) {
        wakeUpsSent = tally.newCounter("peers.wake_ups_sent");
        peersLost = tally.newCounter("peers.links_ended");
        peersRefused = tally.newCounter("peers.links_refused");
        filesMapped = tally.newCounter("peers.regions_mapped");
        borrowed = tally.newCounter("peers.bytes_borrowed");
        malformed = tally.newCounter("dropped.malformed");
        withoutReceive = tally.newCounter("dropped.no_receive");
        forbidden = tally.newCounter("dropped.forbidden");
        undeliverable = tally.newCounter("dropped.undeliverable");
        shortages = tally.newCounter("resource_shortages");
    }

    /** For a failure that no caller is there to hear of. Logs the first, and then ever fewer. */
    void reportShortage(String action, SystemCallException failure) {
        if (Long.bitCount(shortages.incrementAndGet()) != 1) return;
        String message = SystemErrors.explain(action + " on shm", failure).getMessage();
        System.getLogger(ShmDevice.class.getName()).log(Level.WARNING, message);
    }
}
