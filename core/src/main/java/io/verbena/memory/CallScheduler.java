package io.verbena.memory;

import io.verbena.base.RdmaException;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Promise;
import io.verbena.internal.util.OptionChecks;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.SequencedSet;
import java.util.StringJoiner;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs the calls of a {@link RemoteMemory} on one lane, and rebuilds that lane when it breaks. A call waits here while its
 * server is not connected or has too many steps in flight. The calls to one server take turns step by step, so that a large
 * copy does not hold up small ones. One thread at a time.
 */
final class CallScheduler implements LaneHandler {
    static final int MAX_CALLS = 1 << 16;
    private static final int STEPS = 64;

    /** How long a call that has been given up may keep its caller waiting before the lane to its server is broken for it. */
    private static final Duration GRACE = Duration.ofMillis(100);

    /** What the lane's events have said about one server, and the calls that wait for it. */
    private static final class Server {
        final int id;
        final SequencedSet<RemoteCall<?>> waiting = new LinkedHashSet<>();

        /** Null while the server is not connected. */
        @Nullable
        RemoteRegionInfo region;

        /** How many restarts came before the run of the server that the lane is connected to. */
        int restarts;

        int stepsInFlight;

        Server(int id) {
            this.id = id;
        }
    }

    private final Lane lane;
    private final OperationSubmitter submitter;
    private final NodeResources resources;
    private final ServerRestarts restarts;
    private final EventLoop loop;
    private final Runnable resume;
    private final Server[] servers;
    private final MemorySegment directSlot;
    private final CallStep[] steps = new CallStep[STEPS];
    private final @Nullable RemoteCall<?>[] callsByStep = new RemoteCall<?>[STEPS];
    private final Deque<CallStep> freeSteps = new ArrayDeque<>();

    /** A server that has stopped answering must leave steps for the others. */
    private final int maxStepsPerServer;

    private int calls;
    private int nextServer;
    private boolean isClosed;

    CallScheduler(Lane lane, ServerRestarts restarts, EventLoop loop) {
        this.lane = lane;
        this.submitter = lane.submitter;
        this.resources = lane.state.resources;
        this.restarts = restarts;
        this.loop = loop;
        this.resume = loop.newSignal(this::sendWaiting);
        this.servers = IntStream.range(0, resources.membership.deployment().servers())
                .mapToObj(Server::new)
                .toArray(Server[]::new);
        this.maxStepsPerServer = STEPS / Math.min(lane.nodes().size(), 4);
        MemorySegment staging = resources.buffers.allocate((STEPS + 1L) * CallStep.SLOT_BYTES);
        this.directSlot = staging.asSlice((long) STEPS * CallStep.SLOT_BYTES);
        for (int id = 0; id < STEPS; id++) {
            steps[id] = new CallStep(id, staging.asSlice((long) id * CallStep.SLOT_BYTES, CallStep.SLOT_BYTES));
            freeSteps.add(steps[id]);
        }
    }

    /** Reads or writes the whole segment within the call, or returns false. */
    boolean transferDirectly(Operation operation, long address, MemorySegment local) {
        if (!isDirect(GlobalAddress.node(address))) return false;
        long length = local.byteSize();
        if (submitter.isRegistered(operation, local, 0, length))
            return submitter.transferDirectly(operation, local, 0, length, address);
        if (length > CallStep.SLOT_BYTES) return false;
        if (operation == Operation.WRITE) MemorySegment.copy(local, 0, directSlot, 0, length);
        if (!submitter.transferDirectly(operation, directSlot, 0, length, address)) return false;
        if (operation == Operation.READ) MemorySegment.copy(directSlot, 0, local, 0, length);
        return true;
    }

    /** Returns the old value if the atomic has ended within the call. */
    OptionalLong atomicDirectly(Operation operation, long address, long operand, long expected) {
        return isDirect(GlobalAddress.node(address))
                ? submitter.atomicDirectly(operation, address, operand, expected)
                : OptionalLong.empty();
    }

    private boolean isDirect(int id) {
        Server server = servers[id];
        return server.region != null
                && !isClosed
                && server.restarts == restarts.seen(id)
                && server.restarts == restarts.accepted(id)
                && submitter.isDirect(id);
    }

