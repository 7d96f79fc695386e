package io.verbena.stream;

import static org.assertj.core.api.Assertions.assertThat;

import io.verbena.transport.Context;
import io.verbena.transport.Testbed;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** One host of a test: a polled endpoint with a listener, on a testbed. */
final class PolledHost implements StreamHandler {
    final Context context;
    final StreamEndpoint endpoint;
    final StreamListener listener;
    final InetSocketAddress address;
    final List<RecordingSocket> accepted = new ArrayList<>();
    final Runnable stopPolling;
    boolean readsAtOnce = true;
    Consumer<RecordingSocket> onAccepted = _ -> {};
    private final Testbed bed;

    PolledHost(Testbed bed, Context context, StreamOptions.Builder options) throws IOException {
        this.bed = bed;
        this.context = context;
        this.endpoint = StreamEndpoint.open(context, options.build());
        this.listener = endpoint.listen(new InetSocketAddress(bed.addressOf(context), 0), this);
        this.address = listener.address();
        this.stopPolling = bed.keepPolling(endpoint::poll, endpoint::join);
    }

    /** The delay is long, because one thread polls both ends, and under emulation one end may take over a second. */
    static StreamOptions.Builder options() {
        return StreamOptions.builder().plainTcpDelay(Testbed.PATIENCE);
    }

    RecordingSocket dial(PolledHost server, Hello hello) throws IOException {
        return new RecordingSocket(
                endpoint.connect(server.address.getAddress().getHostAddress(), server.address.getPort(), hello, this),
                readsAtOnce);
    }

    record Pair(RecordingSocket near, RecordingSocket far) {}

    Pair connect(PolledHost server) throws IOException {
        return connect(server, Hello.VERBENA);
    }

    Pair connect(PolledHost server, Hello hello) throws IOException {
        int before = server.accepted.size();
        RecordingSocket near = dial(server, hello);
        bed.until(() -> near.disconnects > 0 || (near.isConnected && server.accepted.size() > before));
        assertThat(near.socket.failure()).isEmpty();
        return new Pair(near, server.accepted.getLast());
    }

    IOException failToConnect(PolledHost server, Hello hello) throws IOException {
        RecordingSocket near = dial(server, hello);
        bed.until(() -> near.disconnects > 0);
        assertThat(near.isConnected).isFalse();
        return near.socket.failure().orElseThrow();
    }

    long leasedBytes() {
        return context.counters().get("pool.leased_bytes");
    }

    private static RecordingSocket endOf(StreamSocket socket) {
        return (RecordingSocket) socket.attachment();
    }

    @Override
    public void onConnected(StreamSocket socket) {
        boolean isAccepted = socket.attachment() == null;
        if (isAccepted) accepted.add(new RecordingSocket(socket, readsAtOnce));
        endOf(socket).isConnected = true;
        if (isAccepted) onAccepted.accept(endOf(socket));
        endOf(socket).write();
    }

    @Override
    public void onReadable(StreamSocket socket) {
        endOf(socket).read();
    }

    @Override
    public void onWritable(StreamSocket socket) {
        endOf(socket).write();
    }

    @Override
    public void onDisconnected(StreamSocket socket) {
        endOf(socket).disconnects++;
    }
}
