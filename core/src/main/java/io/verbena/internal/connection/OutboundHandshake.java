package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.channel.LivenessProbe;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The calling end of a handshake. It tries one path after another, and begins again if the listener has dropped the handshake. */
public final class OutboundHandshake extends HandshakeStateMachine {
    private static final long FIRST_RETRY_NANOS = MILLISECONDS.toNanos(20);
    private static final long MAX_RETRY_NANOS = MILLISECONDS.toNanos(300);

    private static final long MAX_HELLO_DELAY_NANOS = MILLISECONDS.toNanos(900);

    /** The network may be what is slow, and then a new connection is no quicker. */
    private static final int MAX_LATE_HELLOS = 2;

    /** A hello by datagram that has no answer after this time is sent by TCP instead, which gives up no path. */
    private static final long DATAGRAM_HELLO_NANOS = MILLISECONDS.toNanos(200);

    private enum Stage {
        CONNECTING,
        HELLO_SENT,
        /** The peer is known, and the owner or the listener has put off the next offer. */
        WAITING,
        OFFERING,
        PROBING,
        /** The listener's probe has come, but an answer is still on its way, which must not be left in the socket. */
        PROBED
    }

    private final Duration timeout;

    private final EventLoop.Timer retry;
    private Stage stage = Stage.CONNECTING;
    private String peerName = "";
    private UUID peer = HandshakeMessage.NOBODY;
    private Predicate<Adapter.Kind> allowsPeerKind = _ -> true;
    private Runnable openLink = () -> {};
    private @Nullable TcpDialer dialer;
    private @Nullable TcpRedirect redirect;
    private boolean hasOnlyTcp;
    private boolean mayHelloBeBlocked;
    private @Nullable PathSelector selector;
    private SilentPathDetector silence = new SilentPathDetector();
    private byte[] request = {};
    private boolean isAnswerDue;
    private boolean peerNeedsLiveness;
    private boolean hasProbeFailed;
    private boolean hasLostSegments;
    private long retryNanos = FIRST_RETRY_NANOS;
    private int lateHellos;
    private long startedAt;
    private long probedAt;

    /** The time runs from now. The owner may hear of a failure within the call that dials. */
    public OutboundHandshake(HandshakeContext context, ConnectionOwner owner, Duration timeout) {
        super(context, owner);
        this.timeout = timeout;
        this.retry = loop.newTimer(this::onRetry);
        startDeadline();
    }

    void startDeadline() {
        startedAt = loop.now();
        deadline.start(timeout);
    }

    /** Counts the time from an earlier moment, at which the owner began to connect. */
    public void backdate(long nanoTime) {
        startedAt = nanoTime;
        deadline.start(NANOSECONDS.convert(timeout) - (loop.now() - nanoTime));
    }

    /** Dials with the platform's own sockets. */
    public void dial(TcpTarget target) {
        dial(new TcpDialer(loop, self.platform.sockets()::connect, target, timeout));
    }

    public void dial(TcpDialer tcp) {
        dialer = tcp;
        peerName = tcp.target.toString();
        openLink = () -> tcp.dial(
                socket -> onConnected(socket, tcp.nanosSinceConnect()),
                failure -> fail(new RdmaException(RdmaException.Kind.UNAVAILABLE, tcp.explain(failure), failure)));
        begin();
    }

    void dial(PeerAddress address, DatagramHandshakes datagrams) {
        peer = address.identity();
        peerName = PeerAddress.nameOf(peer);
        allowsPeerKind = address.kinds()::contains;
        openLink = () -> sendHello(datagrams.linkTo(address, this));
        // Devices without UD need TCP for the handshake, even where TCP may not carry the data.
        InetSocketAddress tcp =
                paths.tcp() == AvailablePaths.Tcp.REFUSED && !datagrams.lacksUdFor(address) ? null : address.tcp();
        if (tcp != null) {
            boolean isOtherHost = self.platform.isOtherHost(address.hostId());
            hasOnlyTcp = address.devices().stream().noneMatch(DeviceAddress::takesDatagrams)
                    || paths.adapters().stream().noneMatch(Adapter::hasUd);
            // On one host, udp answers where shm cannot, so silence only means that the peer is busy.
            mayHelloBeBlocked = isOtherHost
                    || !address.kinds().contains(Adapter.Kind.UDP)
                    || paths.adapters().stream().noneMatch(adapter -> adapter.kind == Adapter.Kind.UDP);
            redirect = new TcpRedirect(this, self.platform.sockets()::connect, tcp, null, false);
            if (isOtherHost && tcp.getAddress().isLoopbackAddress())
                redirect.failure = "tcp: " + DeviceAddress.ONLY_ON_LOOPBACK;
            redirect.isInUse = redirect.isPending() && !datagrams.hasPathBeforeTcp(address);
        }
        begin();
    }

