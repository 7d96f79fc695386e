package io.verbena.internal.channel;

import io.verbena.base.Access;
import io.verbena.base.Limit;
import io.verbena.base.Opcode;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.QueueSizes;
import io.verbena.base.RdmaException;
import io.verbena.base.Status;
import io.verbena.verbs.Completion;
import io.verbena.verbs.QueuePairAddress;
import io.verbena.verbs.QueuePairOptions;
import io.verbena.verbs.RcQueuePair;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A {@link FrameChannel} on an RC queue pair: a frame is one SEND, and its tag is the immediate. It receives into the device's
 * shared receive queue if its options name that, and otherwise into {@link #leaseBuffers blocks of its own}.
 */
public final class VerbsFrameChannel extends VerbsFrameSender {
    private static final Listener NOBODY = (_, _, _, _) -> {};

    private final @Nullable SharedReceiveBuffers sharedReceives;
    private @Nullable PrivateReceiveBuffers privateReceives;
    private Listener listener = NOBODY;
    private int mtu;
    private boolean hasHeard;
    private boolean isClosed;

    /**
     * Throws {@link RdmaException} if the device has no queue pair to give.
     *
     * @param signalInterval at least one in this many requests is reported
     */
    public VerbsFrameChannel(DeviceQueues queues, QueuePairOptions options, int signalInterval) {
        super(queues, options, signalInterval);
        this.sharedReceives = options.sharedReceiveQueue().isPresent() ? queues.sharedReceives() : null;
    }

    /**
     * Gives the channel buffers of its own, from the pool. Its peer may then only send frames and pings.
     *
     * @throws RdmaException if the pool has too little room. Close the channel then
     */
    public void leaseBuffers(int blockBytes) {
        leaseScratch();
        pair.modify(
                QueuePairState.INIT,
                QueuePairAttributes.builder()
                        .port(pair.path().port().number())
                        .partitionKeyIndex(pair.options().partitionKeyIndex())
                        .access(Access.REMOTE_WRITE)
                        .build());
        privateReceives = new PrivateReceiveBuffers(this, blockBytes);
        privateReceives.postAll();
    }

    public QueuePairAddress address() {
        return pair.address();
    }

    public QueueSizes sizes() {
        return pair.sizes();
    }

    /** Throws {@link RdmaException}, or for a wrong address {@link IllegalArgumentException}. */
    public void connect(QueuePairAddress peer) {
        connectBy(own -> own.connect(peer));
        mtu = pair.address().mtu().min(peer.mtu()).bytes();
    }

    /** Like {@link #connect}, for a protocol that sets the queue pair's attributes in its own way. */
    public void connectBy(Consumer<RcQueuePair> transitions) {
        transitions.accept(pair);
        queues.markConnected(pair);
        isUp = true;
    }

    /** Sends a frame that fills a packet, because some paths drop only those. Its token is 0. */
    public void sendProbe() {
        sendZeros(queues.adapter.fit(mtu, Limit.MESSAGE_BYTES));
    }

    public Listener listener() {
        return listener;
    }

    @Override
    public void setListener(Listener next) {
        listener = next;
    }

    @Override
    void onCompletion(Completion completion) {
        if (!completion.isSuccess()) {
            onFailure(completion);
            return;
        }
        hasHeard = true;
        long id = completion.id();
        SharedReceiveBuffers shared = sharedReceives;
        if (!completion.isReceive()) {
            int token = onRequestEnded(id);
            listener.onCompleted(token);
        } else if (shared != null) {
            // A WRITE with an immediate takes a receive too, but leaves it as it was.
            int length = completion.opcode() == Opcode.RECEIVE ? (int) completion.length() : 0;
            listener.onFrame(shared.memoryOf(id), SharedReceiveBuffers.offsetOf(id), length, completion.immediate());
        } else if (privateReceives != null) {
            privateReceives.deliver(completion, listener);
        }
    }

    private void onFailure(Completion completion) {
        boolean isReceive = completion.isReceive();
        fail(
                completion.status() == Status.WR_FLUSH_ERR
                        ? "The peer has died, or has dropped the connection."
                        : completion.explanation());
        // Receives end in order, so a failed one shows that no frame is left behind it in the completion queue.
        if (isReceive) listener.onLastFrameDelivered();
    }

    @Override
    void fail(String reason) {
        if (!isUp) return;
        isUp = false;
        listener.onBroken(reason);
    }

    @Override
    public boolean takeHeard() {
        boolean heard = hasHeard;
        hasHeard = false;
        return heard;
    }

    @Override
    public HeldFrame holdFrame() {
        return Objects.requireNonNull(privateReceives).holdCurrent();
    }

    @Override
    public void deliverArrived() {
        queues.pollUntilDrained();
    }

    @Override
    public void stop() {
        if (!isClosed) QueuePairs.stop(pair);
    }

    @Override
    public void close(Runnable then) {
        if (isClosed) {
            then.run();
            return;
        }
        isUp = false;
        listener = NOBODY;
        queues.close(pair, () -> {
            if (privateReceives != null) privateReceives.close();
            releaseSendMemory();
            then.run();
        });
        isClosed = true; // This comes last, so that a close that an Error has cut short can be repeated.
    }
}
