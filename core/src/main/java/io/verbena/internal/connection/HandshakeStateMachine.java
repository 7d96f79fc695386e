package io.verbena.internal.connection;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.verbena.base.Gid;
import io.verbena.base.LinkLayer;
import io.verbena.base.RdmaException;
import io.verbena.internal.channel.FrameChannel;
import io.verbena.internal.channel.LivenessProbe;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.provider.tcp.TcpDevice;
import io.verbena.transport.ChosenPath;
import io.verbena.verbs.QueuePairAddress;
import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * One end of a handshake. The caller asks and the listener answers, over TCP or by datagrams alike:
 *
 * <ol>
 *   <li>A hello and its acknowledgement exchange nonces, and tell the caller which devices the listener has.
 *   <li>The caller offers a queue pair on the best path, and the listener answers with its own, or declines.
 *   <li>The caller sends a full-size probe on that path. The listener commits to the connection, and sends a probe back.
 *   <li>The caller is connected, and confirms that. If the path has failed, it offers the next one instead.
 * </ol>
 *
 * The last offer may be the TCP connection itself, to which the listener commits by its answer. So a caller is never connected
 * before its listener has committed.
 */
public abstract sealed class HandshakeStateMachine implements FrameChannel.Listener
        permits InboundHandshake, OutboundHandshake {
    public static final int FIRST_TRANSPORT_FIELD = 16;

    /** The name of the path that is the handshake's own connection. */
    public static final String TCP = TcpDevice.NAME;

    // The fields of a hello and an acknowledgement.
    static final int HOST_ID = 1;
    static final int TCP_POLICY = 2;
    static final int DEVICE_KINDS = 3;

    /** In a hello: the {@link ConnectionId#number} of an independent connection. */
    static final int CONNECTION_NUMBER = 14;

    /** In an acknowledgement: where the listener takes TCP on the network for data, if the caller came by another. */
    static final int TCP_ADDRESS = 9;

    // The fields of an offer and an answer. Each offer has a higher round, unless it only asks again.
    static final int ROUND = 4;
    static final int QUEUE_PAIR = 5;

    /** In an offer, a byte each: the index of the listener's device, and the kind of the caller's. It is absent for TCP. */
    static final int DEVICES = 6;

    /** In an offer, a line for each better path. In an answer, why the listener declines. */
    static final int REASONS = 7;

    static final int FLAGS = 8;

    /** An offer of TCP between hosts may have it, and the answer then has it too. See {@link TcpHandshakeLink}. */
    static final int PADDING = 10;

    /** In an offer and its answer, the address of a {@link LivenessProbe}. */
    static final int LIVENESS_PAIR = 11;

    /** In an acknowledgement, 1 if the listener's NICs need such a probe, which the caller then offers too. */
    static final int NEEDS_LIVENESS = 12;

    /** In an offer, 1 if the caller's device runs iWARP. In the answer, the invitation to the listener's connection manager. */
    static final int IWARP = 13;

    // The flags of an offer.
    static final int HAS_ALTERNATIVE = 1;
    static final int LAST_PROBE_FAILED = 2;

    // The flags of an answer.
    static final int MUST_WAIT = 1;
    static final int IS_BUSY = 2;
    static final int HAS_FAILED_LATELY = 4;

    static final String PROBE_UNANSWERED = "a probe of full size got no answer";

    /** A caller takes the listener's probe only this long after sending its own. The listener waits twice as long. */
    static final long COMMITMENT_NANOS = SECONDS.toNanos(10);

    final HandshakeContext context;
    final EventLoop loop;
    final HandshakeCredentials self;
    final AvailablePaths paths;
    final ConnectionOwner owner;
    final EventLoop.Timer deadline;

    @Nullable
    HandshakeLink link;

    @Nullable
    HandshakeAuthenticator handshake;

    /** The channel that is being tried. */
    @Nullable
    VerbsFrameChannel channel;

    /** The channel that takes over the TCP connection, if that has been offered and the owner wants one. */
    private @Nullable VerbsFrameChannel tcpChannel;

    /** The peer's last offer or answer. */
    HandshakeFields theirs = HandshakeFields.NONE;

    Gid peerGid = Gid.ZERO;
    long peerHostId;
    long connectionNumber = ConnectionId.SHARED;
    long round;
    boolean isOver;

    /** Whether the present offer waits for the link-layer address of the peer. */
    boolean isResolving;

    private final Runnable resolved;

    HandshakeStateMachine(HandshakeContext context, ConnectionOwner owner) {
        this.context = context;
        this.loop = context.loop;
        this.self = context.self;
        this.paths = context.paths;
        this.owner = owner;
        this.deadline = loop.newTimer(this::onDeadline);
        this.resolved = loop.newSignal(() -> {
            if (isResolving && !isOver) onResolved();
        });
    }

    abstract void onMessage(HandshakeMessage.Received received);

    abstract void onLinkFailed(IOException failure);

    abstract void onLongSegmentsLost();

    abstract void onDeadline();

    final HandshakeLink link() {
        return Objects.requireNonNull(link);
    }

    final HandshakeAuthenticator handshake() {
        return Objects.requireNonNull(handshake);
    }

    final ConnectionId connectionId() {
        return new ConnectionId(handshake().peer(), connectionNumber);
    }

    final boolean isOnTcp() {
        return link != null && link.socket() != null;
    }

    /** Over TCP, a message that is out of place ends the handshake. A datagram may just be late. */
    final void onUnexpectedMessage() {
        if (isOnTcp()) onLinkFailed(HandshakeMessage.foreignPeer());
    }

    @SuppressWarnings("EnumOrdinal")
    final HandshakeFields introduction() {
        return HandshakeFields.NONE
                .with(HOST_ID, self.platform.hostId())
                .withBytes(TCP_POLICY, paths.tcp().ordinal());
    }

    /** Adds the reasons, as far as the link has room for them. */
    final byte[] encode(HandshakeMessage.Step step, HandshakeFields fields, String reasons, boolean isPadded) {
        int room = link().maxMessageBytes()
                - HandshakeMessage.MIN_BYTES
                - fields.bytes()
                - HandshakeFields.FIELD_HEADER_BYTES;
        HandshakeFields whole = reasons.isEmpty() ? fields : fields.with(REASONS, reasons, room);
        return handshake()
                .encode(step, isPadded ? whole.with(PADDING, new byte[TcpHandshakeLink.PADDING_BYTES]) : whole);
    }

    final ContextState contextState() {
        return Objects.requireNonNull(paths.contextState());
    }

    /** Returns the fields that describe the new channel. Throws {@link RdmaException} or {@link IllegalArgumentException}. */
    final HandshakeFields openChannel(Adapter adapter, boolean hasLivenessProbe) {
        adapter.checkUp();
        VerbsFrameChannel opened = paths.channels().apply(adapter);
        channel = opened;
        opened.setListener(this);
        HandshakeFields fields =
                owner.fieldsFor(opened).with(QUEUE_PAIR, opened.address().toBytes());
        if (adapter.isIwarp()) fields = fields.withBytes(IWARP, 1);
        return hasLivenessProbe
                ? fields.with(LIVENESS_PAIR, opened.openLivenessProbe().toBytes())
                : fields;
    }

    /** Connects the channel to the peer's, which {@link #theirs} describes. Throws as {@link #openChannel} does. */
    final void connectChannel(QueuePairAddress peer) {
        VerbsFrameChannel opened = Objects.requireNonNull(channel);
        opened.connect(peer);
        opened.connectLivenessProbe(theirs.bytes(LIVENESS_PAIR));
    }

    /** Returns whether the peer can be connected to without a wait for ARP. If not, {@link #onResolved} follows. */
    final boolean tryResolve(Adapter adapter) {
        isResolving = false;
        isResolving = !QueuePairs.tryResolve(adapter, peerGid, resolved);
        return !isResolving;
    }

    abstract void onResolved();

    /** Returns the fields for the TCP connection as the path. Throws {@link RdmaException} if this end has no room. */
    final HandshakeFields openTcp() {
        Adapter adapter = paths.tcpAdapter();
        if (adapter != null) tcpChannel = paths.channels().apply(adapter);
        return owner.fieldsFor(tcpChannel);
    }

    /** Returns why the path to the peer's device has failed lately, or null if it has not. */
    final @Nullable String recentFailure(Adapter adapter) {
        return contextState()
                .failedPaths
                .recall(adapter, peerGid)
                .map(reason -> reason + " a moment ago")
                .orElse(null);
    }

    final void rememberFailedProbe() {
        if (channel != null) contextState().failedPaths.remember(channel.adapter(), peerGid, PROBE_UNANSWERED);
    }

    void dropChannel() {
        isResolving = false;
        if (tcpChannel != null) tcpChannel.close(() -> {});
        tcpChannel = null;
        VerbsFrameChannel dropped = channel;
        if (dropped == null) return;
        channel = null;
        dropped.close(() -> {});
        owner.onChannelDropped();
    }

    /** Tells a peer that has been heard from why this handshake ends, and lets go of the link and the channel. */
    final void hangUp(@Nullable HandshakeRefusal refusal) {
        HandshakeLink old = link;
        link = null;
        if (old != null) {
            if (refusal != null && handshake != null) old.sendLast(handshake.encode(refusal));
            old.detach();
            Sockets.Channel socket = old.socket();
            if (socket != null) socket.close();
        }
        dropChannel();
    }

    /** Stops the timers. */
    void end() {
        isOver = true;
        deadline.stop();
    }

    final void establish(UUID ownNonce, UUID peerNonce, List<String> passedOver) {
        end();
        link().detach();
        Sockets.Channel socket = link().socket();
        InetAddress remoteHost = socket != null ? socket.remoteAddress() : hostOfChannel();
        if (tcpChannel != null) {
            channel = tcpChannel;
            channel.connectOver(Objects.requireNonNull(socket));
            socket = null;
        }
        if (channel != null) channel.startLivenessProbe();
        ChosenPath path =
                ChosenPath.of(channel == null ? TCP : channel.adapter().toString(), passedOver);
        owner.onEstablished(new EstablishedConnection(
                connectionId(), remoteHost, channel, socket, theirs, ownNonce, peerNonce, path));
    }

    /** The probe has proved the peer's GID, which is an IP address on Ethernet. */
    private @Nullable InetAddress hostOfChannel() {
        Adapter adapter = Objects.requireNonNull(channel).adapter();
        if (adapter.kind == Adapter.Kind.SHM) return InetAddress.getLoopbackAddress();
        return adapter.path().port().linkLayer() == LinkLayer.ETHERNET ? peerGid.toInetAddress() : null;
    }
}