    /** The hello is ready before the connection is, because a stream's listener takes a slow client for plain TCP. */
    private void begin() {
        handshake = HandshakeAuthenticator.ofCaller(self, peer);
        HandshakeFields hello = introduction();
        if (connectionNumber != ConnectionId.SHARED) hello = hello.with(CONNECTION_NUMBER, connectionNumber);
        request = handshake.encode(HandshakeMessage.Step.HELLO, hello);
        if (redirect != null && redirect.isInUse)
            redirect.dial(hasOnlyTcp, socket -> onConnected(socket, 0), this::onRedirectFailed);
        else openLink.run();
    }

    /** Moves the handshake to the peer's other TCP address if that has yet to be tried, and returns whether it has. */
    private boolean tryRedirect(@Nullable Set<String> earlierReasons) {
        if (redirect == null || !redirect.isPending()) return false;
        redirect.isInUse = true;
        redirect.earlierReasons = earlierReasons;
        beginAgain();
        return true;
    }

    private void onRedirectFailed(String why) {
        Objects.requireNonNull(redirect).fail(why);
        beginAgain();
    }

    private void beginAgain() {
        hangUp(stage == Stage.HELLO_SENT && isOnTcp() ? null : HandshakeRefusal.FORGOTTEN);
        stage = Stage.CONNECTING;
        retry.start(0);
    }

    /**
     * A listener drops a silent caller after a second if it is crowded, and a stream's listener takes it for plain TCP. So a
     * caller that has been too busy to notice its connection in time makes a new one, rather than send a late hello.
     */
    private void onConnected(Sockets.Channel socket, long nanosSinceConnect) {
        if (nanosSinceConnect > MAX_HELLO_DELAY_NANOS && lateHellos++ < MAX_LATE_HELLOS) {
            socket.reset();
            restart();
        } else {
            sendHello(new TcpHandshakeLink(new HandshakeIo(socket), this));
        }
    }

    private void sendHello(HandshakeLink opened) {
        link = opened;
        stage = Stage.HELLO_SENT;
        ask(request);
        opened.poll();
    }

    /** Returns whether a TCP connection stands, on which the listener has yet to show that it speaks this handshake. */
    public boolean isUnanswered() {
        return stage == Stage.HELLO_SENT && selector == null;
    }

    /** Returns whether it is making offers, so that the listener may commit to it at any moment. */
    boolean isOffering() {
        return stage.compareTo(Stage.OFFERING) >= 0;
    }

    private void ask(byte[] message) {
        request = message;
        isAnswerDue = true;
        link().send(message);
        if (isOnTcp()) retry.stop();
        else retryLater();
    }

    /** The delays vary, so that callers that came together do not repeat themselves together. */
    private void retryLater() {
        retry.start(self.platform.random().nextLong(retryNanos / 2, retryNanos));
        retryNanos = Math.min(2 * retryNanos, MAX_RETRY_NANOS);
    }

    private void onRetry() {
        switch (stage) {
            case CONNECTING -> begin();
            case WAITING -> offerNext();
            default -> {
                boolean isHelloLate = stage == Stage.HELLO_SENT && loop.now() - startedAt >= DATAGRAM_HELLO_NANOS;
                if (isHelloLate && mayHelloBeBlocked && tryRedirect(null)) return;
                ask(request);
                link().poll();
            }
        }
    }

