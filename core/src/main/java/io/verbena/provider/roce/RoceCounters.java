package io.verbena.provider.roce;

import io.verbena.provider.soft.DeviceCounters;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of a RoCE device. Only the engine writes them, under its lock, so an increment needs no fence. */
final class RoceCounters extends DeviceCounters {
    final AtomicLong sent = newCounter("packets.sent");
    final AtomicLong received = newCounter("packets.received");
    final AtomicLong resent = newCounter("packets.resent");
    final AtomicLong duplicates = newCounter("packets.duplicates");
    final AtomicLong fragmented = newCounter("packets.fragmented");
    final AtomicLong mtuProbes = newCounter("path.mtu_probes");

    /** The IP MTU of the path whose MTU has changed last, or 0 if that path carries whole packets. */
    final AtomicLong narrowMtu = newLevel("path.narrow_mtu");

    final AtomicLong earlyTimeouts = newCounter("requester.early_timeouts");
    final AtomicLong timeouts = newCounter("requester.timeouts");
    final AtomicLong windowCuts = newCounter("requester.window_cuts");
    final AtomicLong congestionNotifications = newCounter("requester.congestion_notifications");
    final AtomicLong sequenceNaks = newCounter("responder.sequence_naks");
    final AtomicLong rnrNaks = newCounter("responder.rnr_naks");
    final AtomicLong unsent = newCounter("dropped.unsent");
    final AtomicLong badLength = newCounter("dropped.bad_length");
    final AtomicLong badIcrc = newCounter("dropped.bad_icrc");
    final AtomicLong badHeader = newCounter("dropped.bad_header");
    final AtomicLong noQueuePair = newCounter("dropped.no_queue_pair");
    final AtomicLong wrongSource = newCounter("dropped.wrong_source");
    final AtomicLong stale = newCounter("dropped.stale");
    final AtomicLong outOfOrder = newCounter("dropped.out_of_order");
    final AtomicLong noReceive = newCounter("dropped.no_receive");
    final AtomicLong forbidden = newCounter("dropped.forbidden");

    static void count(AtomicLong counter) {
        counter.setRelease(counter.getPlain() + 1);
    }
}
