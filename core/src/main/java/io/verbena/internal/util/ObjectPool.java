package io.verbena.internal.util;

import java.util.ArrayDeque;
import java.util.function.Supplier;

/** Recycles objects, so that a steady flow of messages allocates nothing. Not thread-safe. */
public final class ObjectPool<T> {
    private final ArrayDeque<T> idle = new ArrayDeque<>();
    private final Supplier<T> factory;
    private final int maxIdle;

    public ObjectPool(Supplier<T> factory, int maxIdle) {
        this.factory = factory;
        this.maxIdle = maxIdle;
    }

    public T take() {
        return idle.isEmpty() ? factory.get() : idle.pop();
    }

    public void put(T object) {
        if (idle.size() < maxIdle) idle.push(object);
    }
}
