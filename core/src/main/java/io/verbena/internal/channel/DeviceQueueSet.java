package io.verbena.internal.channel;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import java.util.Arrays;

/** An endpoint's {@link DeviceQueues}, one for each device that it has used. It polls them, and ticks the endpoint's loop. */
public final class DeviceQueueSet {
    /**
     * What each device gets.
     *
     * @param firstCompletions the room for queue pairs in the first completion queue
     * @param pollLimit how many completions one poll takes from a queue
     * @param sharedReceives the wanted depth of the shared receive queue, or 0 for none
     * @param receiveBytes the size of each shared receive buffer
     */
    public record Sizes(long firstCompletions, int pollLimit, int sharedReceives, int receiveBytes) {}

    private final ContextState contextState;
    private final EventLoop loop;
    private final Sizes sizes;
    private DeviceQueues[] all = {};

    public DeviceQueueSet(ContextState contextState, EventLoop loop, Sizes sizes) {
        this.contextState = contextState;
        this.loop = loop;
        this.sizes = sizes;
    }

    /** They take nothing of the device until the first queue pair is opened. */
    public DeviceQueues on(Adapter adapter) {
        for (DeviceQueues queues : all) {
            if (queues.adapter.equals(adapter)) return queues;
        }
        var queues = new DeviceQueues(contextState, loop, adapter, sizes);
        all = Arrays.copyOf(all, all.length + 1);
        all[all.length - 1] = queues;
        return queues;
    }

    /** Polls the queues, and then runs the loop's timers and signals if a tick is due. Returns the work done. */
    public int poll() {
        boolean isTick = loop.isTickDue();
        int work = pollQueues(isTick);
        return isTick ? work + tick() : work;
    }

    /** Polls the devices that have traffic, or all of them. Returns the work done. */
    public int pollQueues(boolean includesQuiet) {
        int work = 0;
        for (DeviceQueues queues : all) {
            if (includesQuiet || queues.isPolled) work += queues.poll();
        }
        return work;
    }

    /** A poll of {@code udp} is a system call, so a quiet device is left to the ticks while another has traffic. */
    private int tick() {
        boolean isAnyBusy = false;
        for (DeviceQueues queues : all) isAnyBusy |= queues.isBusy;
        for (DeviceQueues queues : all) {
            boolean mayGetTraffic = queues.hasConnectedPairs() && (!isAnyBusy || queues.isPolledWhenQuiet);
            queues.isPolled = queues.isBusy || !queues.isDrained() || mayGetTraffic;
            queues.isBusy = false;
        }
        return loop.tick();
    }

    /** Every device has let go before any of the actions that wait for a closed queue pair runs, since those may throw. */
    public void close() {
        for (DeviceQueues queues : all) queues.close();
        for (DeviceQueues queues : all) queues.finishClosing();
    }
}
