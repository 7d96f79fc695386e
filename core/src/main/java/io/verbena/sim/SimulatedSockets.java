package io.verbena.sim;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import io.verbena.base.Gid;
import io.verbena.internal.runtime.Sockets;
import java.io.IOException;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.Channel;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * TCP for one simulated host, at the addresses of its devices. No data is lost. Delivery waits while the path is cut or
 * stalled or a device is paused, and a crashed host stops responding.
 */
final class SimulatedSockets implements Sockets {
    private static final int BUFFER_BYTES = 1 << 16;
    private static final int FIRST_FREE_PORT = 49152;
    private static final long RETRY_NANOS = MILLISECONDS.toNanos(50);

    private final SimulatedNetwork network;
    private final VirtualClock clock;
    private final List<SimulatedDevice> devices;
    private int connections;

    SimulatedSockets(SimulatedNetwork network, VirtualClock clock, List<SimulatedDevice> devices) {
        this.network = network;
        this.clock = clock;
        this.devices = devices;
    }

    final class SimulatedListener implements Listener {
        private final Queue<SimulatedChannel> waiting = new ArrayDeque<>();
        private final InetSocketAddress address;
        private final Runnable onReady;

        private SimulatedListener(InetSocketAddress address, Runnable onReady) {
            this.address = address;
            this.onReady = onReady;
        }

        @Override
        public InetSocketAddress address() {
            return address;
        }

        @Override
        public @Nullable Channel accept() {
            return waiting.poll();
        }

        @Override
        public void awaitAcceptable() {}

        @Override
        public void close() {
            devices.forEach(device -> device.listeners.remove(address.getPort(), this));
            waiting.forEach(SimulatedChannel::close);
        }
    }

    @Override
    public Listener listen(InetSocketAddress address, Runnable onReady) throws IOException {
        boolean isAny = address.getAddress().isAnyLocalAddress();
        List<SimulatedDevice> bound = devices.stream()
                .filter(device -> isAny || addressOf(device).equals(address.getAddress()))
                .toList();
        int port = (address.getPort() != 0
                        ? IntStream.of(address.getPort())
                        : IntStream.range(FIRST_FREE_PORT, 1 << 16))
                .filter(free ->
                        !bound.isEmpty() && bound.stream().noneMatch(device -> device.listeners.containsKey(free)))
                .findFirst()
                .orElseThrow(() -> new BindException("the port is taken, or the address is another host's"));
        var listener = new SimulatedListener(new InetSocketAddress(addressOf(bound.getFirst()), port), onReady);
        bound.forEach(device -> device.listeners.put(port, listener));
        return listener;
    }

    @Override
    public Channel connect(InetSocketAddress address) throws IOException {
        SimulatedDevice target = network.devices.get(Gid.of(address.getAddress()));
        if (target == null) throw new ConnectException("No route to host");
        int ownPort = FIRST_FREE_PORT + connections++ % ((1 << 16) - FIRST_FREE_PORT);
        var client = new SimulatedChannel(devices.getFirst(), ownPort, target, address.getPort());
        client.transmit(() -> {
            SimulatedListener listener = target.listeners.get(address.getPort());
            var server = new SimulatedChannel(target, address.getPort(), client.own, ownPort);
            if (listener != null) {
                server.other = client;
                listener.waiting.add(server);
                listener.onReady.run();
            }
            server.transmit(() -> client.onConnectReply(listener == null ? null : server));
        });
        return client;
    }

    @Override
    public List<InetAddress> resolve(String host) throws UnknownHostException {
        return List.of(network.devices.values().stream()
                .filter(device -> host.equals(device.name())
                        || host.equals(addressOf(device).getHostAddress()))
                .map(SimulatedSockets::addressOf)
                .findFirst()
                .orElseThrow(() -> new UnknownHostException(host)));
    }

    @Override
    public InetAddress localAddressFor(InetAddress peer) {
        return addressOf(devices.getFirst());
    }

    private static InetAddress addressOf(SimulatedDevice device) {
        return device.packetIo.gid.toInetAddress();
    }

    @Override
    public void close() {}

    private final class SimulatedChannel implements Channel {
        private final SimulatedDevice own;
        private final SimulatedDevice remote;
        private final int ownPort;
        private final int remotePort;
        private final Queue<Runnable> inFlight = new ArrayDeque<>();
        private final Queue<ByteBuffer> arrived = new ArrayDeque<>();
        private Runnable onReady = () -> {};
        private @Nullable SimulatedChannel other;
        private int unread;
        private boolean isRefused;
        private boolean hasEnded;
        private boolean isReset;
        private boolean isClosed;

