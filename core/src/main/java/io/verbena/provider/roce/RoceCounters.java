package io.verbena.provider.roce;

import io.verbena.provider.soft.DeviceCounters;
import java.util.concurrent.atomic.AtomicLong;

/** What a RoCE device counts. Only the engine writes, under its lock, so an increment needs no fence. */
final class RoceCounters {
    final AtomicLong sent;
    final AtomicLong received;
    final AtomicLong resent;
    final AtomicLong probes;
    final AtomicLong timeouts;
    final AtomicLong windowCuts;
    final AtomicLong sequenceNaks;
    final AtomicLong rnrNaks;
    final AtomicLong notifications;
    final AtomicLong duplicates;
    final AtomicLong unsent;
    final AtomicLong truncated;
    final AtomicLong corrupt;
    final AtomicLong unknown;
    final AtomicLong noQueuePair;
    final AtomicLong foreign;
    final AtomicLong stale;
    final AtomicLong outOfOrder;
    final AtomicLong withoutReceive;
    final AtomicLong forbidden;

    RoceCounters(DeviceCounters tally) {
        sent = tally.newCounter("packets.sent");
        received = tally.newCounter("packets.received");
        resent = tally.newCounter("packets.resent");
        duplicates = tally.newCounter("packets.duplicates");
        probes = tally.newCounter("requester.early_timeouts");
        timeouts = tally.newCounter("requester.timeouts");
        windowCuts = tally.newCounter("requester.window_cuts");
        notifications = tally.newCounter("requester.congestion_notifications");
        sequenceNaks = tally.newCounter("responder.sequence_naks");
        rnrNaks = tally.newCounter("responder.rnr_naks");
        unsent = tally.newCounter("dropped.unsent");
        truncated = tally.newCounter("dropped.bad_length");
        corrupt = tally.newCounter("dropped.bad_icrc");
        unknown = tally.newCounter("dropped.bad_header");
        noQueuePair = tally.newCounter("dropped.no_queue_pair");
        foreign = tally.newCounter("dropped.wrong_source");
        stale = tally.newCounter("dropped.stale");
        outOfOrder = tally.newCounter("dropped.out_of_order");
        withoutReceive = tally.newCounter("dropped.no_receive");
        forbidden = tally.newCounter("dropped.forbidden");
    }

    static void count(AtomicLong counter) {
        counter.setRelease(counter.getPlain() + 1);
    }
}
