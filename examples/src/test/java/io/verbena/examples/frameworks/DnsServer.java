package io.verbena.examples.frameworks;

import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.StringJoiner;

/** A DNS server (RFC 1035) on port 53 of loopback that knows one name. */
final class DnsServer implements AutoCloseable {
    static final String NAME = "service.verbena.test";

    /** No other name leads to this address. */
    static final String ADDRESS = "127.0.0.7";

    private static final int HEADER_BYTES = 12;
    private static final int TYPE_A = 1;
    private static final int CLASS_IN = 1;
    private static final int ANSWER_FLAGS = 0x8580;
    private static final int NO_SUCH_NAME = 3;
    private static final int POINTER_TO_QUESTION = 0xC000 | HEADER_BYTES;

    private final DatagramSocket socket = new DatagramSocket(53, InetAddress.ofLiteral("127.0.0.1"));
    private final Runnable onAsked;

    /** The action runs before each answer that gives the address. */
    DnsServer(Runnable onAsked) throws IOException {
        this.onAsked = onAsked;
        Thread.ofPlatform().daemon().start(this::serve);
    }

    private void serve() {
        try {
            while (true) {
                var query = new DatagramPacket(new byte[512], 512);
                socket.receive(query);
                var answer = new byte[512];
                int length = answer(query.getData(), ByteBuffer.wrap(answer)).position();
                socket.send(new DatagramPacket(answer, length, query.getSocketAddress()));
            }
        } catch (IOException _) {
            // The server has been closed.
        }
    }

    private ByteBuffer answer(byte[] query, ByteBuffer answer) {
        var name = new StringJoiner(".");
        int end = HEADER_BYTES;
        for (; query[end] != 0; end += 1 + query[end])
            name.add(new String(query, end + 1, query[end], StandardCharsets.US_ASCII));
        boolean isKnown = name.toString().equalsIgnoreCase(NAME);
        boolean hasRecord = isKnown && ByteBuffer.wrap(query).getShort(end + 1) == TYPE_A;
        int questionBytes = end + 1 + 2 * Short.BYTES - HEADER_BYTES;

        answer.put(query, 0, Short.BYTES);
        putShorts(answer, ANSWER_FLAGS | (isKnown ? 0 : NO_SUCH_NAME), 1, hasRecord ? 1 : 0, 0, 0);
        answer.put(query, HEADER_BYTES, questionBytes);
        if (!hasRecord) return answer;
        onAsked.run();
        putShorts(answer, POINTER_TO_QUESTION, TYPE_A, CLASS_IN);
        return answer.putInt(/* seconds to live */ 60)
                .putShort((short) Integer.BYTES)
                .put(InetAddress.ofLiteral(ADDRESS).getAddress());
    }

    private static void putShorts(ByteBuffer target, int... values) {
        for (int value : values) target.putShort((short) value);
    }

    @Override
    public void close() {
        socket.close();
    }
}
