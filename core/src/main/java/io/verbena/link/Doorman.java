package io.verbena.link;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.RdmaException;
import io.verbena.site.Sockets;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** A TCP listener that answers handshakes, and turns away whoever is silent, foreign or lacks the secret. */
public final class Doorman implements AutoCloseable {
    /** Whom the doorman works for. */
    public interface Host {
        /** The terms for a caller whose hello was in order. It refuses by throwing {@link RdmaException}. */
        Terms termsFor(Sockets.Channel channel, Terms theirs);

        /** The channel is now the host's. */
        void onAdmitted(Sockets.Channel channel, Handshake handshake);

        void onTurnedAway();
    }

    private static final int MOST_VISITORS = 256;
    /** In a crowd, a visitor who has taken this long makes way for the next. */
    private static final long CROWDED_PATIENCE_NANOS = SECONDS.toNanos(1);

    private static final long RETRY_NANOS = MILLISECONDS.toNanos(10);

    private final Loop loop;
    private final Party self;
    private final Duration patience;
    private final Host host;
    private final Sockets.Listener listener;
    private final Loop.Timer retry;
    private final SequencedSet<Visitor> visitors = new LinkedHashSet<>();
    private boolean isClosed;

    public Doorman(Loop loop, Party self, InetSocketAddress address, Duration patience, Host host) {
        this.loop = loop;
        this.self = self;
        this.patience = patience;
        this.host = host;
        this.retry = loop.newTimer(this::acceptWaiting);
        Runnable signal = loop.newSignal(this::acceptWaiting);
        try {
            if (address.isUnresolved()) throw new UnknownHostException("the host is unknown");
            this.listener = self.world.sockets().listen(address, signal);
        } catch (IOException failure) {
            throw new RdmaException(
                    RdmaException.Kind.UNAVAILABLE,
                    "Cannot listen on %s port %d (%s). Use a free port on one of this host's addresses."
                            .formatted(address.getHostString(), address.getPort(), failure.getMessage()),
                    failure);
        }
        signal.run();
    }

    public InetSocketAddress address() {
        return listener.address();
    }

    private void acceptWaiting() {
        if (isClosed) return;
        try {
            for (int i = 0; i < MOST_VISITORS && makeRoom(); i++) {
                Sockets.Channel channel = listener.accept();
                if (channel == null) return;
                new Visitor(channel).proceed();
            }
        } catch (IOException failure) {
            System.getLogger(Doorman.class.getName()).log(Level.DEBUG, "Cannot accept; trying again", failure);
        }
        retry.start(RETRY_NANOS);
    }

    private boolean makeRoom() {
        if (visitors.size() < MOST_VISITORS) return true;
        if (loop.now() - visitors.getFirst().cameAt < CROWDED_PATIENCE_NANOS) return false;
        visitors.getFirst().turnAway();
        return true;
    }

    @Override
    public void close() {
        if (isClosed) return;
        isClosed = true;
        retry.stop();
        listener.close();
        List.copyOf(visitors).forEach(Visitor::turnAway);
    }

    private final class Visitor {
        final long cameAt = loop.now();
        private final Loop.Timer deadline = loop.newTimer(this::turnAway);
        private final Greeter greeter;
        private @Nullable Handshake handshake;
        private boolean isRefused;

        Visitor(Sockets.Channel channel) {
            greeter = new Greeter(self, channel);
            channel.onReady(loop.newSignal(this::proceed));
            deadline.start(patience);
            visitors.add(this);
        }

        void proceed() {
            try {
                while (visitors.contains(this) && greeter.flush()) {
                    if (isRefused) throw Greeter.foreign();
                    Greeting.Received received = greeter.receive();
                    if (received == null) return;
                    if (handshake == null) answer(received);
                    else admit(handshake, received);
                }
            } catch (IOException _) {
                turnAway();
            }
        }

        private void answer(Greeting.Received received) throws IOException {
            Greeting hello = received.greeting();
            if (hello.step() != Greeting.Step.HELLO) throw Greeter.foreign();
            Refusal refusal = self.objectionTo(received);
            try {
                if (refusal == null) {
                    handshake = Handshake.answer(self, hello, host.termsFor(greeter.channel, hello.terms()));
                    greeter.send(handshake.latest());
                    return;
                }
            } catch (RdmaException failure) {
                refusal = new Refusal(Refusal.Scope.PEER, failure.getMessage());
            }
            greeter.send(self.refuse(hello, refusal));
            isRefused = true;
        }

        private void admit(Handshake begun, Greeting.Received received) throws IOException {
            if (begun.on(received) != Handshake.Event.CONFIRMED) throw Greeter.foreign();
            leave();
            host.onAdmitted(greeter.channel, begun);
        }

        void turnAway() {
            leave();
            greeter.channel.close();
            host.onTurnedAway();
        }

        private void leave() {
            deadline.stop();
            visitors.remove(this);
        }
    }
}
