package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** A TCP listener that answers handshakes, and turns away whoever is silent, foreign or lacks the secret. */
public final class HandshakeAcceptor implements AutoCloseable {
    /** Whom the doorman works for. */
    public interface Host {
        /** The terms for a caller whose hello was in order. It refuses by throwing {@link RdmaException}. */
        HandshakeFields termsFor(Sockets.Channel channel, HandshakeFields theirs);

        /** The channel is now the host's. */
        void onAdmitted(Sockets.Channel channel, Handshake handshake);

        void onTurnedAway();
    }

    private final EventLoop loop;
    private final LocalIdentity self;
    private final Duration patience;
    private final Host host;
    private final TcpAcceptor lobby;

    public HandshakeAcceptor(
            EventLoop loop, LocalIdentity self, InetSocketAddress address, Duration patience, Host host) {
        this.loop = loop;
        this.self = self;
        this.patience = patience;
        this.host = host;
        this.lobby = new TcpAcceptor(loop, self.platform.sockets(), address, channel -> new Visitor(channel).proceed());
    }

    public InetSocketAddress address() {
        return lobby.address();
    }

    /** Accepts again after a failure in the loop, which may have struck before the listener was watched anew. */
    public void resumeAccepting() {
        lobby.setPaused(true);
        lobby.setPaused(false);
    }

    @Override
    public void close() {
        lobby.close();
    }

    private final class Visitor implements TcpAcceptor.Guest {
        private final EventLoop.Timer deadline = loop.newTimer(this::turnAway);
        private final HandshakeReader greeter;
        private @Nullable Handshake handshake;
        private boolean isRefused;

        Visitor(Sockets.Channel channel) {
            greeter = new HandshakeReader(self, new HandshakeIo(channel));
            channel.onReady(loop.newSignal(this::proceed));
            deadline.start(patience);
            lobby.enter(this);
        }

        void proceed() {
            try {
                while (lobby.holds(this) && greeter.courier.flush()) {
                    if (isRefused) throw HandshakeReader.foreign();
                    HandshakeMessage.Received received = greeter.receive();
                    if (received == null) return;
                    if (handshake == null) answer(received);
                    else admit(handshake, received);
                }
            } catch (IOException _) {
                turnAway();
            }
        }

        private void answer(HandshakeMessage.Received received) throws IOException {
            HandshakeMessage hello = received.greeting();
            if (hello.step() != HandshakeMessage.Step.HELLO) throw HandshakeReader.foreign();
            Refusal refusal = self.objectionTo(received);
            try {
                if (refusal == null) {
                    handshake = Handshake.answer(self, hello, host.termsFor(greeter.courier.channel, hello.terms()));
                    greeter.courier.send(handshake.latest());
                    return;
                }
            } catch (RdmaException failure) {
                refusal = new Refusal(Refusal.Scope.PEER, failure.getMessage());
            }
            greeter.courier.send(self.refuse(hello, refusal));
            isRefused = true;
        }

        private void admit(Handshake begun, HandshakeMessage.Received received) throws IOException {
            if (begun.on(received) != Handshake.Event.CONFIRMED) throw HandshakeReader.foreign();
            leave();
            host.onAdmitted(greeter.courier.channel, begun);
        }

        @Override
        public void turnAway() {
            leave();
            greeter.courier.channel.close();
            host.onTurnedAway();
        }

        private void leave() {
            deadline.stop();
            lobby.leave(this);
        }
    }
}