    @Override
    void onMessage(HandshakeMessage.Received received) {
        HandshakeMessage message = received.message();
        HandshakeFields fields = message.fields();

        if (isOnTcp() && !peer.equals(HandshakeMessage.NOBODY) && !peer.equals(message.from())) {
            onLinkFailed(new ProtocolException("another endpoint has that port now"));
        } else if (!handshake().accepts(received)) {
            onUnexpectedMessage();
        } else if (message.step() == HandshakeMessage.Step.REFUSAL) {
            onRefused(HandshakeRefusal.in(fields));
        } else if (received.version() < HandshakeMessage.VERSION) {
            fail(RdmaException.Kind.UNSUPPORTED, "%s %s.".formatted(peerName, HandshakeCredentials.OLDER_RELEASE));
        } else if (message.step() == HandshakeMessage.Step.ACKNOWLEDGEMENT && stage == Stage.HELLO_SENT) {
            onAcknowledged(fields);
        } else if (message.step() == HandshakeMessage.Step.ANSWER) {
            if (!isOffering() || !isAnswerDue || fields.number(ROUND) != round)
                return; // It is to an offer that was taken back.
            isAnswerDue = false;
            if ((fields.byteAt(FLAGS, 0) & MUST_WAIT) == 0) retryNanos = FIRST_RETRY_NANOS;
            onAnswer(fields);
        } else {
            onUnexpectedMessage();
        }
    }

    private void onRefused(HandshakeRefusal refusal) {
        if (refusal.isFinal()) fail(refusal.toFailure(peerName));
        else if (refusal.equals(HandshakeRefusal.LONG_SEGMENTS_LOST)) onLongSegmentsLost();
        else restart();
    }

    /** The connection is blocked for good. On the next one TCP is the last resort, since it still carries short messages. */
    @Override
    void onLongSegmentsLost() {
        if (redirect != null && redirect.isInUse && !hasOnlyTcp) {
            onRedirectFailed(HandshakeRefusal.LONG_SEGMENTS_LOST.reason());
        } else {
            hasLostSegments = true;
            beginAgain();
        }
    }

    private void restart() {
        hangUp(HandshakeRefusal.FORGOTTEN);
        stage = Stage.CONNECTING;
        retryLater();
    }

    private void onAcknowledged(HandshakeFields fields) {
        peer = handshake().peer();
        peerHostId = fields.number(HOST_ID);
        peerNeedsLiveness = fields.byteAt(NEEDS_LIVENESS, 0) != 0;
        if (redirect != null) redirect.onAcknowledged();
        List<Adapter.@Nullable Kind> kinds = new ArrayList<>();
        for (byte code : fields.bytes(DEVICE_KINDS)) {
            boolean isKnown = code >= 0 && code < PeerAddress.KINDS.size();
            kinds.add(isKnown && allowsPeerKind.test(PeerAddress.KINDS.get(code)) ? PeerAddress.KINDS.get(code) : null);
        }
        AvailablePaths.Tcp[] policies = AvailablePaths.Tcp.values();
        AvailablePaths.Tcp peerTcp = policies[Math.min(fields.byteAt(TCP_POLICY, 0), policies.length - 1)];
        Sockets.Channel socket = link().socket();
        InetSocketAddress elsewhere = SocketAddresses.fromBytes(fields.bytes(TCP_ADDRESS));
        if (redirect == null && elsewhere != null && dialer != null && socket != null && mayMoveTcp())
            redirect = new TcpRedirect(this, dialer.sockets, elsewhere, socket.remoteAddress(), true);
        boolean hasTcp = socket != null || (redirect != null && redirect.isPending());
        selector = new PathSelector(
                paths,
                hasTcp ? peerTcp : AvailablePaths.Tcp.REFUSED,
                kinds,
                self.platform.isOtherHost(peerHostId),
                hasLostSegments || redirectFailure() != null);
        if (hasLostSegments) selector.passedOver.add("tcp: " + HandshakeRefusal.LONG_SEGMENTS_LOST.reason());
        if (redirect != null && redirect.isInUse && redirect.earlierReasons != null)
            selector.skipToTcp(redirect.earlierReasons);
        if (redirect != null && redirect.failure != null) selector.passedOver.add(redirect.failure);
        retryNanos = FIRST_RETRY_NANOS;
        offerNext();
    }

    private boolean mayMoveTcp() {
        return paths.contextState() != null && contextState().adapters.allowsTcp();
    }

    private @Nullable String redirectFailure() {
        return redirect == null ? null : redirect.failure;
    }

    private PathSelector selector() {
        return Objects.requireNonNull(selector);
    }

    /** Takes back the present offer, and makes it again when the owner allows. */
    void standBack() {
        dropChannel();
        stage = Stage.WAITING;
        retryLater();
    }

