package io.verbena.messaging;

import java.util.ArrayDeque;
import java.util.function.Supplier;

/** Objects that are used again, so that a steady flow of messages allocates nothing. */
final class Spares<T> {
    private final ArrayDeque<T> spares = new ArrayDeque<>();
    private final Supplier<T> factory;
    private final int most;

    Spares(Supplier<T> factory, int most) {
        this.factory = factory;
        this.most = most;
    }

    T take() {
        return spares.isEmpty() ? factory.get() : spares.pop();
    }

    void put(T spare) {
        if (spares.size() < most) spares.push(spare);
    }
}
