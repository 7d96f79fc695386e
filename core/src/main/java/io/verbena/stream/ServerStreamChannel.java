package io.verbena.stream;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.nio.channels.Channel;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;

/**
 * A port that takes Verbena, brpc and plain TCP clients. Handshakes go on whether or not a thread accepts. Thread-safe.
 */
public final class ServerStreamChannel implements Channel {
    /** With this many streams connected and not accepted, further clients wait in the system's backlog. */
    private static final int BACKLOG = 128;

    private final BlockingStreamEndpoint endpoint;
    private final BlockingWait accepting;
    private final StreamListener listener;
    private final Queue<StreamChannel> unaccepted = new ArrayDeque<>();
    private volatile boolean isOpen = true;

    /** Hold the driver's lock. */
    ServerStreamChannel(BlockingStreamEndpoint endpoint, StreamEndpoint polled, InetSocketAddress local)
            throws IOException {
        this.endpoint = endpoint;
        this.accepting = new BlockingWait(endpoint, "accept a client");
        this.listener = polled.listen(local, new ConnectHandler());
    }

    public InetSocketAddress address() {
        return listener.address();
    }

    /**
     * How long {@link #accept} waits before it throws {@link SocketTimeoutException}. By default, or with zero, it
     * waits until this channel is closed.
     */
    public void setAcceptTimeout(Duration timeout) {
        accepting.setTimeout(timeout);
    }

    /**
     * After {@link #close} this method returns the streams that had arrived whole, and then throws
     * {@link ClosedChannelException}.
     */
    public StreamChannel accept() throws IOException {
        List<StreamChannel> accepted = new ArrayList<>(1);
        accepting.retry(() -> {
            if (!unaccepted.isEmpty()) accepted.add(unaccepted.remove());
            else if (!isOpen) throw new ClosedChannelException();
            if (isOpen && unaccepted.size() < BACKLOG) listener.resume();
            if (!isOpen && unaccepted.isEmpty()) endpoint.listeners.remove(this);
            return accepted.size();
        });
        return accepted.getFirst();
    }

    @Override
    public boolean isOpen() {
        return isOpen && !endpoint.driver.hasEnded();
    }

    /**
     * Stops listening, wakes whoever waits here, and resets the streams that nobody has accepted. A client that had
     * sent all its bytes may count them as delivered, so {@link #accept} still yields such a stream to be read.
     */
    @Override
    public void close() {
        endpoint.driver.run(this::stopListening);
    }

    private void stopListening() {
        if (!isOpen) return;
        isOpen = false;
        listener.close();
        for (int left = unaccepted.size(); left > 0; left--) {
            StreamChannel channel = unaccepted.remove();
            if (channel.socket().resetUnaccepted()) unaccepted.add(channel);
        }
        if (unaccepted.isEmpty()) endpoint.listeners.remove(this);
        accepting.signal();
    }

    /** The endpoint is closing, so nobody can accept what is left. Hold the driver's lock. */
    void closeWithEndpoint(DeliveryFailures failures) {
        stopListening();
        for (StreamChannel channel : unaccepted) failures.add(StreamErrors.neverAccepted(channel.remoteAddress()));
        unaccepted.clear();
    }

    private final class ConnectHandler implements StreamHandler {
        @Override
        public void onConnected(StreamSocket socket) {
            var channel = new StreamChannel(endpoint);
            channel.setSocket(socket);
            socket.setHandler(channel.events);
            unaccepted.add(channel);
            if (unaccepted.size() >= BACKLOG) listener.pause();
            accepting.signal();
        }

        @Override
        public void onReadable(StreamSocket socket) {}
    }
}
