package io.verbena.netty;

import io.verbena.transport.Context;
import org.jspecify.annotations.Nullable;

/**
 * The context that one factory's event loops share. Unless the user supplied the context, the first event loop opens it
 * and the last one closes it.
 */
final class SharedContext {
    private final boolean ownsContext;
    private @Nullable Context context;
    private int users;

    SharedContext(@Nullable Context given) {
        this.context = given;
        this.ownsContext = given == null;
    }

    synchronized Context acquire() {
        if (context == null) context = Context.open();
        users++;
        return context;
    }

    synchronized void release() {
        if (--users > 0 || !ownsContext || context == null) return;
        context.close();
        context = null;
    }
}
