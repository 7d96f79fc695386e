package io.verbena.faults;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.verbena.base.RdmaException;
import io.verbena.multirail.Channel;
import io.verbena.multirail.ChannelHandler;
import io.verbena.multirail.MultirailEndpoint;
import io.verbena.multirail.MultirailOptions;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Lease;
import io.verbena.transport.Testbed;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;

final class MultirailEnd extends ConnectionEnd implements ChannelHandler {
    private static final int BUFFERS = 4;

    private final MultirailEndpoint endpoint;
    private final Lease buffers = context.lease((long) BUFFERS * MAX_BYTES);
    private Channel channel;

    private MultirailEnd(Testbed bed) {
        super(bed.newContext());
        endpoint = MultirailEndpoint.open(
                context,
                MultirailOptions.builder().maxChannels(1).queueDepth(BUFFERS).build(),
                this);
        keepPolling(bed, endpoint::poll, endpoint::join);
    }

    static List<ConnectionEnd> connect(Testbed bed) {
        var near = new MultirailEnd(bed);
        var far = new MultirailEnd(bed);
        near.connectTo(bed, far);
        return List.of(near, far);
    }

    @Override
    boolean offer(ByteBuffer bytes) {
        if (pending == BUFFERS || channel.state() != ConnectionState.CONNECTED) return false;
        try (Lease message = context.lease(bytes.remaining())) {
            message.segment().copyFrom(MemorySegment.ofBuffer(bytes));
            return count(channel.trySend(0, message));
        }
    }

    private void post(long slot) {
        if (channel.state() == ConnectionState.CONNECTED)
            channel.tryReceive(slot, buffers, slot * MAX_BYTES, MAX_BYTES);
    }

    @Override
    ChosenPath path() {
        return channel.path().orElseThrow();
    }

    @Override
    void connectTo(Testbed bed, ConnectionEnd far) {
        endpoint.connect(
                bed.addressOf(far.context).getHostAddress(),
                ((MultirailEnd) far).endpoint.listen(0).getPort());
    }

    @Override
    void close() {
        channel.close();
    }

    @Override
    void abort() {
        endpoint.channels().forEach(Channel::abort);
        endpoint.close();
        buffers.close();
    }

    @Override
    public void onConnected(Channel connected) {
        channel = connected;
        isConnected = true;
        for (int slot = 0; slot < BUFFERS; slot++) post(slot);
    }

    @Override
    public void onReceived(Channel from, long slot, long size) {
        arrived.writeBytes(buffers.segment().asSlice(slot * MAX_BYTES, size).toArray(JAVA_BYTE));
        post(slot);
    }

    @Override
    public void onReceiveFailed(Channel from, long slot, RdmaException failure) {}

    @Override
    public void onSent(Channel to, long id) {
        onResult(true);
    }

    @Override
    public void onSendFailed(Channel to, long id, RdmaException failure) {
        onResult(false);
    }

    @Override
    public void onDisconnected(Channel gone) {
        onEnded(gone.failure().isPresent());
    }
}
