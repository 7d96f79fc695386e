package io.verbena.provider.ibverbs;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.verbena.base.EventType;
import io.verbena.base.Poller;
import io.verbena.internal.linux.FileDescriptorHandle;
import io.verbena.provider.spi.DeviceEvent;
import io.verbena.provider.spi.EventSource;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import org.jspecify.annotations.Nullable;

/** Reads events from a file descriptor. Acknowledges each at once, or destroying the event's object would block. */
abstract sealed class IbverbsEventSource<T> implements EventSource<T> {
    final IbverbsDevice device;
    final MemorySegment scratch = Arena.ofAuto().allocate(StructLayouts.Event.SIZE, 8);

    private final int descriptor;
    private boolean closed;

    private IbverbsEventSource(IbverbsDevice device, int descriptor) {
        this.device = device;
        this.descriptor = descriptor;
        FileDescriptorHandle.makeNonBlocking(descriptor);
    }

    abstract @Nullable T read();

    void destroy() {}

    @Override
    public final synchronized @Nullable T next() {
        return closed ? null : read();
    }

    @Override
    public void wakeOnEvent(Poller.Membership member) {
        member.watch(descriptor);
    }

    @Override
    public final synchronized void close() {
        if (!closed) destroy();
        closed = true;
    }

    /** The events of an {@code ibv_comp_channel}. */
    static final class CompletionEvents extends IbverbsEventSource<Object> {
        final long pointer;

        /** The owners of the completion queues that have an event of which the kernel does not know. */
        private final SequencedSet<Object> raised = new LinkedHashSet<>();

        private final List<Poller.Membership> pollers = new ArrayList<>();

        CompletionEvents(IbverbsDevice device, long pointer) {
            super(device, LibIbverbs.intAt(pointer + StructLayouts.Channel.DESCRIPTOR));
            this.pointer = pointer;
        }

        @Override
        public synchronized void wakeOnEvent(Poller.Membership member) {
            super.wakeOnEvent(member);
            pollers.removeIf(poller -> !poller.isOpen());
            pollers.add(member);
        }

        /** Raises an event for completions that were made in software. */
        void raise(Object owner) {
            List<Poller.Membership> waiting;
            synchronized (this) {
                raised.add(owner);
                waiting = List.copyOf(pollers);
            }
            waiting.stream().filter(Poller.Membership::isOpen).forEach(Poller.Membership::wakeup);
        }

        synchronized void withdraw(Object owner) {
            raised.remove(owner);
        }

        @Override
        @Nullable
        Object read() {
            if (!raised.isEmpty()) return raised.removeFirst();
            while ((int) device.library.call("ibv_get_cq_event", pointer, scratch.address(), scratch.address() + 8)
                    == 0) {
                long queue = scratch.get(JAVA_LONG, 0);
                try {
                    Object owner = device.owners.get(queue);
                    if (owner != null) return owner;
                } finally {
                    device.library.call("ibv_ack_cq_events", queue, 1, 0);
                }
            }
            return null;
        }

        @Override
        void destroy() {
            device.library.destroy("ibv_destroy_comp_channel", pointer);
        }
    }

    /** A device's asynchronous events. */
    static final class AsyncEvents extends IbverbsEventSource<DeviceEvent> {
        /** In the order of {@code ibv_event_type}. */
        static final List<EventType> TYPES = List.of(
                EventType.CQ_ERR,
                EventType.QP_FATAL,
                EventType.QP_REQ_ERR,
                EventType.QP_ACCESS_ERR,
                EventType.COMM_EST,
                EventType.SQ_DRAINED,
                EventType.UNKNOWN,
                EventType.UNKNOWN,
                EventType.DEVICE_FATAL,
                EventType.PORT_ACTIVE,
                EventType.PORT_ERR,
                EventType.LID_CHANGE,
                EventType.PKEY_CHANGE,
                EventType.SM_CHANGE,
                EventType.SRQ_ERR,
                EventType.SRQ_LIMIT_REACHED,
                EventType.QP_LAST_WQE_REACHED,
                EventType.CLIENT_REREGISTER,
                EventType.GID_CHANGE);

        AsyncEvents(IbverbsDevice device, long context) {
            super(device, LibIbverbs.intAt(context + StructLayouts.Context.ASYNC_DESCRIPTOR));
        }

        @Override
        @Nullable
        DeviceEvent read() {
            if ((int) device.library.call("ibv_get_async_event", device.context, scratch.address(), 0) != 0)
                return null;
            try {
                return decode();
            } finally {
                device.library.call("ibv_ack_async_event", scratch.address(), 0, 0);
            }
        }

        private DeviceEvent decode() {
            int code = scratch.get(JAVA_INT, StructLayouts.Event.TYPE);
            EventType type = code >= 0 && code < TYPES.size() ? TYPES.get(code) : EventType.UNKNOWN;
            long element = scratch.get(JAVA_LONG, StructLayouts.Event.ELEMENT);
            if (type == EventType.CQ_ERR) device.reportOverrun(element);
            if (type == EventType.QP_FATAL || type == EventType.QP_REQ_ERR || type == EventType.QP_ACCESS_ERR)
                device.reportFailure(element);
            return switch (type) {
                case PORT_ACTIVE, PORT_ERR, LID_CHANGE, PKEY_CHANGE, SM_CHANGE, CLIENT_REREGISTER, GID_CHANGE ->
                    new DeviceEvent(type, null, (int) element);
                case DEVICE_FATAL -> new DeviceEvent(type, null, 0);
                default -> new DeviceEvent(type, device.owners.get(element), 0);
            };
        }
    }
}
