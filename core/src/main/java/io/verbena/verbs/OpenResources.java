package io.verbena.verbs;

import io.verbena.base.Limit;
import io.verbena.base.RdmaException;
import io.verbena.internal.linux.SystemCallException;
import io.verbena.provider.spi.DeviceHandle;
import io.verbena.provider.spi.SystemErrors;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Tracks the open objects of one device and their dependencies. Creating and closing both hold this monitor. */
@SuppressWarnings("EnumOrdinal") // Counting by ordinal is cheap, and each transfer may create and close a region.
final class OpenResources {
    enum Kind {
        DOMAIN("protection domain", Limit.PROTECTION_DOMAINS),
        REGION("region", Limit.REGIONS),
        WINDOW("memory window", Limit.MEMORY_WINDOWS),
        CHANNEL("completion channel", Limit.COMPLETION_QUEUES),
        COMPLETION_QUEUE("completion queue", Limit.COMPLETION_QUEUES),
        QUEUE_PAIR("queue pair", Limit.QUEUE_PAIRS),
        SHARED_RECEIVE_QUEUE("shared receive queue", Limit.SHARED_RECEIVE_QUEUES),
        ADDRESS_HANDLE("address handle", Limit.ADDRESS_HANDLES),
        CONNECTION_MANAGER("connection manager", Limit.QUEUE_PAIRS);

        private final String displayName;
        private final Limit limit;

        Kind(String displayName, Limit limit) {
            this.displayName = displayName;
            this.limit = limit;
        }
    }

    private final DeviceHandle device;
    private final SequencedMap<Entry, AutoCloseable> open = new LinkedHashMap<>();
    private final int[] counts = new int[Kind.values().length];
    private volatile boolean closing;

    OpenResources(DeviceHandle device) {
        this.device = device;
    }

    void checkOpen() {
        if (closing) throw new IllegalStateException("Device " + device.name() + " is closed.");
    }

    /** Creates an object. The objects that it {@code uses} cannot close until the new object has closed. */
    synchronized <T extends AutoCloseable> T create(Kind kind, List<Entry> uses, Function<Entry, T> factory) {
        checkOpen();
        for (Entry used : uses) used.checkUsableOn(this);
        long limit = device.limit(kind.limit);
        if (count(kind) >= limit) {
            throw new RdmaException(
                    RdmaException.Kind.EXHAUSTED,
                    "Cannot make another %s: %s allows %d (%s). Close one first."
                            .formatted(kind.displayName, device.name(), limit, kind.limit));
        }
        var entry = new Entry(kind, uses);
        T created;
        try {
            created = factory.apply(entry);
        } catch (SystemCallException failure) {
            throw SystemErrors.explain("make a " + kind.displayName + " on " + device.name(), failure);
        }
        open.put(entry, created);
        counts[kind.ordinal()]++;
        for (Entry used : uses) used.users++;
        return created;
    }

    synchronized int count(Kind kind) {
        return counts[kind.ordinal()];
    }

    /**
     * Closes {@code ahead}, and then all objects, newest first, so each closes before the objects that it uses. Returns the
     * first failure.
     */
    @Nullable
    RuntimeException closeAll(List<? extends AutoCloseable> ahead) {
        List<AutoCloseable> inOrder = new ArrayList<>(ahead);
        synchronized (this) {
            closing = true;
            inOrder.addAll(open.reversed().values());
        }
        RuntimeException first = null;
        for (AutoCloseable object : inOrder) {
            try {
                object.close();
            } catch (Exception failure) {
                if (first != null) first.addSuppressed(failure);
                else first = failure instanceof RuntimeException unchecked ? unchecked : new RuntimeException(failure);
            }
        }
        return first;
    }

    /** The open or closed state of one object, and the number of objects that use it. */
    final class Entry {
        private final Kind kind;
        private final List<Entry> uses;
        private int users;
        // Not volatile, because the data path reads it. A provider stays safe if a racing close is missed here.
        private boolean closed;

        private Entry(Kind kind, List<Entry> uses) {
            this.kind = kind;
            this.uses = uses;
        }

        void checkOpen() {
            if (closed) throw new IllegalStateException("This " + kind.displayName + " is closed.");
        }

        @SuppressWarnings("ReferenceEquality")
        void checkUsableOn(OpenResources resources) {
            checkOpen();
            if (resources == OpenResources.this) return;
            throw new IllegalArgumentException(
                    "This %s belongs to another open device (%s). Use one made on this device."
                            .formatted(kind.displayName, device.name()));
        }

        /** Runs a control operation, and keeps the object from closing meanwhile. */
        <T> T whileOpen(String action, Supplier<T> operation) {
            synchronized (OpenResources.this) {
                checkOpen();
                return SystemErrors.attempt(action + " on " + device.name(), operation);
            }
        }

        /** Runs {@code release} unless the object is already closed. Throws if other objects still use this object. */
        void close(Runnable release) {
            synchronized (OpenResources.this) {
                if (closed) return;
                if (users > 0) {
                    throw new IllegalStateException("This %s is still in use (%s). Close those first, or the device."
                            .formatted(kind.displayName, describeUsers()));
                }
                try {
                    release.run();
                } catch (SystemCallException failure) {
                    throw SystemErrors.explain("close a " + kind.displayName + " on " + device.name(), failure);
                }
                closed = true;
                open.remove(this);
                counts[kind.ordinal()]--;
                for (Entry used : uses) used.users--;
            }
        }

        private String describeUsers() {
            Map<Kind, Long> byKind = open.keySet().stream()
                    .filter(entry -> entry.uses.contains(this))
                    .collect(Collectors.groupingBy(entry -> entry.kind, LinkedHashMap::new, Collectors.counting()));
            return byKind.entrySet().stream()
                    .map(user -> user.getValue() + " " + user.getKey().displayName + (user.getValue() == 1 ? "" : "s"))
                    .collect(Collectors.joining(", "));
        }
    }
}
