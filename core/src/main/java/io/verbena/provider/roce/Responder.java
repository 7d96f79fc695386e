package io.verbena.provider.roce;

import io.verbena.provider.soft.WorkerService;
import java.lang.foreign.MemorySegment;

/** The receiving half of a queue pair, from RTR until a reset. */
interface Responder {
    void onRequest(PacketHeaders packet, IpUdpHeader ipHeader, MemorySegment payload);

    /** Sends up to one turn's worth of the responses that are due. Returns the number of packets sent. */
    default int transmit() {
        return 0;
    }

    /** Returns the time until the next deadline, or {@link WorkerService#NEVER}. */
    default long runTimers(long now) {
        return WorkerService.NEVER;
    }

    /** Sends a delayed acknowledgement now, because the queue pair is about to stop responding. */
    default void flushAck() {}
}