    private void offerNext() {
        dropChannel();
        stage = Stage.WAITING;
        if (!owner.mayProceed(new ConnectionId(peer, connectionNumber))) {
            if (!isOver) retryLater();
            return;
        }
        PathSelector remaining = selector();
        for (PathCandidate path = remaining.current(); path != null; path = remaining.current()) {
            Adapter adapter = path.adapter();
            try {
                InetAddress address = link().peerAddress(path.peerKind());
                if (address != null) adapter = DeviceAddress.towards(address, adapter, contextState());
                boolean needsLiveness = LivenessProbe.isNeededOn(adapter)
                        || (peerNeedsLiveness && path.peerKind() == Adapter.Kind.NIC && !adapter.isIwarp());
                offer(openChannel(adapter, needsLiveness)
                        .withBytes(DEVICES, path.peerIndex(), PeerAddress.KINDS.indexOf(adapter.kind)));
                return;
            } catch (RdmaException | IllegalArgumentException failure) {
                dropChannel();
                remaining.passOver(adapter, failure.getMessage());
            }
        }
        if (!remaining.mayUseTcp()) failForNoPath();
        else if (!tryRedirect(remaining.passedOver)) offerTcp();
    }

    private void offerTcp() {
        HandshakeFields fields;
        try {
            fields = openTcp();
        } catch (RdmaException failure) {
            selector().passedOver.add("tcp: " + failure.getMessage());
            fail(failure.kind(), ConnectFailures.noPath(peerName, selector().passedOver));
            return;
        }
        offer(fields);
    }

    private void offer(HandshakeFields fields) {
        int flags = (channel != null && selector().mayPostpone() ? HAS_ALTERNATIVE : 0)
                | (hasProbeFailed ? LAST_PROBE_FAILED : 0);
        hasProbeFailed = false;
        stage = Stage.OFFERING;
        HandshakeFields whole = fields.with(ROUND, ++round).withBytes(FLAGS, flags);
        boolean testsTcp = channel == null
                && !hasLostSegments
                && paths.contextState() != null
                && self.platform.isOtherHost(peerHostId);
        ask(encode(HandshakeMessage.Step.OFFER, whole, String.join("\n", selector().passedOver), testsTcp));
    }

    private void onAnswer(HandshakeFields answer) {
        VerbsFrameChannel offered = channel;
        int flags = answer.byteAt(FLAGS, 0);
        if (stage == Stage.PROBED && answer.bytes(QUEUE_PAIR).length > 0) {
            confirm();
        } else if ((flags & MUST_WAIT) != 0) {
            standBack();
        } else if (offered == null) {
            theirs = answer;
            finish();
        } else if (answer.bytes(QUEUE_PAIR).length == 0) {
            if ((flags & HAS_FAILED_LATELY) != 0) selector().postpone();
            passOver("at the peer, " + answer.text(REASONS));
        } else if (stage == Stage.OFFERING) {
            theirs = answer;
            probe(offered);
        } else {
            silence.onAnswerElsewhere((flags & IS_BUSY) != 0 || !offered.queues.isDrained());
            if (silence.isBroken(offered.adapter()) && selector().hasAlternative()) giveUpOnProbe(PROBE_UNANSWERED);
            else askAgainLater(offered);
        }
    }

    private void probe(VerbsFrameChannel offered) {
        try {
            owner.checkFields(theirs);
            Adapter.Kind kind = Objects.requireNonNull(selector().current()).peerKind();
            var device = new DeviceAddress(kind, QueuePairAddress.fromBytes(theirs.bytes(QUEUE_PAIR)));
            device.checkReachable(offered.adapter(), peerHostId, self.platform);
            peerGid = device.queuePair().gid();
            String lately = selector().mayPostpone() ? recentFailure(offered.adapter()) : null;
            if (lately != null) {
                selector().postpone();
                throw new RdmaException(RdmaException.Kind.UNAVAILABLE, lately);
            }
            if (!tryResolve(offered.adapter())) return;
            if (offered.adapter().isIwarp()) offered.dial(device.queuePair(), theirs.bytes(IWARP));
            else connectChannel(device.queuePair());
        } catch (RdmaException | IllegalArgumentException failure) {
            passOver(failure.getMessage());
            return;
        }
        stage = Stage.PROBING;
        silence = new SilentPathDetector();
        probedAt = loop.now();
        askAgainLater(offered);
        if (!offered.adapter().isIwarp()) offered.sendProbe();
    }

    @Override
    void onResolved() {
        probe(Objects.requireNonNull(channel));
    }

    /** Where silence cannot lead to another path, asking only shows that both ends still have the handshake. */
    private void askAgainLater(VerbsFrameChannel offered) {
        boolean isGatheringEvidence =
                offered.adapter().kind != Adapter.Kind.SHM && selector().hasAlternative();
        retry.start(SilentPathDetector.checkNanos(timeout) * (isGatheringEvidence ? 1 : 3));
    }

