package io.verbena.provider.roce;

import io.verbena.provider.soft.WorkerService;
import java.lang.foreign.MemorySegment;

/** The receiving half of a queue pair, from RTR until a reset. */
interface Responder {
    void onRequest(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload);

    /** Sends the answers that are due, up to a turn's worth. Returns the packets. */
    default int transmit() {
        return 0;
    }

    /** Returns the time until the next deadline, or {@link WorkerService#NEVER}. */
    default long runTimers(long now) {
        return WorkerService.NEVER;
    }

    /** The pair is about to stop answering, so an acknowledgement must not be put off any longer. */
    default void flushAck() {}
}
