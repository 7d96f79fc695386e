package io.verbena.control;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.verbena.base.RdmaException;
import io.verbena.link.Agent;
import io.verbena.link.Caller;
import io.verbena.link.Futures;
import io.verbena.link.Handshake;
import io.verbena.link.Insides;
import io.verbena.link.Loop;
import io.verbena.link.Party;
import io.verbena.link.Pending;
import io.verbena.link.Terms;
import io.verbena.site.Bounds;
import io.verbena.site.Site;
import io.verbena.site.Sockets;
import io.verbena.transport.Context;
import java.net.InetAddress;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A node's end of the embedded control plane. Whenever it gets a connection, it claims and publishes all anew. */
final class CoordinatorClaim implements ControlPlane.Claim {
    private static final Duration RETRY = Duration.ofMillis(200);

    /** After a restart of the coordinator, so that a second node with one id does not put out the first. */
    private static final Duration HOLDERS_HEAD_START = Duration.ofSeconds(2);

    private static final String LOOPBACK_HINT =
            " A coordinator that has no secret serves other hosts only if it is given an address to listen on.";

    private final Site site;
    private final Agent agent;
    private final Party self;
    private final String host;
    private final int port;
    private final int node;
    private final byte[] token;
    private final Mirror mirror;
    private final Map<Frame.Key, byte[]> published = new LinkedHashMap<>();
    private final CompletableFuture<ControlPlane.Claim> granted = new CompletableFuture<>();
    private final CompletableFuture<RdmaException> lost = new CompletableFuture<>();
    private final Pending pending;
    private final Loop.Timer retry;
    private final Loop.Timer deadline;
    private final Loop.Timer rivalry;
    private final Site.Child child;

    private volatile @Nullable InetAddress localAddress;
    private @Nullable Caller caller;
    private @Nullable Line line;
    private RdmaException.Kind problemKind = RdmaException.Kind.TIMED_OUT;
    private String problem = "";
    private Duration timeout = Duration.ZERO;
    private boolean hasBeenGranted;
    private boolean hasMetHolder;
    private boolean isHeld;

    CoordinatorClaim(Context context, String host, int port, int node) {
        this.site = Insides.site(context);
        this.agent = new Agent(site.world, "claim");
        this.self = new Party(Party.Service.COORDINATOR, site.world, context.options());
        this.host = host;
        this.port = port;
        this.node = node;
        this.token = self.identity.toString().getBytes(UTF_8);
        this.mirror = new Mirror(agent, key -> send(Frame.UNWATCH, key, new byte[0]));
        this.pending = new Pending(site.world);
        this.retry = agent.loop.newTimer(this::tryAgain);
        this.deadline = agent.loop.newTimer(this::giveUp);
        this.rivalry = agent.loop.newTimer(this::giveUp);
        this.child = site.adopt(this::close);
    }

    CompletableFuture<ControlPlane.Claim> begin(Duration patience) {
        timeout = patience;
        deadline.start(patience);
        retry.start(0);
        var _ = pending.add(granted);
        agent.onFailure(this::onBroken);
        agent.start();
        var _ = granted.whenComplete((_, failure) -> {
            if (failure != null) close();
        });
        return granted;
    }

    private void tryAgain() {
        if (line != null) {
            line.send(Frame.CLAIM, Frame.of(Frame.CLAIM, node, token));
            return;
        }
        try {
            Caller.Target target = Caller.Target.resolve(site.world, host, port);
            caller = new Caller(agent.loop, self, target, Terms.NONE, ControlPlane.CLAIM_LIFETIME, new Connecting());
        } catch (RdmaException unknownHost) {
            onTrouble(unknownHost.getMessage());
        }
    }

    private void onTrouble(String trouble) {
        line = null;
        isHeld = false;
        mirror.clear();
        rivalry.stop();
        problemKind = RdmaException.Kind.TIMED_OUT;
        problem = trouble;
        retry.start(RETRY);
    }

    private void giveUp() {
        String cause = problemKind == RdmaException.Kind.REFUSED
                ? problem
                : "The coordinator at %s port %d gave no claim within %s. %s"
                        .formatted(host, port, Bounds.time(timeout), problem);
        end(new RdmaException(problemKind, cause.strip()), false);
    }

    /** A record or a wait may have been lost with the task that failed, so the claim cannot go on. */
    private void onBroken(Throwable failure) {
        String message = "The claim of node %d has broken (%s). Join again.".formatted(node, failure);
        end(new RdmaException(RdmaException.Kind.FAILED, message, failure), true);
    }

