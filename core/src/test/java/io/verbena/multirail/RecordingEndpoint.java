package io.verbena.multirail;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.base.RdmaException;
import io.verbena.transport.Context;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** An endpoint on a testbed, which records every event of its handler. */
class RecordingEndpoint implements ChannelHandler {
    record Result(Channel channel, long id, long size, RdmaException failure) {}

    final Context context;
    final MultirailEndpoint endpoint;
    final List<Result> sent = new ArrayList<>();
    final List<Result> received = new ArrayList<>();
    final List<Channel> connected = new ArrayList<>();
    final List<Channel> disconnected = new ArrayList<>();
    private final Map<Long, Lease> buffers = new HashMap<>();
    private final Testbed bed;
    private final InetSocketAddress address;
    private Runnable stopPolling;

    RecordingEndpoint(Testbed bed, Context context, MultirailOptions.Builder options) {
        this.bed = bed;
        this.context = context;
        this.endpoint = MultirailEndpoint.open(context, options.build(), this);
        this.address = endpoint.listen(new InetSocketAddress(bed.addressOf(context), 0));
        startPolling();
    }

    static MultirailOptions.Builder options() {
        return MultirailOptions.builder().maxChannels(4);
    }

    /** Returns the same bytes for the same arguments. */
    static byte[] bytes(long seed, long size) {
        byte[] bytes = new byte[(int) size];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }

    final void startPolling() {
        stopPolling = bed.keepPolling(endpoint::poll, endpoint::join);
    }

    final void stopPolling() {
        stopPolling.run();
    }

    Channel dial(RecordingEndpoint other) {
        return endpoint.connect(other.address.getAddress().getHostAddress(), other.address.getPort());
    }

    /** Returns this end's channel. The other end's is the last in its {@link #connected}. */
    Channel connect(RecordingEndpoint other) {
        int before = other.connected.size();
        Channel channel = dial(other);
        bed.until(() -> channel.state().hasEnded() || (connected.contains(channel) && other.connected.size() > before));
        assertThat(channel.failure()).isEmpty();
        return channel;
    }

    /** Sends a message whose bytes follow from the id. */
    void send(Channel channel, long id, long size) {
        try (Lease lease = context.lease(size)) {
            lease.segment().copyFrom(MemorySegment.ofArray(bytes(id, size)));
            assertThat(channel.trySend(id, lease)).isTrue();
        }
    }

    Lease post(Channel channel, long id, long size) {
        buffers.put(id, context.lease(size));
        assertThat(channel.tryReceive(id, buffers.get(id))).isTrue();
        return buffers.get(id);
    }

    /** Takes back the oldest receive, and posts another buffer under its id. Returns the old buffer. */
    Lease replaceBuffer(Channel channel, long id) {
        Lease old = buffers.remove(id);
        assertThat(channel.withdrawReceive(0)).isTrue();
        post(channel, id, old.size());
        return old;
    }

    /** Sends so many messages into buffers that just fit, and checks them. */
    void transfer(Channel channel, RecordingEndpoint to, Channel back, int count, long size) {
        int sentBefore = sent.size();
        int receivedBefore = to.received.size();
        for (int id = 0; id < count; id++) {
            to.post(back, id, size);
            send(channel, id, size);
        }
        bed.until(() -> sent.size() == sentBefore + count && to.received.size() == receivedBefore + count);
        assertThat(Stream.concat(
                        sent.stream().skip(sentBefore), to.received.stream().skip(receivedBefore)))
                .extracting(Result::failure)
                .containsOnlyNulls();
        assertThat(to.received.stream().skip(receivedBefore)).allMatch(result -> result.size == size);
    }

    long leasedBytes() {
        return context.counters().get("pool.leased_bytes");
    }

    @Override
    public void onReceived(Channel channel, long id, long size) {
        try (Lease buffer = buffers.remove(id)) {
            assertThat(buffer.segment().asSlice(0, size).mismatch(MemorySegment.ofArray(bytes(id, size))))
                    .as("the first wrong byte of message %d", id)
                    .isEqualTo(-1);
        }
        received.add(new Result(channel, id, size, null));
    }

    @Override
    public void onReceiveFailed(Channel channel, long id, RdmaException failure) {
        buffers.remove(id).close();
        received.add(new Result(channel, id, 0, failure));
    }

    @Override
    public void onSent(Channel channel, long id) {
        sent.add(new Result(channel, id, 0, null));
    }

    @Override
    public void onSendFailed(Channel channel, long id, RdmaException failure) {
        sent.add(new Result(channel, id, 0, failure));
    }

    @Override
    public void onConnected(Channel channel) {
        connected.add(channel);
    }

    @Override
    public void onDisconnected(Channel channel) {
        disconnected.add(channel);
    }
}