        SimulatedChannel(SimulatedDevice own, int ownPort, SimulatedDevice remote, int remotePort) {
            this.ownPort = ownPort;
            this.remotePort = remotePort;
            this.own = own;
            this.remote = remote;
        }

        /** Runs the action at the other end after the network's delay, in order with earlier actions. */
        void transmit(Runnable arrival) {
            inFlight.add(arrival);
            if (inFlight.size() == 1) deliverAfter(network.conditions.delay().toNanos());
        }

        private void deliverAfter(long nanos) {
            clock.at(clock.nanoTime() + nanos, () -> {
                if (own.isDown() || remote.isDown()) return;
                if (!network.isPathOpen(own, remote)) deliverAfter(RETRY_NANOS);
                else while (!inFlight.isEmpty()) inFlight.remove().run();
            });
        }

        void onConnectReply(@Nullable SimulatedChannel server) {
            other = server;
            isRefused = server == null;
            if (isClosed) close();
            onReady.run();
        }

        @Override
        public void onReady(Runnable action) {
            onReady = action;
        }

        @Override
        public boolean finishConnecting() throws IOException {
            if (isRefused) throw new ConnectException("Connection refused");
            return other != null;
        }

        @Override
        public long tryRead(ByteBuffer target) throws IOException {
            if (isReset && arrived.isEmpty()) throw new SocketException("Connection reset");
            int before = target.position();
            while (target.hasRemaining() && !arrived.isEmpty()) {
                ByteBuffer oldest = arrived.element();
                int bytes = Math.min(target.remaining(), oldest.remaining());
                target.put(oldest.slice(oldest.position(), bytes));
                if (!oldest.position(oldest.position() + bytes).hasRemaining()) arrived.remove();
            }
            int read = target.position() - before;
            SimulatedChannel writer = other;
            if (read > 0 && writer != null) {
                writer.unread -= read;
                writer.onReady.run();
            }
            return read == 0 && hasEnded && arrived.isEmpty() ? -1 : read;
        }

        @Override
        public long tryRead(ByteBuffer[] targets) throws IOException {
            long total = tryRead(targets[0]);
            for (int i = 1; i < targets.length && !arrived.isEmpty(); i++) total += tryRead(targets[i]);
            return total;
        }

        @Override
        public boolean tryWrite(ByteBuffer[] sources) throws IOException {
            for (ByteBuffer source : sources) {
                if (!tryWrite(source)) return false;
            }
            return true;
        }

        @Override
        public void awaitReadable() {
            if (!arrived.isEmpty() || hasEnded) onReady.run();
        }

        /** Nothing needs arming, because the reading end runs {@link #onReady} whenever it makes room. */
        @Override
        public void awaitWritable() {}

        @Override
        public void keepAlive(Duration silence) {}

        @Override
        public boolean tryWrite(ByteBuffer source) throws IOException {
            if (isReset) throw new SocketException("Broken pipe");
            SimulatedChannel reader = Objects.requireNonNull(other);
            byte[] taken = new byte[Math.min(source.remaining(), BUFFER_BYTES - unread)];
            source.get(taken);
            unread += taken.length;
            if (taken.length > 0) {
                transmit(() -> {
                    if (reader.isClosed) reader.reset();
                    else reader.arrived.add(ByteBuffer.wrap(taken));
                    reader.onReady.run();
                });
            }
            return !source.hasRemaining();
        }

        @Override
        public InetSocketAddress localSocketAddress() {
            return new InetSocketAddress(addressOf(own), ownPort);
        }

        @Override
        public InetSocketAddress remoteSocketAddress() {
            return new InetSocketAddress(addressOf(remote), remotePort);
        }

        @Override
        public void shutdownOutput() {
            sendEnd(false);
        }

        @Override
        public void reset() {
            isClosed = true;
            sendEnd(true);
        }

        @Override
        public void close() {
            isClosed = true;
            sendEnd(!arrived.isEmpty());
        }

        private void sendEnd(boolean resets) {
            SimulatedChannel reader = other;
            if (reader == null) return;
            transmit(() -> {
                reader.isReset |= resets;
                reader.hasEnded = true;
                reader.onReady.run();
            });
        }
    }
}
