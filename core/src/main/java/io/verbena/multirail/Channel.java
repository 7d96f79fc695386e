package io.verbena.multirail;

import static io.verbena.multirail.MultirailProtocol.INT;

import io.verbena.base.Counters;
import io.verbena.base.RdmaException;
import io.verbena.internal.access.InternalAccess;
import io.verbena.internal.channel.DatagramQueuePair;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.GracefulClose;
import io.verbena.internal.connection.PeerAddress;
import io.verbena.internal.metrics.CounterSchema;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.pool.Adapters;
import io.verbena.internal.runtime.ConnectionGauges;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.ReadyList;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import io.verbena.provider.spi.FlightRecorderEvents;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import io.verbena.verbs.Completion;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One connection, for messages in both directions. The n-th send of one end goes into the n-th buffer that the other
 * end posts, and waits for that buffer. A channel belongs to its endpoint's thread, but any thread may read its state
 * and counters.
 *
 * <p>A {@code try...} method returns false, and does nothing, while {@link MultirailOptions#queueDepth} transfers of
 * its kind have no result. A transfer that it accepts gets exactly one result, under the caller's own {@code id}. Until
 * then the lease's bytes belong to the channel, though the lease itself may be closed. The methods queue transfers
 * while the channel connects, and throw {@link RdmaException} once the channel is closing or has ended.
 */
public final class Channel {
    static final CounterSchema<Channel> SUMMABLE = summable();

    final MultirailState shared;
    final boolean isCaller;
    final String peerName;
    final RailSet rails;
    final ChunkSender sender;
    final ChunkReceiver receiver;
    final AckReports reports;

    /** The id that datagrams to this end carry. The peer's id differs in the lowest bit. */
    long id;

    private final ReadyList.Entry readyEntry = new ReadyList.Entry() {
        @Override
        protected int process() {
            try {
                return processReady();
            } catch (Throwable thrown) {
                markReady(); // A handler that throws must not cost the channel its remaining results.
                throw thrown;
            }
        }
    };

    /** How many sends a graceful close has left undelivered. */
    long undelivered;

    Runnable cancelHandshake = () -> {};

    private final ChannelEventDispatcher events;
    private final EventLoop.Timer connectDeadline;
    private final GracefulClose gracefulClose;
    private final long createdAt;
    private volatile ConnectionState state = ConnectionState.CONNECTING;
    private volatile @Nullable RdmaException failure;
    private @Nullable CloseNotifier closeNotifier;
    private @Nullable Object attachment;

    private String selfLabel = "\"\"";
    private String peerLabel = "\"\"";

    Channel(MultirailState shared, boolean isCaller, String peerName) {
        this.shared = shared;
        this.isCaller = isCaller;
        this.peerName = peerName;
        this.rails = new RailSet(this);
        this.sender = new ChunkSender(this, shared.firstSequence);
        this.receiver = new ChunkReceiver(this);
        this.reports = new AckReports(this);
        this.events = new ChannelEventDispatcher(this);
        this.connectDeadline = shared.loop.newTimer(this::onConnectTimeout);
        this.gracefulClose = new GracefulClose(
                shared.loop,
                shared.options.closeTimeout(),
                () -> sender.chunksAcknowledged,
                () -> {},
                this::onCloseTimeout);
        this.createdAt = shared.loop.now();
    }

    public ConnectionState state() {
        return state;
    }

    /** Returns why the channel is {@link ConnectionState#FAILED}. */
    public Optional<RdmaException> failure() {
        return Optional.ofNullable(failure);
    }

    /** Returns the rails that work or have worked. More may be added soon after the channel has connected. */
    public List<Rail> rails() {
        return rails.used;
    }

    /**
     * Returns this end's devices, with commas between them, once the channel has connected. Only the connecting end,
     * which chooses the rails, knows why other devices were passed over.
     */
    public Optional<ChosenPath> path() {
        return Optional.ofNullable(events.passedOver)
                .map(reasons -> ChosenPath.of(
                        rails().stream().map(Rail::device).distinct().collect(Collectors.joining(",")), reasons));
    }

    /**
     * Returns the sums over the rails of {@code chunks.sent}, {@code .acknowledged}, {@code .resent}, {@code
     * .duplicates} and {@code timeouts}; the rails' greatest {@code round_trip_nanos} and {@code timeout_nanos}; {@code
     * chunks.pending}; and {@code reports.sent}.
     */
    public Counters counters() {
        return SUMMABLE.level(
                        "round_trip_nanos",
                        "The longest round-trip time of a rail, in nanoseconds",
                        it -> it.maxOfRails("round_trip_nanos"))
                .level(
                        "timeout_nanos",
                        "The longest retransmission timeout of a rail, in nanoseconds",
                        it -> it.maxOfRails("timeout_nanos"))
                .of(this);
    }

    private static CounterSchema<Channel> summable() {
        return Rail.COUNTERS
                .only("chunks.sent", "chunks.acknowledged", "chunks.resent", "chunks.duplicates", "timeouts")
                .summedOver(Channel::rails)
                .level("chunks.pending", "Chunks sent and not yet acknowledged", it -> it.sender.pending)
                .count("reports.sent", "Reports of what has arrived", it -> it.reports.sent)
                .and(ConnectionGauges.of((it, kind) -> it.hasRailUpOn(kind) ? 1 : 0));
    }

    private boolean hasRailUpOn(Adapter.Kind kind) {
        return !state.hasEnded() && rails().stream().anyMatch(rail -> rail.isUp() && rail.device.adapter.kind == kind);
    }

    private long maxOfRails(String name) {
        return rails().stream()
                .mapToLong(rail -> rail.counters().get(name))
                .max()
                .orElse(0);
    }

    /** Keeps an object of the caller's with this channel. */
    public void attach(@Nullable Object value) {
        attachment = value;
    }

    public @Nullable Object attachment() {
        return attachment;
    }

    public boolean trySend(long id, Lease message) {
        return trySend(id, message, 0, message.size());
    }

    public boolean trySend(long id, Lease message, long offset, long length) {
        checkAccepting();
        Objects.checkFromIndexSize(offset, length, message.size());
        if (sender.accepted - sender.reported == shared.options.queueDepth()) return false;
        sender.transfers.at(sender.accepted).take(id, message, offset, length, shared.contextState);
        sender.accepted++;
        try {
            if (shared.contextState.trace != null)
                shared.contextState.trace.record("transfer", selfLabel, peerLabel, length);
            sender.sendChunks();
        } catch (Error error) {
            shared.pollGuard.breakInNextPoll(error);
            throw error;
        }
        return true;
    }

    public boolean tryReceive(long id, Lease buffer) {
        return tryReceive(id, buffer, 0, buffer.size());
    }

    /** The peer is told of the buffer in the next poll. */
    public boolean tryReceive(long id, Lease buffer, long offset, long length) {
        checkAccepting();
        Objects.checkFromIndexSize(offset, length, buffer.size());
        if (InternalAccess.block(buffer, shared.contextState).segment().isReadOnly())
            throw new IllegalArgumentException("A message cannot land in read-only memory.");
        if (receiver.posted - receiver.reported == shared.options.queueDepth()) return false;
        receiver.buffers.at(receiver.posted).take(id, buffer, offset, length, shared.contextState);
        receiver.posted++;
        markReady();
        return true;
    }

    /**
     * Withdraws a receive, so that it gets no result and no device writes to its buffer any more. Returns false, and only revokes the keys, if the result is known and has yet to be delivered.
     *
     * @param index the receive's position among the receives without a result
     */
    boolean withdrawReceive(int index) {
        long number = receiver.reported + index;
        if (state.hasEnded()) return false;
        if (number < receiver.completed) {
            receiver.revokeNow(number);
            return false;
        }
        if (receiver.withdraw(number)) reports.onWithdrawn();
        markReady();
        return true;
    }

    /** Like {@link #withdrawReceive}, for a send. It also returns false if the peer may have part of the message. */
    boolean withdrawSend(int index) {
        if (state.hasEnded() || !sender.withdraw(sender.reported + index)) return false;
        reports.onWithdrawn();
        markReady();
        return true;
    }

    private void checkAccepting() {
        if (state == ConnectionState.CONNECTING || state == ConnectionState.CONNECTED) return;
        RdmaException cause = failure;
        throw cause != null
                ? new RdmaException(ChannelEventDispatcher.lost(cause).kind(), cause.getMessage(), cause)
                : new RdmaException(
                        RdmaException.Kind.DISCONNECTED,
                        "The channel to %s is %s. Connect again."
                                .formatted(peerName, state.name().toLowerCase(Locale.ROOT)));
    }

    /**
     * Begins a graceful close, which later polls finish: every accepted send is delivered. Then the receives that are
     * still posted fail, as do the peer's sends and receives. The handler is told of each send that cannot be
     * delivered.
     */
    public void close() {
        if (state == ConnectionState.CLOSING || state.hasEnded()) return;
        state = ConnectionState.CLOSING;
        if (!rails.used.isEmpty()) gracefulClose.start();
        markReady();
    }

    /** Closes at once, and fails the peer's channel. Afterwards no device touches the channel's buffers. */
    public void abort() {
        end(ConnectionState.CLOSED, closedBy("This end"), "It has aborted the channel.");
    }

    long peerId() {
        return id ^ 1;
    }

    /**
     * Takes over from the TCP handshake, with its connect deadline and its socket. Returns false if the channel has
     * failed.
     */
    boolean tryStart(EstablishedConnection handshake) {

        connectDeadline.start(shared.handshakes.connectTimeout.minusNanos(shared.loop.now() - createdAt));
        id = ((isCaller ? handshake.ownNonce() : handshake.peerNonce()).getLeastSignificantBits() & -2)
                | (isCaller ? 0 : 1);
        selfLabel = '"' + PeerAddress.shortened(shared.self.identity) + '"';
        peerLabel = '"' + PeerAddress.shortened(handshake.id().peer()) + '"';
        receiver.start(handshake.fields().number(MultirailProtocol.FIRST_SEQUENCE) & MultirailProtocol.SEQUENCE_MASK);
        sender.remoteBuffers = new RemoteBuffers(
                Math.clamp(handshake.fields().number(MultirailProtocol.BUFFERS), 1, MultirailProtocol.MAX_BUFFERS));
        Sockets.Channel socket = Objects.requireNonNull(handshake.socket());
        Adapters adapters = shared.contextState.adapters;
        rails.mayUseTcp = adapters.allowsTcp() && handshake.fields().number(MultirailProtocol.TAKES_TCP) != 0;
        if (rails.mayUseTcp
                || shared.needsSignalling()
                || handshake.fields().number(MultirailProtocol.NEEDS_SIGNALLING) != 0)
            rails.addTcp(adapters.tcpDevice(), socket);
        else socket.close();
        if (!shared.tryRegister(this)) onViolation();
        return !state.hasEnded();
    }

    /** Returns whether the channel is still waiting for its first rail. It may be closing meanwhile. */
    boolean isSearching() {
        return rails.used.isEmpty() && !state.hasEnded();
    }

    void onRailUp() {
        if (events.passedOver == null) {
            events.passedOver = rails.passedOver();
            ChosenPath path = path().orElseThrow();
            FlightRecorderEvents.connected("multirail", peerName, path.device(), path.passedOver());
            shared.contextState.adapters.unusedNics.onPathChosen(path.device(), path.passedOver());
            connectDeadline.stop();
            shared.lastConnectedAt = shared.loop.now();
            if (state == ConnectionState.CONNECTING) state = ConnectionState.CONNECTED;
            else gracefulClose.start();
        }
        markReady();
    }

    private void onConnectTimeout() {
        List<String> reasons = rails.passedOver();
        fail(
                RdmaException.Kind.TIMED_OUT,
                "Cannot connect to %s within %s (%s). Check that it polls. `verbena doctor` tests the network."
                        .formatted(
                                peerName,
                                OptionChecks.time(shared.handshakes.connectTimeout),
                                reasons.isEmpty() ? "no answer" : String.join("; ", reasons)));
    }

    private void onCloseTimeout() {
        fail(
                RdmaException.Kind.TIMED_OUT,
                "Gave up closing gracefully: %s took nothing for %s. Check that it posts buffers, or raise closeTimeout."
                        .formatted(peerName, OptionChecks.time(shared.options.closeTimeout())));
    }

    void onDatagram(DatagramQueuePair control, Completion datagram, long at, int length) {
        MemorySegment memory = control.memory;
        int kind = MultirailProtocol.unsigned(memory, at + MultirailProtocol.KIND);
        int railId = MultirailProtocol.unsigned(memory, at + MultirailProtocol.RAIL);
        boolean isProbe = kind == MultirailProtocol.PROBE;
        Rail rail = rails.find(control, datagram, railId, isProbe ? length : 0);
        if (rail != null
                && isProbe
                && (MultirailProtocol.unsigned(memory, at + MultirailProtocol.FLAGS) & MultirailProtocol.MOVED) != 0)
            rails.onPeerMoved(rail, control, datagram);
        if (rail != null) onDatagram(rail, datagram.sourceQueuePairNumber(), memory, at, length);
    }

    /** @param source the number of the queue pair that has sent the datagram */
    void onDatagram(Rail rail, int source, MemorySegment memory, long at, int length) {
        int kind = MultirailProtocol.unsigned(memory, at + MultirailProtocol.KIND);
        if (kind == MultirailProtocol.END) onEnd(rail, memory, at, length);
        if (state.hasEnded()) return;
        if (kind == MultirailProtocol.SIGNAL && rail.isOnTcp()) rails.onSignal(memory.asSlice(at, length));
        reports.onHeard(rail);
        if (kind == MultirailProtocol.REPORT) reports.onReport(rail, memory, at, length);
        else if (kind == MultirailProtocol.PROBE) rails.onProbe(rail, source, memory.asSlice(at, length));
        markReady();
    }

    private void onEnd(Rail rail, MemorySegment memory, long at, int length) {
        int flags = MultirailProtocol.unsigned(memory, at + MultirailProtocol.FLAGS);
        if ((flags & MultirailProtocol.WANTS_ANSWER) != 0 && !state.hasEnded()) {
            long arrived = MultirailProtocol.countOf(memory.get(INT, at + MultirailProtocol.WORD), sender.acknowledged);
            sender.onLastAcknowledgement(arrived, rail, shared.loop.now());
            String reason = MultirailProtocol.textOf(memory, at + MultirailProtocol.HEADER_BYTES, at + length);
            boolean hasFailed = (flags & MultirailProtocol.FAILED) != 0;
            if (isCaller && isSearching())
                onPeerFailed(RdmaException.Kind.REFUSED, " refuses: " + (hasFailed ? reason : "it is closing."));
            else if (hasFailed) onPeerFailed(RdmaException.Kind.DISCONNECTED, " has ended the channel: " + reason);
            else stop(ConnectionState.CLOSED, closedBy("The peer"), "");
        }
        if (closeNotifier == null) return;
        if ((flags & MultirailProtocol.WANTS_ANSWER) != 0) closeNotifier.send(rail, 0);
        closeNotifier.finish();
    }

    /** The TCP connection has ended, and cannot be replaced. */
    void onTcpLost(boolean wasInUse, String why) {
        if (closeNotifier != null && rails.hasOnlyClosedTcp()) closeNotifier.finish();
        else if (wasInUse) fail(RdmaException.Kind.DISCONNECTED, "Lost %s on tcp. %s".formatted(peerName, why));
    }

    private void onPeerFailed(RdmaException.Kind kind, String what) {
        stop(ConnectionState.FAILED, new RdmaException(kind, peerName + what), "");
    }

    void markReady() {
        shared.readyList.add(readyEntry);
    }

    /** The handler runs before the reports are sent, so that they include a buffer that the handler posts again. */
    private int processReady() {
        int work = state.hasEnded() ? 0 : sender.sendChunks();
        if (!state.hasEnded()) sender.release();
        receiver.revokeFilled();
        work += events.deliver();
        if (state == ConnectionState.CLOSING && sender.acknowledged == sender.accepted)
            end(ConnectionState.CLOSED, closedBy("This end"), "");
        return state.hasEnded() ? work : work + reports.flush();
    }

    /** Returns the failure to report for a channel that has ended with {@link #undelivered} sends. */
    RdmaException notDelivered() {
        RdmaException cause = ChannelEventDispatcher.lost(Objects.requireNonNull(events.cause));
        return new RdmaException(
                cause.kind(),
                "The %s closed with %d sends that the peer did not confirm. %s"
                        .formatted(this, undelivered, cause.getMessage()),
                cause);
    }

    RdmaException closedBy(String who) {
        return new RdmaException(
                RdmaException.Kind.DISCONNECTED, "%s closed the channel to %s first.".formatted(who, peerName));
    }

    void onViolation() {
        fail(
                RdmaException.Kind.FAILED,
                peerName + " broke the protocol. Check that both ends run Verbena's multirail.");
    }

    void fail(RdmaException.Kind kind, String message) {
        end(ConnectionState.FAILED, new RdmaException(kind, message), message);
    }

    private void end(ConnectionState last, RdmaException cause, String reason) {
        if (closeNotifier == null) stop(last, cause, reason).repeat();
    }

    void fail(RdmaException cause) {
        end(ConnectionState.FAILED, cause, cause.getMessage());
    }

    /** Ends the channel. It is safe to call again after an {@link Error} has cut it short. */
    private CloseNotifier stop(ConnectionState last, RdmaException cause, String reason) {
        if (!state.hasEnded()) {
            if (state == ConnectionState.CLOSING) undelivered = sender.accepted - sender.acknowledged;
            if (last == ConnectionState.FAILED) {
                failure = cause;
                shared.failed++;
                FlightRecorderEvents.failed("multirail", peerName, cause);
            }
            state = last;
            shared.liveChannels--;
        }
        cancelHandshake.run();
        connectDeadline.stop();
        gracefulClose.stop();
        reports.stop();
        sender.stop();
        rails.stop();
        receiver.stop();
        events.cause = cause;
        markReady();
        closeNotifier = new CloseNotifier(this, reason);
        return closeNotifier;
    }

    @Override
    public String toString() {
        return "channel to " + peerName;
    }
}
