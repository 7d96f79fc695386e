package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.LivenessProbe;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.Sockets;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.LinkedHashSet;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** The listening end of a handshake. It opens a queue pair only for a caller that has proved the secret. */
public final class InboundHandshake extends HandshakeStateMachine implements HandshakeBacklog.Entry {
    private static final int MAX_OFFERS = 256;

    private final HandshakeBacklog.Slot slot;
    private final HandshakeBacklog table;
    private byte[] acknowledgement = {};

    /** The answer to the last offer, without its round and its flags. */
    private HandshakeFields answer = HandshakeFields.NONE;

    private int answerFlags;
    private String declineReason = "";
    private int offers;
    private long probesAtLastAnswer;

    /** Whether the caller may count itself as connected. */
    private boolean isCommitted;

    public InboundHandshake(HandshakeContext context, ConnectionOwner owner, HandshakeBacklog table) {
        super(context, owner);
        this.table = table;
        this.slot = table.add(this);
        table.connections.add(this);
        deadline.start(context.connectTimeout);
        context.unconfirmed++;
    }

    /** Takes over a socket, from which the start of the hello may have been read. */
    public void accept(HandshakeIo io) {
        link = new TcpHandshakeLink(io, this);
        link.poll();
    }

    @Override
    void onMessage(HandshakeMessage.Received received) {
        HandshakeMessage message = received.message();
        if (handshake == null && message.step() == HandshakeMessage.Step.HELLO) {
            onHello(received);
        } else if (handshake == null || !handshake.accepts(received)) {
            onUnexpectedMessage();
        } else if (message.step() == HandshakeMessage.Step.OFFER) {
            onOffer(message.fields());
        } else if (message.step() == HandshakeMessage.Step.CONFIRMATION && isCommitted) {
            confirm();
        } else if (message.step() == HandshakeMessage.Step.REFUSAL) {
            fail(null, "the caller has given up", null);
        } else if (message.step() == HandshakeMessage.Step.HELLO && !isOnTcp()) {
            link().send(acknowledgement);
        } else {
            onUnexpectedMessage();
        }
    }

    private void onHello(HandshakeMessage.Received hello) {
        UUID wanted = hello.message().to();
        boolean isMisdirected = !wanted.equals(HandshakeMessage.NOBODY) && !wanted.equals(self.identity);
        if (isMisdirected) context.misdirected++;
        HandshakeRefusal objection = isMisdirected ? HandshakeRefusal.FORGOTTEN : self.objectionTo(hello);
        if (objection != null) {
            link().send(self.refuse(hello.message(), objection));
            refuse(objection);
            return;
        }
        handshake = HandshakeAuthenticator.ofListener(self, hello.message());
        connectionNumber = hello.message().fields().number(CONNECTION_NUMBER);
        context.inbound
                .computeIfAbsent(connectionId(), _ -> new LinkedHashSet<>())
                .add(this);
        peerHostId = hello.message().fields().number(HOST_ID);
        int[] kinds = paths.adapters().stream()
                .limit(PeerAddress.MAX_DEVICES)
                .mapToInt(adapter -> PeerAddress.KINDS.indexOf(adapter.kind))
                .toArray();
        HandshakeFields fields = introduction().withBytes(DEVICE_KINDS, kinds);
        if (paths.adapters().stream().anyMatch(LivenessProbe::isNeededOn)) fields = fields.withBytes(NEEDS_LIVENESS, 1);
        InetSocketAddress elsewhere = tcpAddressElsewhere();
        if (elsewhere != null) fields = fields.with(TCP_ADDRESS, SocketAddresses.toBytes(elsewhere));
        acknowledgement = handshake.encode(HandshakeMessage.Step.ACKNOWLEDGEMENT, fields);
        slot.onHeard();
        link().send(acknowledgement);
    }

