package io.verbena.provider.tcp;

import io.verbena.base.RdmaException;
import io.verbena.internal.util.SocketSelector;
import io.verbena.provider.soft.ServiceThread;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.ByteStream;
import java.io.IOException;
import java.util.Objects;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * The {@code tcp} device on the system's sockets. Its service thread waits in the selector itself, so a request to a
 * target that does not poll wakes only that thread. The thread starts with the first completion queue.
 */
public final class SocketTcpDevice extends TcpDevice implements ServiceThread.Waiter {
    private final ServiceThread service = new ServiceThread(this, this);
    private volatile @Nullable SocketSelector selector;

    public SocketTcpDevice(RandomGenerator random) {
        super(random);
    }

    @Override
    public WorkerService service() {
        return service;
    }

    @Override
    protected synchronized void start(Worker worker) {
        if (selector == null) {
            try {
                selector = new SocketSelector();
            } catch (IOException failure) {
                throw new RdmaException(
                        RdmaException.Kind.EXHAUSTED,
                        "Cannot use tcp (%s). Close some files, or raise `ulimit -n`.".formatted(failure.getMessage()),
                        failure);
            }
            service.start();
        }
        addWorker(worker);
    }

    private SocketSelector selector() {
        return Objects.requireNonNull(selector);
    }

    @Override
    protected ByteStream adopt(ByteStream stream) throws IOException {
        return stream.movedTo(selector());
    }

    @Override
    protected void wakeService() {
        if (service.isCurrentThread()) service.requestPass();
        else service.serveBy(service.nanoTime());
    }

    @Override
    public void await(long nanos) {
        var _ = selector().select(nanos);
    }

    @Override
    public void wakeup() {
        selector().wakeup();
    }

    @Override
    public void close() {
        if (selector == null) return;
        service.stop();
        selector().close();
    }
}