    private final class Connecting implements Caller.Outcome, Line.Listener {
        @Override
        public void onAdmitted(Sockets.Channel channel, Handshake handshake) {
            localAddress = channel.localAddress();
            line = new Line(agent.loop, channel, this);
            if (hasMetHolder) retry.start(HOLDERS_HEAD_START);
            else tryAgain();
        }

        @Override
        public void onFailed(RdmaException failure) {
            if (failure.kind() == RdmaException.Kind.REFUSED && !hasBeenGranted) end(failure, false);
            else onTrouble(failure.getMessage() + (hasBeenGranted ? "" : LOOPBACK_HINT));
        }

        @Override
        public void onFrame(Frame frame) {
            switch (frame.kind()) {
                case Frame.GRANTED -> onGranted();
                case Frame.HELD -> onHeldBy(String.join(" ", frame.terms().lines(Frame.BYTES)));
                case Frame.RECORD -> mirror.onRecord(frame.key(), frame.bytes());
                case Frame.DISMISSED ->
                    end(
                            new RdmaException(
                                    RdmaException.Kind.REFUSED,
                                    "The coordinator has dismissed node %d. %s"
                                            .formatted(
                                                    node,
                                                    String.join(
                                                            " ", frame.terms().lines(Frame.BYTES)))),
                            true);
                default -> {}
            }
        }

        @Override
        public void onEnded(String reason) {
            onTrouble("It was lost: " + reason + ".");
        }
    }

    private void onGranted() {
        hasMetHolder = false;
        isHeld = true;
        List.of(retry, deadline, rivalry).forEach(Loop.Timer::stop);
        published.forEach((key, record) -> send(Frame.RECORD, key, record));
        mirror.watched().forEach(key -> send(Frame.WATCH, key, new byte[0]));
        if (!hasBeenGranted)
            site.world.apart(() -> {
                if (!granted.complete(this)) close();
            });
        hasBeenGranted = true;
    }

    private void onHeldBy(String holder) {
        problemKind = RdmaException.Kind.REFUSED;
        problem = "The id %d is held by a living node at %s. Give each node an id of its own, or stop that one."
                .formatted(node, holder);
        if (hasBeenGranted) {
            end(new RdmaException(problemKind, problem), true);
            return;
        }
        hasMetHolder = true;
        if (!rivalry.isRunning()) rivalry.start(ControlPlane.CLAIM_LIFETIME.multipliedBy(2));
        retry.start(RETRY);
    }

    private void send(int kind, Frame.Key key, byte[] bytes) {
        if (line != null && isHeld) line.send(List.of(kind == Frame.RECORD, key), Frame.of(kind, key, bytes));
    }

    @Override
    public void publish(String name, byte[] record) {
        ControlPlane.checkRecord(name, record.length);
        var key = new Frame.Key(node, name);
        byte[] copy = record.clone();
        agent.execute(() -> {
            published.put(key, copy);
            send(Frame.RECORD, key, copy);
        });
    }

    @Override
    public void withdraw(String name) {
        var key = new Frame.Key(node, name);
        agent.execute(() -> {
            if (published.remove(key) != null) send(Frame.RECORD, key, new byte[0]);
        });
    }

    @Override
    public CompletableFuture<Optional<byte[]>> await(int owner, String name, byte[] known, Duration patience) {
        ControlPlane.checkRecord(name, 1);
        var key = new Frame.Key(owner, name);
        byte[] copy = known.clone();
        CompletableFuture<Optional<byte[]>> result = pending.add(new CompletableFuture<>());
        agent.execute(() -> {
            if (!mirror.watched().contains(key)) send(Frame.WATCH, key, new byte[0]);
            mirror.await(key, copy, patience, result);
        });
        return result;
    }

    @Override
    public CompletableFuture<RdmaException> lost() {
        return lost.copy();
    }

    @Override
    public Optional<InetAddress> localAddress() {
        return Optional.ofNullable(localAddress);
    }

    @Override
    public void close() {
        agent.stop(() -> release(new RdmaException(RdmaException.Kind.DISCONNECTED, "This claim is closed.")));
        child.leave();
    }

    /** On the agent, which stops last, so that it can try again if telling the holder fails for want of memory. */
    private void end(RdmaException cause, boolean isLoss) {
        release(cause);
        if (isLoss) Futures.succeed(site.world, lost, cause);
        agent.stop(() -> {});
        child.leave();
    }

    private void release(RdmaException cause) {
        List.of(retry, deadline, rivalry).forEach(Loop.Timer::stop);
        if (caller != null) caller.cancel();
        if (line != null) line.close();
        pending.failAll(cause);
    }
}
