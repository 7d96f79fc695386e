package io.verbena.netty;

import io.verbena.transport.Context;
import org.jspecify.annotations.Nullable;

/** The context of a factory's event loops. Unless it is the user's, it is open for as long as any of them lives. */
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
