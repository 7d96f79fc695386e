package io.verbena.bench;

import static io.verbena.bench.LibC.call;
import static io.verbena.bench.LibC.check;
import static io.verbena.bench.LibC.function;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/**
 * Measures UDP to the {@link FarHost} with no protocol on top: two pinned threads busy-poll connected sockets. With {@code lat} it
 * prints half the round trip of 8 bytes, in microseconds. Otherwise it prints the GiB/s that arrive with segmentation
 * offload and receive offload.
 */
public final class BareUdpBenchmark {
    private static final MemorySegment SEND = function("send");
    private static final MemorySegment RECEIVE = function("recv");

    private static final int AF_INET = 2;
    private static final int NON_BLOCKING_DATAGRAMS = 0x802;
    private static final int SOL_SOCKET = 1;
    private static final int SO_RCVBUF = 8;
    private static final int UDP = 17;
    private static final int UDP_SEGMENT = 103;
    private static final int UDP_GRO = 104;
    /** The payload of a RoCE packet on the same path. */
    private static final int SEGMENT_BYTES = FarHost.isOtherHost() ? 1024 : 4096;

    private static final int BURST_BYTES = 60 << 10;

    private final int socket = check("socket", AF_INET, NON_BLOCKING_DATAGRAMS, 0, 0, 0);
    private final MemorySegment name = Arena.global().allocate(16, 4);
    private final long buffer = Arena.global().allocate(1 << 16, 64).address();

    private BareUdpBenchmark(InetAddress address) {
        name.set(JAVA_BYTE, 0, (byte) AF_INET);
        name.asSlice(4).copyFrom(MemorySegment.ofArray(address.getAddress()));
        check("bind", socket, name.address(), name.byteSize(), 0, 0);
        check(
                "getsockname",
                socket,
                name.address(),
                Arena.global().allocateFrom(JAVA_INT, 16).address(),
                0,
                0);
    }

    public static void main(String[] arguments) {
        var near = new BareUdpBenchmark(FarHost.nearAddress());
        BareUdpBenchmark far = FarHost.open(() -> new BareUdpBenchmark(FarHost.farAddress()));
        check("connect", near.socket, far.name.address(), far.name.byteSize(), 0, 0);
        check("connect", far.socket, near.name.address(), near.name.byteSize(), 0, 0);
        double seconds = Double.parseDouble(arguments[0]);
        System.out.println(arguments[1].equals("lat") ? latency(near, far, seconds) : bandwidth(near, far, seconds));
    }

    private static double latency(BareUdpBenchmark near, BareUdpBenchmark far, double seconds) {
        BenchmarkTimer.startPeerThread(() -> {
            while (true) far.send(far.receive());
        });
        double nanos = BenchmarkTimer.nanosPerOperation(seconds, 100, count -> {
            for (int i = 0; i < count; i++) {
                near.send(8);
                near.receive();
            }
        });
        return nanos / 2 / 1000;
    }

    private static double bandwidth(BareUdpBenchmark near, BareUdpBenchmark far, double seconds) {
        near.set(UDP, UDP_GRO, 1);
        near.set(SOL_SOCKET, SO_RCVBUF, 4 << 20);
        far.set(UDP, UDP_SEGMENT, SEGMENT_BYTES);
        BenchmarkTimer.startPeerThread(() -> {
            while (true) far.send(BURST_BYTES);
        });
        double nanos = BenchmarkTimer.nanosPerOperation(seconds, 100, count -> {
            for (long left = (long) count * BURST_BYTES; left > 0; ) left -= near.receive();
        });
        return BURST_BYTES / nanos * 1e9 / (1 << 30);
    }

    private void send(int bytes) {
        call(SEND, socket, buffer, bytes, 0, 0);
    }

    private int receive() {
        int bytes;
        do bytes = call(RECEIVE, socket, buffer, 1 << 16, 0, 0);
        while (bytes < 0);
        return bytes;
    }

    private void set(int level, int option, int value) {
        check(
                "setsockopt",
                socket,
                level,
                option,
                Arena.global().allocateFrom(JAVA_INT, value).address(),
                Integer.BYTES);
    }
}
