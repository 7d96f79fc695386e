package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Platform;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** The calling end of a handshake over TCP. It tries each of a host's addresses, and ends exactly once. */
public final class HandshakeDialer {
    /** How it ends. */
    public interface Outcome {
        /** The channel is now the receiver's. */
        void onAdmitted(Sockets.Channel channel, Handshake handshake);

        void onFailed(RdmaException failure);
    }

    private final LocalIdentity self;
    private final String target;
    private final int port;
    private final Queue<InetAddress> addresses;

    private final Duration timeout;
    private final Outcome outcome;
    private final Runnable signal;
    private final EventLoop.Timer deadline;
    private final long nanosPerAddress;
    private final Handshake handshake;
    private @Nullable HandshakeReader greeter;
    private boolean isConnected;
    private boolean isConfirmed;

    /** A host as its user named it, with what the name came to. */
    public record Target(String host, List<InetAddress> addresses, int port) {
        /** May block, while the name is looked up. */
        public static Target resolve(Platform platform, String host, int port) {
            OptionChecks.check("A port", port, 0, 0xFFFF);
            try {
                return new Target(host, platform.sockets().resolve(host), port);
            } catch (UnknownHostException failure) {
                throw new RdmaException(
                        RdmaException.Kind.UNAVAILABLE,
                        "The host '" + host + "' is unknown. Check its name, or give its address.",
                        failure);
            }
        }

        @Override
        public String toString() {
            return (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host) + ":" + port;
        }
    }

    public HandshakeDialer(
            EventLoop loop,
            LocalIdentity self,
            Target target,
            HandshakeFields terms,
            Duration timeout,
            Outcome outcome) {
        this.self = self;
        this.target = target.toString();
        this.port = target.port;
        this.addresses = new ArrayDeque<>(target.addresses);

        this.timeout = timeout;
        this.outcome = outcome;
        this.signal = loop.newSignal(this::proceed);
        this.deadline = loop.newTimer(this::onDeadline);
        this.nanosPerAddress = timeout.toNanos() / addresses.size();
        this.handshake = Handshake.call(self, HandshakeMessage.NOBODY, terms);
        deadline.start(nanosPerAddress);
        signal.run();
    }

    private void proceed() {
        if (!deadline.isRunning()) return;
        try {
            if (greeter == null) greeter = open();
            if (!isConnected && !greeter.courier.channel.finishConnecting()) return;
            if (!isConnected) deadline.start(nanosPerAddress * (1 + addresses.size()));
            isConnected = true;
            converse(greeter);
        } catch (IOException failure) {
            if (tryNextAddress()) return;
            fail(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot connect to %s (%s). %s".formatted(target, failure.getMessage(), remedyFor(failure)));
        }
    }

    /** For a TCP connection that could not be made. The JDK gives the system's error only as text. */
    public static String remedyFor(IOException failure) {
        return String.valueOf(failure.getMessage()).contains("Too many open files")
                ? "Close some, or raise `ulimit -n`."
                : "Start the listener first, and check the address and any firewall.";
    }

    private HandshakeReader open() throws IOException {
        var opened = new HandshakeReader(
                self,
                new HandshakeIo(self.platform.sockets().connect(new InetSocketAddress(addresses.remove(), port))));
        opened.courier.channel.onReady(signal);
        opened.courier.send(handshake.latest());
        return opened;
    }

    private void converse(HandshakeReader line) throws IOException {
        if (!line.courier.flush()) return;
        if (isConfirmed) {
            deadline.stop();
            greeter = null;
            outcome.onAdmitted(line.courier.channel, handshake);
            return;
        }
        HandshakeMessage.Received answer = line.receive();
        if (answer == null) return;
        switch (handshake.on(answer)) {
            case ACKNOWLEDGED -> {
                handshake.confirm(HandshakeFields.NONE);
                isConfirmed = true;
                line.courier.send(handshake.latest());
                converse(line);
            }
            case REFUSED ->
                fail(
                        RdmaException.Kind.REFUSED,
                        "%s refuses: %s.".formatted(target, handshake.refusal().reason()));
            default -> throw HandshakeReader.foreign();
        }
    }

    private void onDeadline() {
        if (tryNextAddress()) return;
        fail(
                RdmaException.Kind.TIMED_OUT,
                "%s did not answer within %s. Check that it runs and polls, and any firewall."
                        .formatted(target, OptionChecks.time(timeout)));
    }

    private boolean tryNextAddress() {
        if (isConnected || addresses.isEmpty()) return false;
        cancel();
        deadline.start(nanosPerAddress);
        signal.run();
        return true;
    }

    private void fail(RdmaException.Kind kind, String message) {
        cancel();
        outcome.onFailed(new RdmaException(kind, message));
    }

    public boolean isOver() {
        return !deadline.isRunning();
    }

    /** Ends it with no outcome. */
    public void cancel() {
        deadline.stop();
        if (greeter != null) greeter.courier.channel.close();
        greeter = null;
    }
}
