package io.verbena.internal.channel;

import io.verbena.internal.pool.Adapter;
import io.verbena.internal.runtime.ContextState;
import io.verbena.internal.runtime.EventLoop;
import io.verbena.internal.runtime.Platform;
import java.util.Arrays;
import java.util.Collections;

/**
 * An endpoint's {@link DeviceQueues}, one for each device that it has used. It polls them, and ticks the endpoint's
 * loop.
 */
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
    final ActiveRings activeRings;
    private DeviceQueues[] all = {};
    private boolean hadFrames;

    /** Whether every poll has to look at some device's queues. */
    boolean isAnyPolled;

    public DeviceQueueSet(ContextState contextState, EventLoop loop, Sizes sizes) {
        this.contextState = contextState;
        this.loop = loop;
        this.sizes = sizes;
        this.activeRings = new ActiveRings(loop);
    }

    /** They take nothing of the device until the first queue pair is opened. */
    public DeviceQueues on(Adapter adapter) {
        for (DeviceQueues queues : all) {
            if (queues.adapter.equals(adapter)) return queues;
        }
        var queues = new DeviceQueues(contextState, loop, adapter, sizes, this);
        all = Arrays.copyOf(all, all.length + 1);
        all[all.length - 1] = queues;
        return queues;
    }

    /** Polls the queues, and then runs the loop's timers and signals if a tick is due. Returns the work done. */
    public int poll() {
        int work = activeRings.poll();
        // Just after an exchange the answer cannot be there yet, so reading the clock then delays nothing.
        boolean isLull = work == 0 && hadFrames;
        hadFrames = work > 0;
        if (isLull || loop.isClockReadDue()) return work + pollAndReadClock();
        return isAnyPolled ? work + pollQueues(false) : work;
    }

    private int pollAndReadClock() {
        boolean isTick = loop.readClock();
        loop.allowControlCall();
        int work = 0;
        for (DeviceQueues queues : all) work += queues.isPolled ? queues.poll() : queues.pollQuiet();
        rotateAfterControlCall();
        Platform.Timeline timeline = contextState.platform.timeline();
        // In a simulation only polls let time pass, and an endpoint that is still connecting may have no queue yet.
        if (timeline != null && Arrays.stream(all).noneMatch(DeviceQueues::hasCompletionQueue)) timeline.onEmptyPoll();
        if (isTick || work > 0) work += activeRings.pollThoroughly();
        return isTick ? work + tick() : work;
    }

    /** Call this before the loop's own {@link EventLoop#prepareToSleep}. */
    public void prepareToSleep() {
        activeRings.prepareToSleep();
    }

    /** Polls the devices that have traffic, or all of them. Returns the work done. */
    public int pollQueues(boolean includesQuiet) {
        loop.allowControlCall();
        int work = 0;
        for (DeviceQueues queues : all) {
            if (includesQuiet || queues.isPolled) work += queues.poll();
        }
        rotateAfterControlCall();
        // A completion may have been the doorbell of a ring.
        return includesQuiet || work > 0 ? work + activeRings.pollThoroughly() : work;
    }

    /** The devices take turns at being first, so that the control calls of one cannot starve the others. */
    private void rotateAfterControlCall() {
        if (loop.hasMadeControlCall()) Collections.rotate(Arrays.asList(all), 1);
    }

    /** While there is traffic elsewhere, a quiet device is looked at only in the polls that read the clock. */
    private int tick() {
        boolean isAnyBusy = activeRings.isBusy();
        for (DeviceQueues queues : all) isAnyBusy |= queues.isBusy;
        isAnyPolled = false;
        int work = 0;
        for (DeviceQueues queues : all) {
            work += queues.pollConnector();
            boolean mayGetTraffic = queues.hasConnectedPairs() && (!isAnyBusy || queues.isPolledWhenQuiet);
            queues.isPolled = queues.isBusy || !queues.isDrained() || mayGetTraffic;
            queues.isBusy = false;
            isAnyPolled |= queues.isPolled;
        }
        return work + loop.tick();
    }

    /**
     * Every device has let go before any of the actions that wait for a closed queue pair runs, since those may throw.
     */
    public void close() {
        for (DeviceQueues queues : all) queues.close();
        for (DeviceQueues queues : all) queues.finishClosing();
    }
}
