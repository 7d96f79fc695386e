package io.verbena.provider.roce;

import io.verbena.provider.soft.WorkerService;
import java.lang.foreign.MemorySegment;

/** The sending half of a queue pair, from RTS until a reset or an error. */
interface Requester {
    /** Sends up to one turn's worth of packets, and asks for another turn if more remain. Returns how many it sent. */
    int transmit();

    default void onResponse(PacketHeaders packet, MemorySegment payload) {}

    /** Returns the time until the next deadline, or {@link WorkerService#NEVER}. */
    default long runTimers(long now) {
        return WorkerService.NEVER;
    }

    /** Whether no request is in flight. */
    boolean isDrained();
}
