package io.verbena.stream;

import io.verbena.base.RdmaException;
import io.verbena.internal.channel.QueuePairs;
import io.verbena.internal.channel.VerbsFrameChannel;
import io.verbena.internal.connection.ConnectionOwner;
import io.verbena.internal.connection.DeviceAddress;
import io.verbena.internal.connection.EstablishedConnection;
import io.verbena.internal.connection.HandshakeBacklog;
import io.verbena.internal.connection.HandshakeFields;
import io.verbena.internal.connection.HandshakeIo;
import io.verbena.internal.connection.HandshakeStateMachine;
import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.OptionChecks;
import io.verbena.transport.ChosenPath;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A stream until its handshake is over. It runs the {@link Step}s of brpc's handshake and of plain TCP itself, and
 * leaves Verbena's to a {@link HandshakeStateMachine}.
 */
final class PendingStream implements HandshakeBacklog.Entry {
    /** One side's part in one kind of handshake. */
    @FunctionalInterface
    interface Step {
        /** Goes as far as it can without waiting. */
        void proceed() throws IOException;
    }

    final StreamEndpointState shared;

    /** A timer for the current step's own use. The step proceeds when it fires. */
    final EventLoop.Timer stepDeadline;

    /** Why each better path was not taken. */
    final Set<String> passedOver = new LinkedHashSet<>();

    final Duration timeout;

    private final StreamSocket owner;
    private final EventLoop.Timer deadline;
    private final Runnable resolved;
    private Step step = () -> {};
    private Consumer<IOException> onFailed;
    private Runnable onEnded = () -> {};
    private @Nullable HandshakeIo io;

    /** The channel of brpc's handshake. In Verbena's handshake, the {@link HandshakeStateMachine} owns the channel. */
    private @Nullable VerbsFrameChannel channel;

    /** Exists from the moment at which the peer may send, so that bytes that overtake the handshake's end are kept. */
    private @Nullable RdmaDataPath dataPath;

    private @Nullable InetSocketAddress peer;
    private boolean isOver;

    PendingStream(StreamEndpointState shared, StreamSocket owner, Duration timeout) {
        this.shared = shared;
        this.owner = owner;
        this.timeout = timeout;
        this.onFailed = this::fail;
        this.resolved = shared.loop.newSignal(this::poll);
        this.stepDeadline = shared.loop.newTimer(this::poll);
        this.deadline = shared.loop.newTimer(() -> onFailed.accept(
                new SocketTimeoutException("the handshake did not end within " + OptionChecks.time(timeout))));
        deadline.start(timeout);
    }

    /** Sets the action that gets a step's failure, or the timeout. By default these fail the stream. */
    void onFailed(Consumer<IOException> action) {
        onFailed = action;
    }

    /** Sets the action that runs when the handshake ends, whatever the outcome. */
    void onEnded(Runnable action) {
        onEnded = action;
    }

    void fail(IOException cause) {
        owner.end(cause);
    }

    void use(Sockets.Channel socket) {
        io = new HandshakeIo(socket);
        peer = socket.remoteSocketAddress();
        socket.onReady(owner.onTcpReady);
    }

    HandshakeIo io() {
        return Objects.requireNonNull(io);
    }

    void continueWith(Step next) {
        step = next;
        poll();
    }

    @Override
    public void poll() {
        try {
            if (!isOver) step.proceed();
        } catch (IOException failure) {
            onFailed.accept(failure);
        }
    }

    @Override
    public void evict() {
        var _ = owner.resetUnaccepted();
    }

    /** Leaves the socket and the deadline to Verbena's handshake, and returns the callbacks for that handshake. */
    ConnectionOwner handOver(Consumer<RdmaException> failed) {
        deadline.stop();
        io = null;
        return new VerbenaHandshake(failed);
    }

    /** Takes the deadline back, to go on without Verbena's handshake. */
    void restartDeadline(long nanos) {
        deadline.start(nanos);
    }

    /**
     * Opens the channel of brpc's handshake, or notes why there is none. brpc's hello names no kind of device, so under
     * {@code auto} only a NIC will do.
     */
    void openBrpcChannel(InetAddress towards) {
        dropChannel();
        for (Adapter adapter : shared.contextState.adapters.devices()) {
            if (shared.isAuto() && adapter.kind != Adapter.Kind.NIC) continue;
            try {
                channel = shared.queuePairs.take(DeviceAddress.towards(towards, adapter, shared.contextState), true);
            } catch (RdmaException | IllegalArgumentException failure) {
                passedOver.add(adapter + ": " + failure.getMessage());
            }
            return;
        }
        passedOver.add("this end has no device for brpc");
    }