    /** Returns the listener's port on the network for data, if the caller has come from another host by another network. */
    private @Nullable InetSocketAddress tcpAddressElsewhere() {
        InetAddress wanted = paths.networkAddress();
        Sockets.Channel socket = link().socket();
        if (wanted == null || socket == null) return null;
        InetSocketAddress local = socket.localSocketAddress();
        boolean isInPlace =
                local.getAddress().equals(wanted) || local.getAddress().isLoopbackAddress();
        return isInPlace ? null : new InetSocketAddress(wanted, local.getPort());
    }

    private void onOffer(HandshakeFields offer) {
        long offered = offer.number(ROUND);
        if (offered > round && ++offers <= MAX_OFFERS) {
            if ((offer.byteAt(FLAGS, 0) & LAST_PROBE_FAILED) != 0) rememberFailedProbe();
            dropChannel();
            round = offered;
            theirs = offer;
            if (!tryTakeOffer()) return;
        } else if (offered != round || round == 0) {
            onUnexpectedMessage();
            return;
        }
        if (!isCommitted) slot.onHeard();
        if (!isResolving) answerOffer();
    }

    @Override
    void onResolved() {
        isResolving = false;
        if (tryTakeOffer() && !isResolving) answerOffer();
    }

    private void answerOffer() {
        sendAnswer();
        if (answerFlags != 0 || theirs.bytes(DEVICES).length > 0) return;
        if (context.hasOneConnectionPerPeer) context.dropInboundBefore(connectionId(), this);
        confirm();
    }

    /** Works out the answer. Returns false if it has refused the caller. */
    private boolean tryTakeOffer() {
        answer = HandshakeFields.NONE;
        answerFlags = 0;
        declineReason = "";
        try {
            if (!owner.mayProceed(connectionId())) answerFlags = MUST_WAIT;
            else if (theirs.bytes(DEVICES).length > 0) takeDevice();
            else if (paths.tcp() != AvailablePaths.Tcp.REFUSED && isOnTcp()) answer = openTcp();
            else throw new RdmaException(RdmaException.Kind.REFUSED, "it does not take TCP");
            return true;
        } catch (RdmaException refusal) {
            refuse(HandshakeRefusal.of(refusal));
            return false;
        }
    }

    private void takeDevice() {
        try {
            owner.checkFields(theirs);
            int index = theirs.byteAt(DEVICES, 0);
            int kind = theirs.byteAt(DEVICES, 1);
            if (index >= paths.adapters().size() || kind >= PeerAddress.KINDS.size())
                throw new IllegalArgumentException("the device is unknown");
            var device = new DeviceAddress(
                    PeerAddress.KINDS.get(kind), QueuePairAddress.fromBytes(theirs.bytes(QUEUE_PAIR)));
            Adapter adapter = paths.adapters().get(index);
            peerGid = device.queuePair().gid();
            // A caller by datagram has come to the devices of the endpoint's address, so plain udp stays where it is.
            if (isOnTcp())
                adapter = device.reachFrom(adapter, peerHostId, link().peerAddress(device.kind()), contextState());
            else device.checkReachable(adapter, peerHostId, self.platform);
            String lately = (theirs.byteAt(FLAGS, 0) & HAS_ALTERNATIVE) != 0 ? recentFailure(adapter) : null;
            if (lately != null) {
                answerFlags = HAS_FAILED_LATELY;
                throw new RdmaException(RdmaException.Kind.UNAVAILABLE, lately);
            }
            if (adapter.isIwarp() != (theirs.bytes(IWARP).length > 0))
                throw new IllegalArgumentException("only one of the two devices runs iWARP");
            adapter.checkUp();
            if (!tryResolve(adapter)) return;
            HandshakeFields opened = openChannel(adapter, theirs.bytes(LIVENESS_PAIR).length > 0);
            probesAtLastAnswer = context.probesReceived;
            if (adapter.isIwarp())
                opened = opened.with(IWARP, Objects.requireNonNull(channel).awaitDial(device.queuePair()));
            else connectChannel(device.queuePair());
            answer = opened;
        } catch (RdmaException | IllegalArgumentException failure) {
            dropChannel();
            declineReason = String.valueOf(failure.getMessage());
        }
    }