    @Override
    public void onBroken(String reason) {
        giveUpOnProbe("the probe failed: " + reason);
    }

    private void giveUpOnProbe(String why) {
        VerbsFrameChannel offered = Objects.requireNonNull(channel);
        hasProbeFailed = offered.adapter().kind != Adapter.Kind.SHM;
        if (hasProbeFailed) rememberFailedProbe();
        passOver(why, true);
    }

    /** A NIC may have taken a second to find that the peer does not answer ARP. */
    private void passOver(@Nullable String why) {
        passOver(why, Objects.requireNonNull(channel).adapter().kind == Adapter.Kind.NIC);
    }

    private void passOver(@Nullable String why, boolean mayHaveTakenLong) {
        selector().passOver(Objects.requireNonNull(channel).adapter(), why);
        if (mayHaveTakenLong && loop.now() - startedAt > NANOSECONDS.convert(timeout) / 2)
            selector().skipToLastResort();
        offerNext();
    }

    /** The first frame is the listener's probe. */
    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int tag) {
        stage = Stage.PROBED;
        if (!isAnswerDue || !isOnTcp()) confirm();
    }

    /** Among datagrams only the channel is reliable, so there an empty frame is the confirmation. */
    private void confirm() {
        if (loop.now() - probedAt > COMMITMENT_NANOS) {
            restart();
            return;
        }
        VerbsFrameChannel chosen = Objects.requireNonNull(channel);
        if (isOnTcp()) link().send(handshake().encode(HandshakeMessage.Step.CONFIRMATION, HandshakeFields.NONE));
        else chosen.sendEmpty(0, 0, FrameChannel.SIGNALED);
        if (chosen.equals(channel)) finish();
    }

    private void finish() {
        establish(handshake().callerNonce(), handshake().listenerNonce(), List.copyOf(selector().passedOver));
    }

    private void failForNoPath() {
        List<String> reasons = new ArrayList<>(selector().passedOver);
        if (paths.tcp() != AvailablePaths.Tcp.REFUSED && redirectFailure() == null)
            reasons.add("the peer has named a device, and does not take TCP");
        fail(RdmaException.Kind.UNAVAILABLE, ConnectFailures.noPath(peerName, reasons));
    }

    @Override
    void onLinkFailed(IOException failure) {
        if (redirect != null && redirect.isInUse) {
            onRedirectFailed(String.valueOf(failure.getMessage()));
            return;
        }
        if (!isOnTcp() && tryRedirect(null)) return;
        List<String> reasons = Stream.concat(
                        Stream.ofNullable(redirectFailure()), Stream.ofNullable(failure.getMessage()))
                .filter(reason -> !reason.isEmpty())
                .toList();
        fail(ConnectFailures.linkFailed(peerName, isOnTcp(), reasons, failure));
    }

    @Override
    void onDeadline() {
        if (dialer != null && selector == null) {
            fail(
                    RdmaException.Kind.TIMED_OUT,
                    dialer.isUnanswered()
                            ? dialer.explainSilence(timeout)
                            : ConnectFailures.helloUnanswered(peerName, timeout));
            return;
        }
        List<String> reasons = new ArrayList<>(selector == null ? List.of() : selector.passedOver);
        if (redirect != null && redirect.failure != null && selector == null) reasons.add(redirect.failure);
        boolean isProbing = channel != null && stage == Stage.PROBING;
        reasons.add(channel != null && isProbing ? channel.adapter() + ": " + PROBE_UNANSWERED : "no answer");
        fail(RdmaException.Kind.TIMED_OUT, ConnectFailures.unfinished(peerName, timeout, reasons, isProbing));
    }

    private void fail(RdmaException.Kind kind, String message) {
        fail(new RdmaException(kind, message));
    }

    private void fail(RdmaException failure) {
        cancel();
        owner.onFailed(failure);
    }

    /** Ends it with no outcome. One that has been established is left alone. */
    public void cancel() {
        if (isOver) return;
        end();
        hangUp(stage == Stage.HELLO_SENT ? null : HandshakeRefusal.FORGOTTEN);
    }

    @Override
    void end() {
        super.end();
        retry.stop();
        if (dialer != null) dialer.cancel();
        if (redirect != null) redirect.cancel();
    }
}
