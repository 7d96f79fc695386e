package io.verbena.provider.roce;

import io.verbena.provider.soft.DeviceCounters;
import java.util.concurrent.atomic.AtomicLong;

/** The counters of a RoCE device. Only the engine writes them, under its lock, so an increment needs no fence. */
final class RoceCounters extends DeviceCounters {
    final AtomicLong sent = newCounter("packets.sent", "Packets sent");
    final AtomicLong received = newCounter("packets.received", "Packets received");
    final AtomicLong resent = newCounter("packets.resent", "Packets sent again");
    final AtomicLong duplicates = newCounter("packets.duplicates", "Request packets that came again");
    final AtomicLong fragmented = newCounter("packets.fragmented", "Packets sent in fragments");
    final AtomicLong mtuProbes = newCounter("path.mtu_probes", "Probes of a path's MTU");

    /** The IP MTU of the path whose MTU has changed last, or 0 if that path carries whole packets. */
    final AtomicLong narrowMtu = newLevel("path.narrow_mtu", "The MTU of the path that was last found narrow, or 0");

    final AtomicLong earlyTimeouts = newCounter("requester.early_timeouts", "Timeouts that used up no retry");
    final AtomicLong timeouts = newCounter("requester.timeouts", "Timeouts that used up a retry");
    final AtomicLong windowCuts = newCounter("requester.window_cuts", "Times that a send window was halved");
    final AtomicLong congestionNotifications =
            newCounter("requester.congestion_notifications", "Congestion notifications received");
    final AtomicLong sequenceNaks =
            newCounter("responder.sequence_naks", "Gaps in a packet sequence that were reported to the sender");
    final AtomicLong rnrNaks = newCounter("responder.rnr_naks", "Missing receives that were reported to the sender");
    final AtomicLong unsent = newCounter("dropped.unsent", "Packets that the socket would not take");
    final AtomicLong badLength = newCounter("dropped.bad_length", "Packets that were truncated");
    final AtomicLong badIcrc = newCounter("dropped.bad_icrc", "Packets with a wrong checksum");
    final AtomicLong badHeader = newCounter("dropped.bad_header", "Packets with an unknown header");
    final AtomicLong noQueuePair =
            newCounter("dropped.no_queue_pair", "Packets for a queue pair that is missing or not ready");
    final AtomicLong wrongSource =
            newCounter("dropped.wrong_source", "Packets from another address than the connection's peer");
    final AtomicLong stale = newCounter("dropped.stale", "Packets too old for the present state of their connection");
    final AtomicLong outOfOrder = newCounter("dropped.out_of_order", "Packets that came out of sequence");
    final AtomicLong noReceive = newCounter("dropped.no_receive", "UC and UD messages without a fitting receive");
    final AtomicLong forbidden = newCounter("dropped.forbidden", "UC and UD messages with a wrong key");

    static void count(AtomicLong counter) {
        counter.setRelease(counter.getPlain() + 1);
    }
}
