package io.verbena.provider.shm;

import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.soft.DeviceCounters;
import io.verbena.provider.spi.SystemErrors;
import java.lang.System.Logger.Level;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of an {@code shm} device. The fast paths update none of them. */
final class ShmCounters extends DeviceCounters {
    final AtomicLong wakeUpsSent = newCounter("peers.wake_ups_sent", "System calls made to wake a peer");
    final AtomicLong linksEnded = newCounter("peers.links_ended", "Sockets to peers that have ended");
    final AtomicLong linksRefused =
            newCounter("peers.links_refused", "Sockets refused because the peer is another user");
    final AtomicLong filesMapped = newCounter("peers.regions_mapped", "Memory files of peers that were mapped");
    final AtomicLong bytesByReference =
            newCounter("peers.bytes_borrowed", "Bytes of SENDs that were received by reference");
    final AtomicLong malformed = newCounter("dropped.malformed", "Records and messages that broke the protocol");
    final AtomicLong noReceive = newCounter("dropped.no_receive", "UC and UD messages without a fitting receive");
    final AtomicLong forbidden = newCounter("dropped.forbidden", "UC and UD messages with a wrong key");
    final AtomicLong undeliverable = newCounter(
            "dropped.undeliverable", "Messages and connections for a queue pair that is missing, not ready or stalled");
    private final AtomicLong shortages =
            newCounter("resource_shortages", "Failures of the service thread for want of descriptors or memory");

    /** Reports a failure that has no caller to throw to. To limit the log, only the 1st, 2nd, 4th, 8th... is logged. */
    void reportShortage(String action, SystemCallException failure) {
        if (Long.bitCount(shortages.incrementAndGet()) != 1) return;
        String message = SystemErrors.explain(action + " on shm", failure).getMessage();
        System.getLogger(ShmDevice.class.getName()).log(Level.WARNING, message);
    }
}
