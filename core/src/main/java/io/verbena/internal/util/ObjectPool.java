package io.verbena.internal.util;

import java.util.ArrayDeque;
import java.util.function.Supplier;

/** Objects that are used again, so that a steady flow of messages allocates nothing. */
public final class ObjectPool<T> {
    private final ArrayDeque<T> spares = new ArrayDeque<>();
    private final Supplier<T> factory;
    private final int most;

    public ObjectPool(Supplier<T> factory, int most) {
        this.factory = factory;
        this.most = most;
    }

    public T take() {
        return spares.isEmpty() ? factory.get() : spares.pop();
    }

    public void put(T spare) {
        if (spares.size() < most) spares.push(spare);
    }
}