    /** Takes a call, which ends in the promise. */
    <T> void add(RemoteCall<T> call, Promise<T> promise) {
        call.begin(promise);
        Server server = servers[call.server()];
        try {
            checkAcceptable(call);
        } catch (RuntimeException refusal) {
            promise.fail(refusal);
            return;
        }
        if (!call.hasUnsent()) {
            call.succeed();
            return;
        }
        call.isZeroCopy = isRegistered(call);

        calls++;
        server.waiting.add(call);
        promise.whenDone(() -> onEnded(server, call));
        sendWaiting(server);
        promise.onTimeout(call.timeout, () -> promise.fail(timedOut(server, call)));
    }

    private void checkAcceptable(RemoteCall<?> call) {
        if (isClosed) throw closed(call);
        submitter.checkAllowed(call.operation, call.server());
        if (call.restarts != restarts.seen(call.server())) throw new NodeRestartedException(call.server());
        if (calls < MAX_CALLS) return;
        throw new RdmaException(
                RdmaException.Kind.EXHAUSTED,
                "The %s was not sent, because %d calls are under way. Wait for some of their futures first."
                        .formatted(call, calls));
    }

    /** A simulation always copies, because a caller that cancels a future there cannot wait for the device. */
    private boolean isRegistered(RemoteCall<?> call) {
        RemoteRangeList pieces = call.pieces;
        if (pieces == null || !resources.contextState.platform.hasThreads()) return false;
        for (int i = 0; i < pieces.count; i++) {
            if (!submitter.isRegistered(call.operation, pieces.segments[i], pieces.offsets[i], pieces.lengths[i]))
                return false;
        }
        return true;
    }

    /** If the device still has the caller's memory, the caller hears of the end only once the device has let go. */
    private void onEnded(Server server, RemoteCall<?> call) {
        calls--;
        server.waiting.remove(call);
        if (!call.isZeroCopy || call.stepsInFlight == 0) return;
        Runnable release = call.promise().hold();
        EventLoop.Timer grace = loop.newTimer(() -> lane.abort(server.id));
        grace.start(GRACE);
        call.onIdle = () -> {
            grace.stop();
            release.run();
        };
    }

    private RdmaException timedOut(Server server, RemoteCall<?> call) {
        var message = new StringJoiner(" ")
                .add("The %s did not end within %s.".formatted(call, OptionChecks.time(call.timeout)))
                .add(call.describeEffect());
        lane.state.locked(() -> {
            RemoteNodeState peer = submitter.peerOf(server.id);
            RdmaException refusal = peer.exchange.refusal();
            if (refusal != null) message.add(refusal.getMessage());
            else if (peer.isUp) message.add("Check that node %d runs, or allow longer.".formatted(server.id));
            else message.add("The nodes [%d] %s".formatted(server.id, peer.exchange.describeDelay()));
        });
        return new RdmaException(RdmaException.Kind.TIMED_OUT, message.toString());
    }

    private static RdmaException closed(RemoteCall<?> call) {
        return new RdmaException(
                RdmaException.Kind.DISCONNECTED,
                "This node has closed before the %s ended. %s".formatted(call, call.describeEffect()));
    }

    boolean hasWork() {
        return !isClosed && (calls > 0 || freeSteps.size() < STEPS);
    }

    /** Returns the work done. */
    int poll() {
        return isClosed ? 0 : lane.poll(this, STEPS) + sendWaiting();
    }

    private int sendWaiting() {
        if (calls == 0 || isClosed) return 0;
        int work = 0;
        // The servers take turns at being first to the free steps.
        nextServer = (nextServer + 1) % servers.length;
        for (int i = 0; i < servers.length; i++) work += sendWaiting(servers[(nextServer + i) % servers.length]);
        return work;
    }

    private int sendWaiting(Server server) {
        int work = 0;
        while (!server.waiting.isEmpty() && work < STEPS && advance(server, server.waiting.getFirst())) work++;
        // Steps that end within the call leave no event that would bring the next poll.
        if (work == STEPS) resume.run();
        return work;
    }

