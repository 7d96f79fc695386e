package io.verbena.cli.perf;

import static java.nio.file.StandardOpenOption.WRITE;

import io.verbena.base.Access;
import io.verbena.base.Capability;
import io.verbena.base.Limit;
import io.verbena.cli.support.CommandFailure;
import io.verbena.internal.util.ByteSizes;
import io.verbena.verbs.Completion;
import io.verbena.verbs.CompletionHandler;
import io.verbena.verbs.CompletionQueue;
import io.verbena.verbs.Device;
import io.verbena.verbs.ProtectionDomain;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import io.verbena.verbs.Region;
import io.verbena.verbs.RemoteRegion;
import io.verbena.verbs.SendFlags;
import java.lang.foreign.MemorySegment;

/**
 * The base of the verbs tests: a connected RC queue pair, and two rows of message slots. Message {@code n} is sent from
 * slot {@code n % window} of the send buffer into the same slot of the peer's receive buffer.
 */
abstract class VerbsWorkload implements Workload, CompletionHandler {
    private static final int MAX_WINDOW = 1024;
    private static final int POLL_LIMIT = 64;
    private static final int LATENCY_WINDOW = 256;

    final TestPlan plan;
    final PayloadPattern payload;
    final long size;
    /** How many messages may be in flight. It is a power of two. */
    final int window;

    final RcQueuePair queuePair;
    final Region sendBuffer;
    final Region receiveBuffer;
    final MemorySegment outgoing;
    final MemorySegment incoming;
    final RemoteRegion peerSendBuffer;
    final RemoteRegion peerReceiveBuffer;
    final SpinTimeout spinTimeout;

    /** Sequence numbers start at 1, so that zeroed memory holds no message. */
    long nextPosted = 1;

    long nextCompleted = 1;

    private final ProtectionDomain domain;
    private final CompletionQueue completions;
    private final SendFlags signaled;
    private final SendFlags unsignaled;
    private final long stride;
    private final int signalMask;

    VerbsWorkload(TestPlan plan, Device device, QueuePairOptions options, ControlConnection peer) {
        this.plan = plan;
        size = plan.size();
        if (size > device.limit(Limit.MESSAGE_BYTES)) {
            throw new CommandFailure("%s takes messages of up to %s. Give a smaller size."
                    .formatted(device.name(), ByteSizes.format(device.limit(Limit.MESSAGE_BYTES))));
        }
        if (plan.test().layer() == TestPlan.Layer.ATOMIC && !device.supports(Capability.ATOMICS))
            throw new CommandFailure("%s has no atomics. Leave %s out.".formatted(device.name(), plan.test()));
        payload = new PayloadPattern(size, plan.verify());
        spinTimeout = new SpinTimeout(peer, size);
        stride = (size + Long.BYTES - 1) & -Long.BYTES;
        window = windowFor(plan, device.limit(Limit.QUEUE_DEPTH));
        signalMask = Math.max(1, window / 4) - 1;
        domain = device.newDomain();
        completions = device.newCompletionQueue(3 * window + 1);
        sendBuffer = domain.allocate(window * stride, Access.REMOTE_READ);
        Access remoteRight = plan.test().layer() == TestPlan.Layer.ATOMIC ? Access.REMOTE_ATOMIC : Access.REMOTE_WRITE;
        receiveBuffer = domain.allocate(window * stride, Access.LOCAL_WRITE, remoteRight);
        outgoing = sendBuffer.segment();
        incoming = receiveBuffer.segment();
        queuePair = domain.newRcQueuePair(
                completions,
                options.toBuilder()
                        .sendDepth(window)
                        .receiveDepth(window)
                        .readDepth(128)
                        .build());
        boolean sendsData =
                plan.test().layer() == TestPlan.Layer.SEND || plan.test().layer() == TestPlan.Layer.WRITE;
        signaled = sendsData && size <= queuePair.sizes().inlineBytes() ? SendFlags.INLINE : SendFlags.SIGNALED;
        unsignaled = signaled.and(SendFlags.UNSIGNALED);
        queuePair.connect(
                QueuePairAddress.fromBytes(peer.exchange(queuePair.address().toBytes())));
        peerSendBuffer =
                RemoteRegion.fromBytes(peer.exchange(sendBuffer.remote().toBytes()));
        peerReceiveBuffer =
                RemoteRegion.fromBytes(peer.exchange(receiveBuffer.remote().toBytes()));
        peer.checkSame("window", window);
    }

    /** Returns the window for a test, which is at most {@code depth}. */
    static int windowFor(TestPlan plan, long depth) {
        long most = plan.test().measure() == TestPlan.Measure.LAT ? LATENCY_WINDOW : MAX_WINDOW;
        return (int) Long.highestOneBit(Math.min(Math.clamp(plan.windowBytes() / plan.size(), 2, most), depth));
    }

    static Workload open(
            TestPlan plan, Device device, QueuePairOptions options, ControlConnection peer, boolean isClient) {
        return switch (plan.test().layer()) {
            case SEND -> new SendWorkload(plan, device, options, peer, isClient);
            case WRITE ->
                plan.test().isPingPong()
                        ? new WriteLatencyWorkload(plan, device, options, peer)
                        : new OneSidedWorkload(plan, device, options, peer);
            default -> new OneSidedWorkload(plan, device, options, peer);
        };
    }

    @Override
    public final String device() {
        return domain.device().name();
    }

    final long slotOf(long sequence) {
        return (sequence & (window - 1)) * stride;
    }

    /** Signals one request in each quarter of the window, and any request that the caller will wait for. */
    final SendFlags flagsFor(long sequence, boolean isAwaited) {
        return isAwaited || (sequence & signalMask) == 0 ? signaled : unsignaled;
    }

    final void awaitFreeSlot() {
        while (nextPosted - nextCompleted == window) poll();
    }

    final void awaitAllCompleted() {
        while (nextCompleted < nextPosted) poll();
    }

    /** Checks the result of a {@code try...} call for which the window guarantees room. */
    static void checkPosted(boolean posted) {
        if (!posted) throw new IllegalStateException("A queue was full within its window");
    }

    final void poll() {
        if (completions.poll(this, POLL_LIMIT) > 0) spinTimeout.onProgress();
        else spinTimeout.onIdle();
    }

    @Override
    public final void onCompletion(Completion completion) {
        if (!completion.isSuccess()) throw failed(completion);
        if (completion.isReceive()) onReceived(completion);
        else onCompleted(completion.id());
    }

    private static CommandFailure failed(Completion completion) {
        return new CommandFailure("The connection broke, perhaps because the peer has gone: %s. %s"
                .formatted(completion, completion.explanation()));
    }

    /** Called when the request with this sequence number has completed, and so have all earlier requests. */
    void onCompleted(long sequence) {
        nextCompleted = sequence + 1;
    }

    void onReceived(Completion completion) {}

    @Override
    public final void close() {
        queuePair.close();
        completions.close();
        sendBuffer.close();
        receiveBuffer.close();
        domain.close();
    }
}
