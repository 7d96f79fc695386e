package io.verbena.netty;

import io.netty.channel.ChannelException;
import io.netty.channel.IoHandle;
import io.netty.channel.IoHandler;
import io.netty.channel.IoHandlerContext;
import io.netty.channel.IoHandlerFactory;
import io.netty.channel.IoOps;
import io.netty.channel.IoRegistration;
import io.netty.channel.nio.NioIoHandle;
import io.netty.util.concurrent.ThreadAwareExecutor;
import io.verbena.base.Poller;
import io.verbena.base.RdmaException;
import io.verbena.stream.StreamEndpoint;
import io.verbena.stream.StreamOptions;
import io.verbena.transport.Context;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Runs an event loop's Verbena channels on one {@link StreamEndpoint}. The event loop also takes Netty's NIO channels,
 * such as those of a DNS resolver.
 */
public final class VerbenaIoHandler implements IoHandler {

    final LeaseAllocator allocator;

    /** The closed channels whose streams are still delivering. */
    final Set<PendingChannelClose> pendingCloses = new LinkedHashSet<>();

    private final StreamOptions options;
    private final SharedContext shared;
    private final ThreadAwareExecutor executor;
    private final Poller poller = Poller.open();
    private final Set<ChannelRegistration> registrations = new LinkedHashSet<>();
    private final Queue<Runnable> deferred = new ArrayDeque<>();

    /** Null after the endpoint has failed, until a channel needs a new one. */
    private @Nullable StreamEndpoint endpoint;

    /** Null until the first NIO channel is registered. */
    private @Nullable NioChannelSelector nio;

    private VerbenaIoHandler(SharedContext shared, StreamOptions options, ThreadAwareExecutor executor) {
        Context context = shared.acquire();
        this.shared = shared;
        this.executor = executor;
        this.allocator = new LeaseAllocator(context);
        this.options = options;
        var _ = endpoint();
    }

    StreamEndpoint endpoint() {
        if (endpoint == null) {
            endpoint = StreamEndpoint.open(allocator.context, options);
            var _ = endpoint.join(poller);
        }
        return endpoint;
    }

    /**
     * Returns a factory whose event loops share a new context, configured from the environment. The context closes with
     * the last event loop.
     */
    public static IoHandlerFactory newFactory() {
        return factoryOn(new SharedContext(null), StreamOptions.defaults());
    }

    /** Returns a factory on the given context. Close the context only after the event loops have terminated. */
    public static IoHandlerFactory newFactory(Context context) {
        return newFactory(context, StreamOptions.defaults());
    }

    public static IoHandlerFactory newFactory(Context context, StreamOptions options) {
        return factoryOn(new SharedContext(context), options);
    }

    private static IoHandlerFactory factoryOn(SharedContext shared, StreamOptions options) {
        return executor -> new VerbenaIoHandler(shared, options, executor);
    }

    @Override
    @SuppressWarnings("ThreadPriorityCheck") // A thread that this loop has just woken may need this processor.
    public int run(IoHandlerContext context) {
        int work = poll(context);
        if (work > 0 || !context.canBlock()) return work;
        long spinNanos = endpoint == null ? 0 : endpoint.spinNanos();
        for (long start = System.nanoTime(); System.nanoTime() - start < spinNanos; ) {
            Thread.yield();
            work = poll(context);
            if (work > 0 || !context.canBlock()) return work;
        }
        try {
            poller.awaitNanos(context.delayNanos(System.nanoTime()));
        } catch (InterruptedException _) {
            // As with Netty's own transports, only a shutdown ends the loop.
        }
        return poll(context);
    }

    private int poll(IoHandlerContext context) {
        long start = context.shouldReportActiveIoTime() ? System.nanoTime() : 0;
        int work = deferred.size();
        try {
            for (int left = work; left > 0; left--) deferred.remove().run();
            if (nio != null) work += nio.poll();
            if (endpoint != null) work += endpoint.poll();
        } catch (RuntimeException | Error failure) {
            onFailed(failure);
            work++;
        }
        if (start != 0 && work > 0) context.reportActiveIoTime(System.nanoTime() - start);
        return work;
    }

    /**
     * Keeps the event loop running. If the endpoint has failed, its channels get the exception and close, and later
     * channels get a new endpoint. NIO channels do not depend on the endpoint, and go on.
     */
    private void onFailed(Throwable failure) {
        if (endpoint == null || endpoint.isOpen()) {
            log(Level.WARNING, "A channel has failed in its event loop", failure);
            return;
        }
        endpoint.abort();
        endpoint = null;
        List.copyOf(registrations).forEach(registration -> registration.handle.fail(failure));
        List.copyOf(pendingCloses).forEach(PendingChannelClose::check);
        log(Level.ERROR, "The event loop's endpoint has broken, so its channels have been closed", failure);
    }

    static void log(Level level, String message, Throwable failure) {
        System.getLogger(VerbenaIoHandler.class.getName()).log(level, message, failure);
    }

    /** Runs the action on this event loop, and does so at once if called from the event loop. */
    void execute(Runnable action) {
        if (executor.isExecutorThread(Thread.currentThread())) action.run();
        else executor.execute(action);
    }

    /** Runs the action in the loop's next pass. Unlike a task that resubmits itself, this cannot starve I/O. */
    void defer(Runnable action) {
        deferred.add(action);
    }

    @Override
    public void wakeup() {
        if (!executor.isExecutorThread(Thread.currentThread())) poller.wakeup();
    }

    @Override
    public boolean isCompatible(Class<? extends IoHandle> handleType) {
        return handleType == ChannelIoHandle.class || NioIoHandle.class.isAssignableFrom(handleType);
    }

    @Override
    public IoRegistration register(IoHandle handle) {
        if (handle instanceof NioIoHandle channel) return registerNio(channel);
        if (!(handle instanceof ChannelIoHandle attachment))
            throw new IllegalArgumentException(
                    "A Verbena event loop takes only Verbena's channels and Netty's NIO channels.");
        var registration = new ChannelRegistration(attachment);
        registrations.add(registration);
        return registration;
    }

    private IoRegistration registerNio(NioIoHandle channel) {
        try {
            if (nio == null) nio = NioChannelSelector.open(poller);
            return nio.register(channel);
        } catch (IOException failure) {
            throw new ChannelException("Cannot register an NIO channel with its event loop.", failure);
        }
    }

    @Override
    public void prepareToDestroy() {
        List.copyOf(registrations).forEach(registration -> registration.handle.close());
        if (nio != null) nio.closeChannels();
    }

    /** Waits until the closed channels have delivered what was written. */
    @Override
    public void destroy() {
        try (poller) {
            if (nio != null) nio.close();
            if (endpoint != null) endpoint.close();
        } catch (RdmaException undelivered) {
            // Netty completes the termination future with success, whatever is thrown here.
            log(Level.WARNING, "An event loop has shut down without delivering all that was written", undelivered);
        } finally {
            List.copyOf(pendingCloses).forEach(PendingChannelClose::check);
            shared.release();
        }
    }

    private final class ChannelRegistration implements IoRegistration {
        final ChannelIoHandle handle;

        ChannelRegistration(ChannelIoHandle handle) {
            this.handle = handle;
        }

        @Override
        @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"}) // Netty's signature.
        public <T> T attachment() {
            return (T) VerbenaIoHandler.this;
        }

        @Override
        public long submit(IoOps operations) {
            throw new UnsupportedOperationException("Verbena's channels submit no operations.");
        }

        @Override
        public boolean isValid() {
            return registrations.contains(this);
        }

        @Override
        public boolean cancel() {
            return registrations.remove(this);
        }
    }
}
