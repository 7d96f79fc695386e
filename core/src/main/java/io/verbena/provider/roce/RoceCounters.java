package io.verbena.provider.roce;

import io.verbena.provider.soft.DeviceCounters;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of a RoCE device. Only the engine writes them, under its lock, so an increment needs no fence. */
final class RoceCounters {
    final AtomicLong sent;
    final AtomicLong received;
    final AtomicLong resent;
    final AtomicLong earlyTimeouts;
    final AtomicLong timeouts;
    final AtomicLong windowCuts;
    final AtomicLong sequenceNaks;
    final AtomicLong rnrNaks;
    final AtomicLong congestionNotifications;
    final AtomicLong duplicates;
    final AtomicLong unsent;
    final AtomicLong badLength;
    final AtomicLong badIcrc;
    final AtomicLong badHeader;
    final AtomicLong noQueuePair;
    final AtomicLong wrongSource;
    final AtomicLong stale;
    final AtomicLong outOfOrder;
    final AtomicLong noReceive;
    final AtomicLong forbidden;

    RoceCounters(DeviceCounters counterRegistry) {
        sent = counterRegistry.newCounter("packets.sent");
        received = counterRegistry.newCounter("packets.received");
        resent = counterRegistry.newCounter("packets.resent");
        duplicates = counterRegistry.newCounter("packets.duplicates");
        earlyTimeouts = counterRegistry.newCounter("requester.early_timeouts");
        timeouts = counterRegistry.newCounter("requester.timeouts");
        windowCuts = counterRegistry.newCounter("requester.window_cuts");
        congestionNotifications = counterRegistry.newCounter("requester.congestion_notifications");
        sequenceNaks = counterRegistry.newCounter("responder.sequence_naks");
        rnrNaks = counterRegistry.newCounter("responder.rnr_naks");
        unsent = counterRegistry.newCounter("dropped.unsent");
        badLength = counterRegistry.newCounter("dropped.bad_length");
        badIcrc = counterRegistry.newCounter("dropped.bad_icrc");
        badHeader = counterRegistry.newCounter("dropped.bad_header");
        noQueuePair = counterRegistry.newCounter("dropped.no_queue_pair");
        wrongSource = counterRegistry.newCounter("dropped.wrong_source");
        stale = counterRegistry.newCounter("dropped.stale");
        outOfOrder = counterRegistry.newCounter("dropped.out_of_order");
        noReceive = counterRegistry.newCounter("dropped.no_receive");
        forbidden = counterRegistry.newCounter("dropped.forbidden");
    }

    static void count(AtomicLong counter) {
        counter.setRelease(counter.getPlain() + 1);
    }
}