    private void sendAnswer() {
        boolean isBusy =
                channel != null && (!channel.queues.isDrained() || context.probesReceived != probesAtLastAnswer);
        probesAtLastAnswer = context.probesReceived;
        HandshakeFields fields = answer.with(ROUND, round).withBytes(FLAGS, answerFlags | (isBusy ? IS_BUSY : 0));
        link().send(encode(
                HandshakeMessage.Step.ANSWER, fields, declineReason, isOnTcp() && theirs.bytes(PADDING).length > 0));
    }

    /** The first frame is the caller's probe. Any later one shows that the caller has got the probe in return. */
    @Override
    public void onFrame(MemorySegment memory, long offset, int length, int tag) {
        VerbsFrameChannel probed = Objects.requireNonNull(channel);
        if (isCommitted) {
            confirm();
            probed.listener().onFrame(memory, offset, length, tag);
            return;
        }
        isCommitted = true;
        probesAtLastAnswer = ++context.probesReceived;
        slot.leave();
        deadline.start(2 * COMMITMENT_NANOS);
        if (context.hasOneConnectionPerPeer) context.dropInboundBefore(connectionId(), this);
        owner.onCommitted(probed, theirs);
        probed.sendProbe();
    }

    @Override
    public void onBroken(String reason) {
        dropChannel();
        answer = HandshakeFields.NONE;
        declineReason = "its probe failed";
    }

    @Override
    void dropChannel() {
        isCommitted = false;
        super.dropChannel();
    }

    private void confirm() {
        establish(handshake().listenerNonce(), handshake().callerNonce(), theirs.lines(REASONS));
    }

    /** Takes in the message that has come by now, if one has. */
    @Override
    public void poll() {
        if (link != null) link.poll();
    }

    @Override
    void onLinkFailed(IOException failure) {
        fail(null, failure.getMessage(), failure);
    }

    @Override
    void onLongSegmentsLost() {
        refuse(HandshakeRefusal.LONG_SEGMENTS_LOST);
    }

    @Override
    void onDeadline() {
        // This process may have been paused, with the confirmation waiting.
        if (isCommitted) Objects.requireNonNull(channel).deliverArrived();
        if (isCommitted && !isOver) poll();
        if (isOver) return;
        context.expired++;
        fail(HandshakeRefusal.FORGOTTEN, "the handshake did not end in time", null);
    }

    @Override
    public void evict() {
        context.expired++;

        fail(HandshakeRefusal.FORGOTTEN, "it was too slow for a crowded listener", null);
    }

    /** Ends it now: as a connection if this end has committed, since the caller may be sending, and otherwise with the refusal. */
    void finishOrRefuse(HandshakeRefusal refusal) {
        if (isOver) return;
        if (isCommitted) confirm();
        else refuse(refusal);
    }

    /** Ends it without a word. */
    public void cancel() {
        if (isOver) return;
        end();
        hangUp(null);
    }

    void refuse(HandshakeRefusal refusal) {
        if (refusal.isFinal()) context.refused++;
        fail(refusal, refusal.reason(), null);
    }

    private void fail(@Nullable HandshakeRefusal refusal, @Nullable String why, @Nullable IOException cause) {
        if (isOver) return;
        // A caller that says goodbye has mostly found that it is connected already.
        if (isOnTcp() && (refusal != null || cause != null)) context.turnedAway++;
        end();
        hangUp(refusal);
        owner.onFailed(new RdmaException(RdmaException.Kind.DISCONNECTED, "Turned a caller away: " + why + ".", cause));
    }

    @Override
    void end() {
        super.end();
        context.unconfirmed--;
        slot.leave();
        table.connections.remove(this);
        if (handshake != null)
            context.inbound.computeIfPresent(
                    connectionId(), (_, all) -> all.remove(this) && all.isEmpty() ? null : all);
    }
}
