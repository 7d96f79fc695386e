package io.verbena.stream;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.connection.Handshake;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.connection.HandshakeMessage;
import io.verbena.internal.connection.HandshakeReader;
import io.verbena.internal.pool.Adapter;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;

/** The connecting side of Verbena's handshake. It offers one device after another, probes each that is taken, and decides. */
final class ClientHandshake implements PendingStream.Step {
    private enum Stage {
        NEW,
        GREETING,
        PROBING,
        DECIDED
    }

    /** A probe, or a server that may be plain TCP, gets this part of the time for connecting. */
    private static final int SHARES_OF_TIME = 3;

    private final PendingStream opening;
    private final StreamEndpointState shared;
    private final InetAddress server;
    private final boolean suspectsPlainTcp;
    private final Deque<Adapter> untried;
    private final long shareNanos;
    private final long lastOfferAt;
    private Handshake handshake;
    private Stage stage = Stage.NEW;
    private boolean isAnswered;
    private boolean serverInsists;

    ClientHandshake(PendingStream opening, InetAddress server, boolean suspectsPlainTcp) {
        this.opening = opening;
        this.shared = opening.shared;
        this.server = server;
        this.suspectsPlainTcp = suspectsPlainTcp;
        this.untried = new ArrayDeque<>(shared.adapters(false));
        this.shareNanos = Math.min(
                        NANOSECONDS.convert(opening.timeout),
                        shared.contextOptions.connectTimeout().toNanos())
                / SHARES_OF_TIME;
        this.lastOfferAt = shared.loop.now() + shareNanos * 3 / 2;
        opening.passedOver.addAll(shared.contextState.adapters.problems());
        this.handshake = Handshake.call(shared.party, HandshakeMessage.NOBODY, nextOffer());
    }

    /** Whether the server has shown that it speaks this handshake. */
    boolean isAnswered() {
        return isAnswered;
    }

    /** With no queue pair in it, if none can be had. */
    private HandshakeFields nextOffer() {
        for (; !untried.isEmpty(); untried.remove()) {
            Adapter adapter = untried.element();
            try {
                if (adapter.kind != Adapter.Kind.SHM || isServerOnThisHost())
                    return StreamHandshakeFields.offering(opening.tryTowards(server, adapter, false), shared);
                opening.passOver(adapter, "the peer is on another host");
            } catch (RdmaException | IllegalArgumentException failure) {
                opening.passOver(adapter, failure.getMessage());
            }
        }
        return StreamHandshakeFields.of(shared);
    }

    private boolean isServerOnThisHost() {
        try {
            return server.isLoopbackAddress()
                    || server.isAnyLocalAddress()
                    || shared.contextState
                            .platform
                            .sockets()
                            .localAddressFor(server)
                            .equals(server);
        } catch (IOException _) {
            return false;
        }
    }

    @Override
    public void proceed() throws IOException {
        HandshakeIo courier = opening.courier();
        if (stage == Stage.NEW) greet();
        boolean hasMoved = true;
        while (hasMoved && courier.flush()) {
            hasMoved = switch (stage) {
                case NEW, GREETING -> readAnswer();
                case PROBING -> judgeProbe(Objects.requireNonNull(opening.attempt()));
                case DECIDED -> finish();
            };
        }
    }

    private void greet() {
        opening.courier().send(handshake.latest());
        stage = Stage.GREETING;
        if (suspectsPlainTcp && !isAnswered) opening.patience.start(shareNanos);
    }

    private boolean readAnswer() throws IOException {
        HandshakeMessage.Received answer = new HandshakeReader(shared.party, opening.courier()).receive();
        if (answer == null) {
            if (suspectsPlainTcp && !isAnswered && !opening.patience.isRunning())
                throw new IOException("it did not answer");
            return false;
        }
        Handshake.Event event = handshake.on(answer);
        // A server that echoes sends the hello back.
        if (event != Handshake.Event.ACKNOWLEDGED && event != Handshake.Event.REFUSED) throw HandshakeReader.foreign();
        isAnswered = true;
        opening.patience.stop();
        if (event == Handshake.Event.REFUSED)
            throw new ConnectException("it refuses: " + handshake.refusal().reason());
        onAcknowledged(handshake.theirs());
        return true;
    }

