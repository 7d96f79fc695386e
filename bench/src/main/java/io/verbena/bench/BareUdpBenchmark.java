package io.verbena.bench;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/**
 * Measures UDP on loopback with no protocol on top: two pinned threads busy-poll connected sockets. With {@code lat} it
 * prints half the round trip of 8 bytes, in microseconds. Otherwise it prints the GiB/s that arrive with segmentation
 * offload and receive offload.
 */
public final class BareUdpBenchmark {
    private static final MethodHandle CALL = Linker.nativeLinker()
            .downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));
    private static final MemorySegment SEND = function("send");
    private static final MemorySegment RECEIVE = function("recv");

    private static final int AF_INET = 2;
    private static final int NON_BLOCKING_DATAGRAMS = 0x802;
    private static final int SOL_SOCKET = 1;
    private static final int SO_RCVBUF = 8;
    private static final int UDP = 17;
    private static final int UDP_SEGMENT = 103;
    private static final int UDP_GRO = 104;
    private static final int SEGMENT_BYTES = 4096;
    private static final int BURST_BYTES = 15 * SEGMENT_BYTES;

    private final int socket = check("socket", AF_INET, NON_BLOCKING_DATAGRAMS, 0, 0, 0);
    private final MemorySegment name =
            Arena.global().allocateFrom(JAVA_BYTE, new byte[] {AF_INET, 0, 0, 0, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0});
    private final long buffer = Arena.global().allocate(1 << 16, 64).address();

    private BareUdpBenchmark() {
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
        var near = new BareUdpBenchmark();
        var far = new BareUdpBenchmark();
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

    private static MemorySegment function(String name) {
        return Linker.nativeLinker().defaultLookup().findOrThrow(name);
    }

    private static int check(String name, long a, long b, long c, long d, long e) {
        int result = call(function(name), a, b, c, d, e);
        if (result < 0) throw new IllegalStateException(name + " failed.");
        return result;
    }

    private static int call(MemorySegment function, long a, long b, long c, long d, long e) {
        try {
            return (int) CALL.invokeExact(function, a, b, c, d, e);
        } catch (Throwable failure) {
            throw new IllegalStateException(failure);
        }
    }
}
