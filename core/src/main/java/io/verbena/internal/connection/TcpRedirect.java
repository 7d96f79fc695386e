package io.verbena.internal.connection;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Sockets;
import io.verbena.internal.util.LinkLocal;
import io.verbena.transport.ChosenPath;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A TCP address of a caller's peer other than the one at which the call began: the port in an endpoint's
 * address, or the listener's port on the network for data. The handshake begins anew there. If that address fails, the
 * call goes back to its first link.
 */
final class TcpRedirect {
    /** The system sends a lost SYN again after a second, which this allows for. */
    private static final Duration CONNECT_TIMEOUT = Duration.ofMillis(1500);

    /** Why the first link's paths have been passed over, or null if they have yet to be tried. */
    @Nullable
    Set<String> earlierReasons;

    /** Why the address has failed, as a line of {@link ChosenPath#passedOver}, or null. */
    @Nullable
    String failure;

    /** Whether the handshake's present link goes to this address. */
    boolean isInUse;

    private final InetSocketAddress address;
    private final EventLoop loop;
    private final ContextState contextState;
    private final TcpDialer.SocketFactory sockets;
    private final EventLoop.Timer deadline;
    private final Duration answerTimeout;

    /** Whether the peer has answered on the first link. Silence here then means that something else has accepted. */
    private final boolean isPeerAlive;

    private @Nullable TcpDialer dialer;
    private Consumer<String> onFailed = _ -> {};

    /**
     * @param via the address at which the first link has reached the peer, if that link is TCP
     * @param mayRecall whether a failure of some moments ago counts, because the caller has another path
     */
    TcpRedirect(
            HandshakeStateMachine caller,
            TcpDialer.SocketFactory sockets,
            InetSocketAddress given,
            @Nullable InetAddress via,
            boolean mayRecall) {
        this.loop = caller.loop;
        this.contextState = caller.contextState();
        this.sockets = sockets;
        this.isPeerAlive = via != null;
        this.answerTimeout = caller.context.connectTimeout.dividedBy(2);
        this.deadline = loop.newTimer(this::onDeadline);
        InetSocketAddress scoped = given;
        InetAddress network = contextState.adapters.networkAddress();
        try {
            scoped = new InetSocketAddress(
                    contextState.adapters.withScope(
                            given.getAddress(), LinkLocal.scopeOf(network) != 0 ? network : via),
                    given.getPort());
        } catch (RdmaException unscoped) {
            failure = "tcp: " + unscoped.getMessage();
        }
        this.address = scoped;
        if (mayRecall && failure == null)
            contextState.failedPaths.recall(address).ifPresent(why -> failure = describe(why + " a moment ago"));
    }

    /** Returns whether the handshake has yet to move here before it may take TCP. */
    boolean isPending() {
        return !isInUse && failure == null;
    }

    /**
     * Ends in one of the two actions, perhaps within this call.
     *
     * @param isLastPath whether the caller has no other path, and so waits for as long as its own deadline allows
     */
    void dial(boolean isLastPath, Consumer<Sockets.Channel> connected, Consumer<String> failed) {
        onFailed = failed;
        if (!isLastPath) deadline.start(CONNECT_TIMEOUT);
        dialer = new TcpDialer(loop, sockets, TcpTarget.of(address), CONNECT_TIMEOUT);
        dialer.dial(
                socket -> {
                    dialer = null;
                    if (isPeerAlive) deadline.start(answerTimeout);
                    else deadline.stop();
                    connected.accept(socket);
                },
                cause -> failed.accept(String.valueOf(cause.getMessage())));
    }

    /** This process may have been too busy to notice the connection, so it looks once more. */
    private void onDeadline() {
        if (dialer == null || dialer.isConnectingAfterCheck()) onFailed.accept("no answer");
    }

    void onAcknowledged() {
        deadline.stop();
    }

    void fail(String why) {
        cancel();
        isInUse = false;
        failure = describe(why);
        contextState.failedPaths.remember(address, why);
    }

    String describe(String why) {
        return "tcp to %s: %s".formatted(TcpTarget.of(address), why);
    }

    void cancel() {
        deadline.stop();
        if (dialer != null) dialer.cancel();
    }
}
