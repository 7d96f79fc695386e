package io.verbena.faults;

import io.verbena.base.RdmaException;
import io.verbena.messaging.Endpoint;
import io.verbena.messaging.EndpointHandler;
import io.verbena.messaging.EndpointOptions;
import io.verbena.messaging.Message;
import io.verbena.messaging.Peer;
import io.verbena.transport.ChosenPath;
import io.verbena.transport.ConnectionState;
import io.verbena.transport.Testbed;
import java.nio.ByteBuffer;
import java.util.List;

final class MessagingEnd extends ConnectionEnd implements EndpointHandler {
    private final Endpoint endpoint;
    private Peer peer;

    private MessagingEnd(Testbed bed) {
        super(bed.newContext());
        endpoint = Endpoint.open(
                context, EndpointOptions.builder().maxPeers(1).queueDepth(4).build(), this);
        keepPolling(bed, endpoint::poll, endpoint::join);
    }

    static List<ConnectionEnd> connect(Testbed bed) {
        var near = new MessagingEnd(bed);
        var far = new MessagingEnd(bed);
        near.connectTo(bed, far);
        return List.of(near, far);
    }

    @Override
    boolean offer(ByteBuffer bytes) {
        return peer.state() == ConnectionState.CONNECTED && count(peer.trySend(bytes) != Peer.BACK_PRESSURED);
    }

    @Override
    ChosenPath path() {
        return peer.path().orElseThrow();
    }

    @Override
    void connectTo(Testbed bed, ConnectionEnd far) {
        endpoint.connect(((MessagingEnd) far).endpoint.address());
    }

    @Override
    void close() {
        peer.close();
    }

    @Override
    void abort() {
        endpoint.peers().forEach(Peer::abort);
        endpoint.close();
    }

    @Override
    public void onConnected(Peer connected) {
        peer = connected;
        isConnected = true;
    }

    @Override
    public void onMessage(Message message) {
        arrived.writeBytes(message.toByteArray());
    }

    @Override
    public void onSent(Peer to, long handle) {
        onResult(true);
    }

    @Override
    public void onSendFailed(Peer to, long handle, RdmaException failure) {
        onResult(false);
    }

    @Override
    public void onDisconnected(Peer gone) {
        onEnded(gone.failure().isPresent());
    }
}