    private void onAcknowledged(HandshakeFields theirs) throws IOException {
        if (!serverInsists && theirs.number(StreamHandshakeFields.INSISTS) == 1) {
            serverInsists = true;
            shared.adapters(true).stream()
                    .filter(adapter -> !shared.adapters(false).contains(adapter))
                    .forEach(untried::add);
        }
        RdmaDataPath attempt = opening.attempt();
        if (attempt == null) {
            moveOn("");
        } else if (!StreamHandshakeFields.hasOffer(theirs)) {
            opening.passOver(
                    untried.remove(), "at the peer, " + String.join(" ", theirs.lines(StreamHandshakeFields.REASONS)));
            moveOn("");
        } else {
            beginProbe(attempt, theirs);
        }
    }

    private void beginProbe(RdmaDataPath attempt, HandshakeFields theirs) throws IOException {
        try {
            attempt.connect(
                    StreamHandshakeFields.addressIn(theirs).doors().getFirst().welcome(),
                    StreamHandshakeFields.geometryIn(theirs));
            attempt.probe();
        } catch (RdmaException | IllegalArgumentException failure) {
            // The path is not to blame, so the server is told of no failure to remember.
            giveUp(attempt, String.valueOf(failure.getMessage()), "");
            return;
        }
        stage = Stage.PROBING;
        boolean isLastHope = untried.size() == 1 && !serverHasMore() && (serverInsists || !shared.mayUseTcp());
        opening.patience.start(isLastHope ? Long.MAX_VALUE : shareNanos);
    }

    private boolean serverHasMore() {
        return handshake.theirs().number(StreamHandshakeFields.HAS_MORE) == 1;
    }

    private boolean judgeProbe(RdmaDataPath attempt) throws IOException {
        String problem = attempt.problem();
        if (problem != null) giveUp(attempt, "the probe failed: " + problem);
        else if (attempt.isProbed()) confirm(StreamHandshakeFields.USE_RDMA, "");
        else if (!opening.patience.isRunning()) giveUp(attempt, "a probe of full size got no answer");
        else if (opening.courier().fill(1)) throw HandshakeReader.foreign(); // Its end is noticed this way too.
        else return false;
        return true;
    }

    private void giveUp(RdmaDataPath attempt, String why) throws IOException {
        giveUp(attempt, why, why);
    }

    private void giveUp(RdmaDataPath attempt, String why, String failureOfPath) throws IOException {
        opening.passOver(attempt.adapter, why);
        if (!serverHasMore()) untried.remove();
        if (shared.loop.now() - lastOfferAt > 0 && shared.mayUseTcp() && !serverInsists) untried.clear();
        moveOn(failureOfPath);
    }

    private void moveOn(String failure) throws IOException {
        HandshakeFields offer = nextOffer();
        if (StreamHandshakeFields.hasOffer(offer)) {
            confirm(StreamHandshakeFields.TRY_AGAIN, failure);
            handshake = Handshake.call(shared.party, HandshakeMessage.NOBODY, offer);
            greet();
            return;
        }
        if (opening.passedOver.isEmpty() && shared.isAuto()) opening.passedOver.add("the connecting end has no NIC");
        opening.checkMayUseTcp();
        if (serverInsists)
            throw new ConnectException(String.join("; ", opening.passedOver)
                    + (opening.passedOver.isEmpty() ? "" : ". ") + "It has named a device, and does not take TCP");
        confirm(StreamHandshakeFields.USE_TCP, failure);
    }

    private void confirm(int verdict, String failure) {
        handshake.confirm(HandshakeFields.NONE
                .with(StreamHandshakeFields.VERDICT, verdict)
                .with(StreamHandshakeFields.FAILURE, failure, StreamHandshakeFields.MAX_TEXT_BYTES)
                .with(
                        StreamHandshakeFields.REASONS,
                        String.join("\n", opening.passedOver),
                        StreamHandshakeFields.MAX_TEXT_BYTES));
        opening.courier().send(handshake.latest());
        opening.patience.stop();
        stage = Stage.DECIDED;
    }

    private boolean finish() throws IOException {
        if (opening.attempt() != null) opening.finishOnRdma();
        else opening.finishOnTcp(true);
        return false;
    }
}
