package io.verbena.link;

import io.verbena.base.RdmaException;
import io.verbena.site.Sockets;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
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

    private final Loop loop;
    private final Party self;
    private final Duration patience;
    private final Host host;
    private final Lobby lobby;

    public Doorman(Loop loop, Party self, InetSocketAddress address, Duration patience, Host host) {
        this.loop = loop;
        this.self = self;
        this.patience = patience;
        this.host = host;
        this.lobby = new Lobby(loop, self.world.sockets(), address, channel -> new Visitor(channel).proceed());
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

    private final class Visitor implements Lobby.Guest {
        private final Loop.Timer deadline = loop.newTimer(this::turnAway);
        private final Greeter greeter;
        private @Nullable Handshake handshake;
        private boolean isRefused;

        Visitor(Sockets.Channel channel) {
            greeter = new Greeter(self, new Courier(channel));
            channel.onReady(loop.newSignal(this::proceed));
            deadline.start(patience);
            lobby.enter(this);
        }

        void proceed() {
            try {
                while (lobby.holds(this) && greeter.courier.flush()) {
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

        private void admit(Handshake begun, Greeting.Received received) throws IOException {
            if (begun.on(received) != Handshake.Event.CONFIRMED) throw Greeter.foreign();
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
