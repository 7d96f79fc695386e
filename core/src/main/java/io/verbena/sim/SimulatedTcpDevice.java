package io.verbena.sim;

import io.verbena.base.Poller;
import io.verbena.provider.soft.Worker;
import io.verbena.provider.soft.WorkerService;
import io.verbena.provider.spi.ByteStream;
import io.verbena.provider.tcp.TcpDevice;
import java.util.ArrayList;
import java.util.List;
import java.util.random.RandomGenerator;

/** The {@code tcp} device of a simulated host, which pauses and crashes with the host's first device. */
final class SimulatedTcpDevice extends TcpDevice implements WorkerService {
    private final VirtualClock clock;
    private final SimulatedDevice host;
    private final List<Worker> workers = new ArrayList<>();
    private long nextRunAt = Long.MAX_VALUE;

    SimulatedTcpDevice(VirtualClock clock, SimulatedDevice host, RandomGenerator random) {
        super(random);
        this.clock = clock;
        this.host = host;
    }

    @Override
    protected ByteStream adopt(ByteStream stream) {
        return stream;
    }

    @Override
    protected void start(Worker worker) {
        worker.parkPermanently();
        workers.add(worker);
    }

    @Override
    protected void releaseWorker(Worker worker) {
        workers.remove(worker);
    }

    @Override
    protected void wakeService() {
        serveBy(nanoTime());
    }

    @Override
    public void serveBy(long deadline) {
        long due = Math.max(deadline, host.pausedUntil());
        if (due >= nextRunAt) return;
        nextRunAt = due;
        clock.at(due, () -> {
            if (nextRunAt == due) runWorkers();
        });
    }

    private void runWorkers() {
        nextRunAt = Long.MAX_VALUE;
        if (host.isDown()) return;
        if (host.isPaused()) wakeService();
        else List.copyOf(workers).forEach(Worker::runParked);
    }

    @Override
    protected boolean isPaused() {
        boolean isPaused = host.isPaused();
        if (isPaused) wakeService();
        return isPaused;
    }

    @Override
    public long nanoTime() {
        return clock.nanoTime();
    }

    @Override
    protected Runnable onEmptyPoll() {
        return clock::onEmptyPoll;
    }

    @Override
    public Poller newPoller() {
        return Poller.on(clock);
    }

    @Override
    public WorkerService service() {
        return this;
    }

    @Override
    public void close() {}
}
