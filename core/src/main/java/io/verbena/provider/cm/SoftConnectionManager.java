package io.verbena.provider.cm;

import io.verbena.base.Poller;
import io.verbena.base.QueuePairAttributes;
import io.verbena.base.QueuePairState;
import io.verbena.base.RdmaException;
import io.verbena.provider.spi.ConnectionErrors;
import io.verbena.provider.spi.ConnectionEvent;
import io.verbena.provider.spi.ConnectionHandle;
import io.verbena.provider.spi.ConnectionManagerHandle;
import io.verbena.provider.spi.ConnectionParameters;
import io.verbena.provider.spi.ListenerHandle;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** The part of a software provider's connection manager that puts the handles on a {@link CmAgent}, and queues their events. */
public abstract class SoftConnectionManager implements ConnectionManagerHandle {
    private static final int PORT_ATTEMPTS = 100;

    protected final CmAgent agent;
    /** The handles that are open. {@link #withAgent} guards the map. */
    private final Map<CmConnection, Handle> handles = new LinkedHashMap<>();

    private final Queue<ConnectionEvent> events = new ArrayDeque<>();
    private final List<Poller.Membership> pollers = new ArrayList<>();

    protected SoftConnectionManager(CmAgent agent) {
        this.agent = agent;
    }

    /** Runs the action with the agent to itself, and gives it the time. */
    protected abstract void withAgent(LongConsumer action);

    /**
     * Makes callers for this address reach the agent. Returns the action that undoes this, or null if the address is taken.
     *
     * @throws RdmaException if the device cannot listen there
     */
    protected abstract @Nullable Runnable tryBind(InetSocketAddress local);

    @Override
    public final ListenerHandle listen(InetSocketAddress local, int backlog) {
        for (int attempts = local.getPort() == 0 ? PORT_ATTEMPTS : 1; attempts > 0; attempts--) {
            var address = new InetSocketAddress(
                    local.getAddress(), local.getPort() == 0 ? agent.randomPort() : local.getPort());
            Runnable unbind = tryBind(address);
            if (unbind == null) continue;
            var listener = new Listener(address, unbind);
            withAgent(_ -> listener.isListening = agent.tryListen(new CmListener(listener, backlog, this::onEvent)));
            if (listener.isListening) return listener;
            unbind.run();
        }
        throw ConnectionErrors.addressInUse(local);
    }

    /** Begins a connection, and gives it to {@code onCreated} before any message can come for it. */
    protected final ConnectionHandle connect(
            CmLink link,
            InetAddress source,
            InetSocketAddress remote,
            ConnectionParameters own,
            Consumer<CmConnection> onCreated) {
        List<Handle> created = new ArrayList<>(1);
        withAgent(now -> {
            CmConnection connection = agent.connect(link, source, remote, own, this::onEvent, now);
            onCreated.accept(connection);
            created.add(handles.computeIfAbsent(connection, Handle::new));
        });
        return created.getFirst();
    }

    private void onEvent(CmConnection connection, Function<ConnectionHandle, ConnectionEvent> factory) {
        ConnectionEvent event = factory.apply(handles.getOrDefault(connection, new Handle(connection)));
        if (event instanceof ConnectionEvent.Requested) handles.put(connection, (Handle) event.connection());
        if (!handles.containsKey(connection)) return;
        synchronized (events) {
            events.add(event);
            pollers.stream().filter(Poller.Membership::isOpen).forEach(Poller.Membership::wakeup);
        }
    }

    @Override
    public @Nullable ConnectionEvent next() {
        synchronized (events) {
            return events.poll();
        }
    }

    @Override
    public void wakeOnEvent(Poller.Membership member) {
        synchronized (events) {
            pollers.removeIf(poller -> !poller.isOpen());
            pollers.add(member);
        }
    }

    /** The connections that are left are those whose requests nobody has taken. */
    @Override
    public void close() {
        withAgent(now -> {
            List<CmConnection> left = List.copyOf(handles.keySet());
            handles.clear();
            left.forEach(connection -> connection.close(now));
        });
    }

    private final class Listener implements ListenerHandle {
        private final InetSocketAddress address;
        private final Runnable unbind;
        private boolean isListening;

        Listener(InetSocketAddress address, Runnable unbind) {
            this.address = address;
            this.unbind = unbind;
        }

        @Override
        public InetSocketAddress address() {
            return address;
        }

        @Override
        public void close() {
            withAgent(_ -> agent.stopListening(address));
            unbind.run();
        }
    }

    private final class Handle implements ConnectionHandle {
        private final CmConnection connection;

        Handle(CmConnection connection) {
            this.connection = connection;
        }

        @Override
        public InetSocketAddress localAddress() {
            return connection.localAddress();
        }

        @Override
        public InetSocketAddress remoteAddress() {
            return connection.remoteAddress();
        }

        /** It needs no lock, because it reads only what was settled before the event that led here. */
        @Override
        public QueuePairAttributes attributesFor(QueuePairState state) {
            return connection.attributesFor(state);
        }

        @Override
        public void accept(ConnectionParameters own) {
            withAgent(now -> connection.accept(own, now));
        }

        @Override
        public void reject(byte[] privateData) {
            withAgent(_ -> connection.reject(privateData));
        }

        @Override
        public void establish() {
            withAgent(_ -> connection.establish());
        }

        @Override
        public void disconnect() {
            withAgent(connection::disconnect);
        }

        @Override
        public void close() {
            withAgent(now -> {
                handles.remove(connection);
                connection.close(now);
            });
        }
    }
}
