package io.verbena.internal.connection;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;

/** Asks another host's {@link DiscoveryResponder} about one TCP listener. It never blocks, and its user keeps the time. */
public final class DiscoveryQuery implements AutoCloseable {
    /** The result of {@link #poll} while the host has not answered. */
    public static final int UNANSWERED = -1;

    /** The result of {@link #poll} if the host has no such listener. */
    public static final int NO_LISTENER = DiscoveryMessage.NO_LISTENER;

    /** Says what a silent host may lack. */
    public static final String SILENCE = "the server's host did not answer on UDP port " + DiscoveryMessage.UDP_PORT;

    private final DatagramChannel socket = DatagramChannel.open();
    private final DiscoveryMessage question;

    public DiscoveryQuery(ListenerKind kind, InetSocketAddress server, long nonce) throws IOException {
        this.question = new DiscoveryMessage(false, kind, nonce, server, 0);
        try {
            // Only a connected socket hears of the ICMP error with which a host without Verbena answers at once.
            socket.configureBlocking(false);
            socket.connect(new InetSocketAddress(server.getAddress(), DiscoveryMessage.UDP_PORT));
        } catch (IOException failure) {
            close();
            throw failure;
        }
    }

    /** Sends the question, or sends it again. Throws if the host has refused an earlier one. */
    public void send() throws IOException {
        socket.write(question.encode());
    }

    /**
     * Returns the port that takes the listener's streams, {@link #NO_LISTENER} or {@link #UNANSWERED}. Throws if the
     * host has refused the question.
     */
    public int poll() throws IOException {
        ByteBuffer datagram = ByteBuffer.allocate(DiscoveryMessage.BYTES);
        socket.read(datagram);
        DiscoveryMessage answer = DiscoveryMessage.decode(datagram.flip());
        return answer != null && answer.isAnswer() && answer.nonce() == question.nonce() ? answer.port() : UNANSWERED;
    }

    @Override
    public void close() {
        try {
            socket.close();
        } catch (IOException _) {
            // The descriptor is gone all the same.
        }
    }
}