    @Nullable
    VerbsFrameChannel channel() {
        return channel;
    }

    /** Returns false while connecting to the hello's sender would wait for ARP. The step then proceeds again later. */
    boolean tryResolve(BrpcHello hello) {
        try {
            return channel == null
                    || !hello.acceptsRdma()
                    || QueuePairs.tryResolve(channel.adapter(), hello.gid(), resolved);
        } catch (RdmaException failure) {
            passOverChannel(failure.getMessage());
            return true;
        }
    }

    /** Connects brpc's channel, if there is one, to the sender of this hello. A channel that fails is passed over. */
    void connect(BrpcHello hello) {
        if (channel == null) return;
        try {
            hello.connect(channel);
            dataPath = new RdmaDataPath(shared, owner, channel, hello.sizes(), true);
        } catch (RdmaException | IllegalArgumentException failure) {
            passOverChannel(failure.getMessage());
        }
    }

    /** Closes brpc's channel, if there is one, and notes the reason. */
    void passOverChannel(@Nullable String why) {
        if (channel != null) passedOver.add(channel.adapter() + ": " + why);
        dropChannel();
    }

    private void dropChannel() {
        if (dataPath != null) {
            if (dataPath.available() > 0) shared.deliveryFailures.add(StreamErrors.neverConfirmed(peer));
            dataPath.disconnect(false);
            dataPath.discardInput();
        }
        if (channel != null) channel.close(() -> {});
        dataPath = null;
        channel = null;
    }

    /**
     * Stops the queue pair of a client that is being turned away. The client writes as soon as it has sent its
     * confirmation, and the device acknowledges by itself. So if bytes have arrived, the handshake is finished, to give
     * them a connected stream that accounts for them.
     */
    void finishIfClientHasSent() {
        RdmaDataPath receiving = dataPath;
        if (receiving == null) return;
        var _ = receiving.stopReceiving();
        if (receiving.available() > 0) poll();
    }

    void finishOnRdma() {
        String device = Objects.requireNonNull(channel).adapter().toString();
        finish(Objects.requireNonNull(dataPath), ChosenPath.of(device, List.copyOf(passedOver)), io().socket);
    }

    void finishOnPlainTcp() throws IOException {
        checkMayUseTcp();
        dropChannel();
        var plain = new TcpDataPath(shared, owner, io().socket, false, io().take());
        finish(plain, ChosenPath.of(HandshakeStateMachine.TCP, List.copyOf(passedOver)), io().socket);
    }

    void checkMayUseTcp() throws IOException {
        if (!shared.mayUseTcp()) throw new ConnectException(String.join("; ", passedOver) + ". " + shared.whyNotTcp());
    }

    private void finish(StreamDataPath chosen, ChosenPath path, Sockets.Channel socket) {
        stop();
        socket.onReady(owner.onTcpReady);
        owner.onHandshakeDone(chosen, path, socket);
    }

    void cancel() {
        stop();
        dropChannel();
        if (io != null) io.socket.close();
    }

    private void stop() {
        isOver = true;
        stepDeadline.stop();
        deadline.stop();
        onEnded.run();
    }

    private final class VerbenaHandshake implements ConnectionOwner {
        private final Consumer<RdmaException> failed;

        VerbenaHandshake(Consumer<RdmaException> failed) {
            this.failed = failed;
        }

        @Override
        public HandshakeFields fieldsFor(@Nullable VerbsFrameChannel offered) {
            return offered == null
                    ? HandshakeFields.NONE
                    : StreamQueueSizes.of(offered, shared.options).fields();
        }

        @Override
        public void checkFields(HandshakeFields theirs) {
            StreamQueueSizes.in(theirs).check();
        }

        @Override
        public void onCommitted(VerbsFrameChannel committed, HandshakeFields theirs) {
            dataPath = new RdmaDataPath(shared, owner, committed, StreamQueueSizes.in(theirs), false);
        }

        @Override
        public void onChannelDropped() {
            dropChannel();
        }

        @Override
        public void onEstablished(EstablishedConnection connection) {
            Sockets.Channel socket = Objects.requireNonNull(connection.socket());
            if (connection.channel() != null && dataPath == null)
                onCommitted(connection.channel(), connection.fields());
            finish(
                    dataPath != null ? dataPath : new TcpDataPath(shared, owner, socket, true, new byte[0]),
                    connection.path(),
                    socket);
        }

        @Override
        public void onFailed(RdmaException failure) {
            failed.accept(failure);
        }
    }
}
