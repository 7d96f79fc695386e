package io.verbena.provider.shm;

import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.soft.DeviceCounters;
import io.verbena.provider.spi.SystemErrors;
import java.lang.System.Logger.Level;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of an {@code shm} device. The fast paths update none of them. */
final class ShmCounters extends DeviceCounters {
    final AtomicLong wakeUpsSent = newCounter("peers.wake_ups_sent");
    final AtomicLong linksEnded = newCounter("peers.links_ended");
    final AtomicLong linksRefused = newCounter("peers.links_refused");
    final AtomicLong filesMapped = newCounter("peers.regions_mapped");
    final AtomicLong bytesByReference = newCounter("peers.bytes_borrowed");
    final AtomicLong malformed = newCounter("dropped.malformed");
    final AtomicLong noReceive = newCounter("dropped.no_receive");
    final AtomicLong forbidden = newCounter("dropped.forbidden");
    final AtomicLong undeliverable = newCounter("dropped.undeliverable");
    private final AtomicLong shortages = newCounter("resource_shortages");

    /** Reports a failure that has no caller to throw to. To limit the log, only the 1st, 2nd, 4th, 8th... is logged. */
    void reportShortage(String action, SystemCallException failure) {
        if (Long.bitCount(shortages.incrementAndGet()) != 1) return;
        String message = SystemErrors.explain(action + " on shm", failure).getMessage();
        System.getLogger(ShmDevice.class.getName()).log(Level.WARNING, message);
    }
}
