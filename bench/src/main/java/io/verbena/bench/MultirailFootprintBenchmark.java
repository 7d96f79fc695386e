package io.verbena.bench;

import io.verbena.base.Counters;
import io.verbena.multirail.Channel;
import io.verbena.multirail.ChannelHandler;
import io.verbena.multirail.MultirailEndpoint;
import io.verbena.transport.Context;
import io.verbena.transport.ContextOptions;
import io.verbena.transport.Lease;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Prints the KiB that two multirail endpoints on {@code udp} hold while they move 256 MiB in messages of one size. The
 * figure is the peak of live heap plus mapped memory, less what the contexts and the user's buffers take.
 */
public final class MultirailFootprintBenchmark implements ChannelHandler {
    private static final long TOTAL_BYTES = 256 << 20;
    private static final int CHUNKS_PER_SAMPLE = 256;

    private long results;

    private MultirailFootprintBenchmark() {}

    public static void main(String[] arguments) throws IOException {
        long size = Long.parseLong(arguments[1]);
        ContextOptions options = ContextOptions.builder().device("udp").build();
        try (Context first = Context.open(options);
                Context second = Context.open(options);
                Lease message = first.lease(TOTAL_BYTES);
                Lease buffer = second.lease(TOTAL_BYTES)) {
            // Warm up first, so that loaded classes and compiled code are not counted as the transport's memory.
            for (int i = 0; i < 2; i++)
                new MultirailFootprintBenchmark().peakBytes(first, message, second, buffer, 1 << 20);
            long before = bytesInUse();
            System.out.println(
                    (new MultirailFootprintBenchmark().peakBytes(first, message, second, buffer, size) - before)
                            / 1024.0);
        }
    }

    private long peakBytes(Context first, Lease message, Context second, Lease buffer, long size) throws IOException {
        // The endpoints stay open until their contexts close. Otherwise the C library would reuse their memory for the
        // next endpoints, and hide that memory from the measurement.
        MultirailEndpoint near = MultirailEndpoint.open(first, this);
        MultirailEndpoint far = MultirailEndpoint.open(second, this);
        InetSocketAddress address = far.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        Channel there = near.connect(address.getHostString(), address.getPort());
        while (far.channels().isEmpty()) poll(near, far, there);
        Channel back = far.channels().getFirst();
        Counters counters = there.counters();
        long peak = 0;
        long sampleAt = 0;
        for (long offset = 0; offset < TOTAL_BYTES; offset += size) {
            back.tryReceive(0, buffer, offset, size);
            there.trySend(0, message, offset, size);
            for (long end = results + 2; results < end; poll(near, far, there)) {
                if (counters.get("chunks.sent") < sampleAt) continue;
                sampleAt += CHUNKS_PER_SAMPLE;
                peak = Math.max(peak, bytesInUse());
            }
        }
        there.close();
        while (!there.state().hasEnded() || !back.state().hasEnded()) poll(near, far, there);
        return peak;
    }

    private static void poll(MultirailEndpoint near, MultirailEndpoint far, Channel channel) {
        near.poll();
        far.poll();
        channel.failure().ifPresent(failure -> {
            throw failure;
        });
    }

    /** Counts the live heap, and writable mappings in full even if untouched, because a NIC would pin them. */
    private static long bytesInUse() throws IOException {
        System.gc();
        var heap = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage();
        long mapped = 0;
        for (String line : Files.readAllLines(Path.of("/proc/self/maps"))) {
            String[] fields = line.split("[- ]", 3);
            if (fields[2].startsWith("rw"))
                mapped += Long.parseUnsignedLong(fields[1], 16) - Long.parseUnsignedLong(fields[0], 16);
        }
        return mapped - heap.getCommitted() + heap.getUsed();
    }

    @Override
    public void onReceived(Channel channel, long id, long size) {
        results++;
    }

    @Override
    public void onSent(Channel channel, long id) {
        results++;
    }
}
