package io.verbena.provider.shm;

import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.soft.DeviceCounters;
import io.verbena.provider.spi.SystemErrors;
import java.lang.System.Logger.Level;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of an {@code shm} device. The fast paths update none of them. */
final class ShmCounters {
    final AtomicLong wakeUpsSent;
    final AtomicLong linksEnded;
    final AtomicLong linksRefused;
    final AtomicLong filesMapped;
    final AtomicLong bytesByReference;
    final AtomicLong malformed;
    final AtomicLong noReceive;
    final AtomicLong forbidden;
    final AtomicLong undeliverable;

    private final AtomicLong shortages;

    ShmCounters(DeviceCounters counterRegistry) {
        wakeUpsSent = counterRegistry.newCounter("peers.wake_ups_sent");
        linksEnded = counterRegistry.newCounter("peers.links_ended");
        linksRefused = counterRegistry.newCounter("peers.links_refused");
        filesMapped = counterRegistry.newCounter("peers.regions_mapped");
        bytesByReference = counterRegistry.newCounter("peers.bytes_borrowed");
        malformed = counterRegistry.newCounter("dropped.malformed");
        noReceive = counterRegistry.newCounter("dropped.no_receive");
        forbidden = counterRegistry.newCounter("dropped.forbidden");
        undeliverable = counterRegistry.newCounter("dropped.undeliverable");
        shortages = counterRegistry.newCounter("resource_shortages");
    }

    /** Reports a failure that has no caller to throw to. To limit the log, only the 1st, 2nd, 4th, 8th... is logged. */
    void reportShortage(String action, SystemCallException failure) {
        if (Long.bitCount(shortages.incrementAndGet()) != 1) return;
        String message = SystemErrors.explain(action + " on shm", failure).getMessage();
        System.getLogger(ShmDevice.class.getName()).log(Level.WARNING, message);
    }
}