    /** Sends the call's next step, or ends the call. Returns false if the call has to wait. */
    private boolean advance(Server server, RemoteCall<?> call) {
        RemoteRegionInfo region = server.region;
        RdmaException nodeFailure = resources.failure;
        if (call.promise().isDone()) return server.waiting.remove(call);
        if (nodeFailure != null) return fail(server, call, nodeFailure);
        if (call.restarts != restarts.seen(server.id)) return fail(server, call, new NodeRestartedException(server.id));
        if (region == null || freeSteps.isEmpty() || server.stepsInFlight == maxStepsPerServer) return false;
        if (server.restarts != call.restarts) {
            // Another lane has met the server's successor, so this one must not use what may be left of the old server.
            server.region = null;
            lane.abort(server.id);
            return false;
        }
        CallStep step = freeSteps.getLast();
        try {
            if (call.stepsSent == 0 && call.pieces != null) checkBounds(call.pieces, region);
            Outcome outcome = step.submit(call, submitter);
            if (outcome != Outcome.FULL) onSent(server, call, outcome);
            return outcome != Outcome.FULL;
        } catch (IllegalArgumentException | IllegalStateException | IndexOutOfBoundsException | RdmaException refusal) {
            return fail(server, call, refusal);
        } finally {
            if (callsByStep[step.id] == null) step.clear();
        }
    }

    /** A call of several steps must not write the first ones and then fail for a later one. */
    private static void checkBounds(RemoteRangeList pieces, RemoteRegionInfo region) {
        for (int i = 0; i < pieces.count; i++) region.locate(pieces.remotes[i], pieces.lengths[i]);
    }

    private static boolean fail(Server server, RemoteCall<?> call, RuntimeException cause) {
        server.waiting.remove(call);
        call.promise().fail(cause);
        return true;
    }

    private void onSent(Server server, RemoteCall<?> call, Outcome outcome) {
        CallStep step = freeSteps.removeLast();
        callsByStep[step.id] = call;
        server.stepsInFlight++;
        call.stepsInFlight++;
        call.stepsSent++;
        if (call.hasUnsent()) server.waiting.addLast(call);
        else server.waiting.remove(call);
        if (outcome == Outcome.DONE) onCompleted(server.id, step.id);
    }

    private RemoteCall<?> callOf(long stepId) {
        return Objects.requireNonNull(callsByStep[(int) stepId]);
    }

    @Override
    public void onAtomic(int node, long id, long oldValue) {
        callOf(id).oldValue = oldValue;
        onCompleted(node, id);
    }

    @Override
    public void onCompleted(int node, long id) {
        RemoteCall<?> call = callOf(id);
        try {
            if (call.operation == Operation.READ && !call.promise().isDone()) steps[(int) id].copyOut();
        } catch (IllegalStateException freed) {
            fail(servers[node], call, freed);
        }
        onStepEnded(servers[node], (int) id);
    }

    @Override
    public void onFailed(OperationFailure failure) {
        RemoteCall<?> call = callOf(failure.id());
        if (failure.wasNeverSent()) call.stepsSent--;
        if (call.failure == null) call.failure = failure;
        servers[failure.node()].waiting.remove(call);
        onStepEnded(servers[failure.node()], (int) failure.id());
    }

    private void onStepEnded(Server server, int id) {
        RemoteCall<?> call = callOf(id);
        callsByStep[id] = null;
        steps[id].clear();
        freeSteps.add(steps[id]);
        server.stepsInFlight--;
        if (--call.stepsInFlight > 0) return;
        OperationFailure failure = call.failure;
        if (call.promise().isDone()) {
            call.onIdle.run();
        } else if (failure == null) {
            if (!call.hasUnsent()) call.succeed();
        } else if (failure.remedy() != OperationFailure.Remedy.FIX_PROGRAM && call.maySendAgain()) {
            call.rewind();
            server.waiting.add(call);
        } else {
            String message = "The %s has failed. %s %s".formatted(call, call.describeEffect(), failure.getMessage());
            call.promise().fail(new RdmaException(failure.kind(), message, failure));
        }
    }

    @Override
    public void onBroken(int node, RdmaException cause) {
        servers[node].region = null;
        lane.rebuildSoon(node);
    }

    /** The region may already be that of a later connection. The lane then sends nothing before it has told of a break. */
    @Override
    public void onConnected(int node, long generation) {
        RemoteNodeState peer = submitter.peerOf(node);
        // Another lane may have met the server's successor by now, and this old connection must not count as a restart.
        if (!peer.isUp) return;
        RemoteRegionInfo region = Objects.requireNonNull(peer.region);
        servers[node].region = region;
        servers[node].restarts = restarts.onConnected(node, region.incarnation());
    }

    /** Closes the lane, which lets the steps in flight finish unless {@code isAbort}, and fails the other calls. */
    void close(boolean isAbort) {
        isClosed = true;
        if (isAbort) lane.abort();
        lane.close(this);
        for (Server server : servers) {
            for (RemoteCall<?> call : List.copyOf(server.waiting)) fail(server, call, closed(call));
        }
    }
}
