package io.verbena.messaging;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.link.Insides;
import io.verbena.link.Loop;
import io.verbena.site.Site;
import io.verbena.transport.Context;
import java.lang.foreign.MemorySegment;
import java.util.function.Predicate;
import java.util.zip.CRC32C;

/** What all of an endpoint's sessions share. */
final class Hub {
    final Site site;
    final Loop loop;
    final EndpointOptions options;
    final long peerTimeoutNanos;
    final Callbacks callbacks;
    final Agenda agenda;
    /** Whether the endpoint is the inside of a {@link BlockingEndpoint}. */
    final boolean isBlocking;

    final Message message;
    final Spares<Parcel> parcels;
    final Spares<Outbox.Mark> marks = new Spares<>(Outbox.Mark::new, Wire.MOST_RECORDS);
    final Spares<Arrival> spareArrivals = new Spares<>(Arrival::new, Wire.MOST_RECORDS);
    final Spares<Transfer> transfers = new Spares<>(Transfer::new, Wire.MOST_RECORDS);
    /** For the send methods that take one buffer. */
    final Draft draft = new Draft();

    /** Counts the polls. */
    int turn;
    /** Once it is false, every message but a reply is refused. */
    boolean isAccepting = true;
    /** Whether anybody still waits for a large reply that has been announced. One that nobody does is skipped. */
    Predicate<Message> isAwaitedReply = _ -> true;

    private final CRC32C crc = new CRC32C();
    private final byte[] crcInput = new byte[4096];

    Hub(Context context, EndpointOptions options, EndpointHandler handler, boolean isBlocking) {
        this.isBlocking = isBlocking;
        this.site = Insides.site(context);
        this.peerTimeoutNanos = context.options().peerTimeout().toNanos();
        this.loop = new Loop(site.world);
        this.options = options;
        this.callbacks = new Callbacks(handler, isBlocking);
        this.agenda = new Agenda(loop);
        this.message = new Message(site);
        this.parcels = new Spares<>(Parcel::new, Math.max(1024, options.queueDepth()));
    }

    /** Whether less than that many quarters of the pool's share for outgoing copies are in use. */
    boolean isStagingBelowQuarters(int quarters) {
        return site.staging.leasedBytes() < site.staging.capacity() / 4 * quarters;
    }

    /** Checks the record at {@code at}, which has its bytes in its body. */
    boolean isIntact(long header, MemorySegment memory, long at) {
        return isIntact(header, memory, at + Wire.bodyOffset(Wire.flags(header)), Wire.bodyBytes(header));
    }

    /** Whether the bytes have the record's checksum, if the record has one. */
    boolean isIntact(long header, MemorySegment memory, long offset, int bytes) {
        return (Wire.flags(header) & Wire.HAS_CHECKSUM) == 0
                || checksum(memory, offset, bytes) == Wire.checksum(header);
    }

    /** By way of an array, because a buffer for each message would be garbage. */
    int checksum(MemorySegment memory, long offset, int bytes) {
        crc.reset();
        for (int done = 0; done < bytes; done += crcInput.length) {
            int length = Math.min(bytes - done, crcInput.length);
            MemorySegment.copy(memory, JAVA_BYTE, offset + done, crcInput, 0, length);
            crc.update(crcInput, 0, length);
        }
        return (int) crc.getValue();
    }
}
